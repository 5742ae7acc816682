//! The crane: its kinematics, its motions, and the cycle that every rig runs.

mod cycle;
mod kinematics;
mod trajectory;

pub use cycle::{Load, Machine, Plan, gaze};
pub use kinematics::{Joints, Kinematics};
pub use trajectory::Trajectory;
