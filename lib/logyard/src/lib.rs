//! Log-pile clearing: the simulator, the crane, the policies and their training.

pub mod calibrate;
pub mod crane;
mod physics;
pub mod pile;
pub mod policy;
pub mod rig;
pub mod rollout;
pub mod train;
