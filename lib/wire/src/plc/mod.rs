//! The log paper's crane: its PLC speaks its own protocol over UDP.

mod client;
mod codec;
mod server;

pub use client::Client;
pub use codec::{Message, Point, State, Status, Units};
pub use server::{Answer, Plant, serve, status_address};

/// Where the PLC listens.
pub const PORT: u16 = 30310;
/// Points have no time: the PLC takes one in each of these.
pub const PERIOD_S: f64 = 0.02;
pub const MOST_POINTS: usize = 3000;
