//! Learning: from demonstrations (the paper's section III-B), and from reward (III-C).

mod cloning;
mod demonstration;
mod example;
mod explorer;
mod loss;
mod practice;
mod reinforcement;
mod reward;
mod start;

pub use cloning::{Cloning, Epoch};
pub use demonstration::Demonstration;
pub use reinforcement::Reinforcement;
pub use start::Start;
