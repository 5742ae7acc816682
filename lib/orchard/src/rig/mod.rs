//! Rigs: what a reach is carried out on.

mod attempt;
mod simulated;
mod stand;

use anyhow::Result;
pub use attempt::Attempt;
pub use simulated::SimulatedArm;
pub use stand::{Request, Stand};

use crate::arm::Joints;

/// What a reach needs of an arm.
pub trait Machine {
    fn joints(&self) -> Joints;
    /// Goes straight from each waypoint to the next, one in each step. Gives what stopped it, if it hit something.
    fn follow(&mut self, waypoints: &[Joints]) -> Result<Option<String>>;
}
