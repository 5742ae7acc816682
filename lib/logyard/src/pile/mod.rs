//! Piles of logs: what they are, how they are made, and how the mast camera sees them.

mod conditions;
mod layout;
mod log;
mod profile;
mod stack;
mod view;

pub use conditions::Conditions;
pub(crate) use conditions::{Departures, Flaws};
pub(crate) use layout::Layout;
pub use log::Log;
pub use profile::Profile;
pub(crate) use stack::settled_pile;
pub(crate) use view::View;

/// The true state of a pile. Only experts, critics and training losses may be given it.
#[derive(Clone, Copy)]
pub struct Privileged<'a>(pub &'a [Log]);
