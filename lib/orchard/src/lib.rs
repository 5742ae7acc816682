//! Orchard pruning: trees, the UR5e, its planner, its camera, and the policies that reach for a cutpoint.

pub mod arm;
pub mod evaluation;
pub mod film;
pub mod plan;
pub mod policy;
pub mod rig;
pub mod rollout;
pub mod task;
pub mod train;
pub mod tree;
pub mod vision;
