//! Tables from trial records.

mod check;
mod logs;
mod reaches;
mod table;

pub use check::Check;
pub use logs::LogTrials;
pub use reaches::reach_table;
pub use table::{Style, Table};
