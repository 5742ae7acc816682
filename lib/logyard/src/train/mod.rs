//! Learning from demonstrations: the paper's section III-B.

mod checkpoint;
mod cloning;
mod demonstration;
mod example;
mod loss;

pub use cloning::{Cloning, Epoch};
pub use demonstration::{Demonstration, Recorder};
