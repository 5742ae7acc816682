//! A Universal Robots controller: RTDE for its state and our speeds, its dashboard, and the program that joins them.

mod client;
mod controller;
mod dashboard;
mod fields;
mod pump;
pub mod rtde;
mod server;
mod session;

pub use client::Client;
pub use controller::Plant;
pub use server::serve;
pub use session::State;

/// Where RTDE listens. The script port and the dashboard are so far below it.
pub const PORT: u16 = 30004;
const SCRIPT_PORTS_BELOW: u16 = 2;
const DASHBOARD_PORTS_BELOW: u16 = 5;

const PROGRAM: &str = include_str!("program.script");
