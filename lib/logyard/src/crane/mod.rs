//! The crane: its kinematics, its motions, and the cycle that every rig runs.

mod cycle;
mod envelope;
mod kinematics;
mod trajectory;
mod yard;

pub use cycle::{Load, Machine, Phase, Plan};
pub(crate) use envelope::Envelope;
pub use kinematics::{Joints, Kinematics};
pub use trajectory::Trajectory;
pub use yard::Yard;
