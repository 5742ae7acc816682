//! Orchard pruning: trees, the UR5e, its planner and the reaching task.

pub mod arm;
pub mod film;
pub mod plan;
pub mod rig;
pub mod rollout;
pub mod task;
pub mod tree;
