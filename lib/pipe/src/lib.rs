//! The conventions that every tool shares: exit statuses, streams, records, seeds and the episode loop.

mod coprocess;
mod digest;
mod episodes;
mod exit;
mod flags;
mod input;
pub mod json;
mod lines;
mod output;
mod progress;
pub mod record;
pub mod seed;
mod state;

pub use coprocess::Coprocess;
pub use digest::digest;
pub use episodes::{Shard, Threads, run_episodes};
pub use exit::{Outcome, exit, note, usage};
pub use flags::{angle, finite, not_negative, positive};
pub use input::Input;
pub use lines::Lines;
pub use output::{AtomicFile, Output};
pub use progress::progress;
pub use state::StateFile;
