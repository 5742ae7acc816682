//! Tables from trial records.

mod check;
mod logs;
mod table;

pub use check::Check;
pub use logs::LogTrials;
pub use table::{Style, Table};
