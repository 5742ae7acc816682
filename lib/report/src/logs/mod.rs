//! Log-clearing trials: cycle records, gathered into episodes and summed up.

mod episode;
mod gather;
mod summary;

pub use gather::LogTrials;
