//! The task: bring the cutter's mouth around a branch at a cutpoint.

mod cut;
mod evaluation;
mod goals;
mod oracle;
mod placement;
mod scene;
mod timing;

pub use cut::{Cut, Errors};
pub use evaluation::{EvaluationSet, Problem};
pub use oracle::Oracle;
pub use placement::place_base;
pub use scene::{Scene, Source};
pub use timing::Motion;
