//! Fitting a site to what its camera sees: the paper's section IV-A.

mod floor;
mod mount;
mod rack;
mod rehearsal;

pub use mount::{Sighting, calibrate_mount};
pub use rack::{Marker, RackFit, locate_rack};
pub use rehearsal::Rehearsal;
