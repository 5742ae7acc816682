//! Rigs: what a target is carried out on.

mod cause;
mod emulator;
mod film;
mod journal;
mod link;
mod real;
mod scene;
mod scene_file;
mod simulated;
mod survey;
mod trial;

use anyhow::Result;
use billhook_cloud::Cloud;
use billhook_pipe::record::{Cycle, Target};
use billhook_site::SiteFile;
use billhook_wire::{Address, plc};
pub use emulator::{emulate, emulated_site};
pub use film::{add_targets, film_trial};
pub use journal::Journal;
use real::RealCrane;
pub use scene::{PileRecipe, Scene};
pub use scene_file::NewTrial;
use scene_file::SceneFile;
use serde_json::Value;
pub(crate) use trial::CYCLE_LIMIT;
pub use trial::Trial;

/// A crane and its trial. Each call takes the machine, and frees it before returning.
pub trait Rig {
    /// Goes to the viewing pose, and gives the camera's cloud under a new id.
    fn gaze(&mut self) -> Result<Done<Cloud>>;

    /// Runs a whole cycle, unless the trial is over or the target is `none`.
    fn grasp(&mut self, target: &Target) -> Result<Done<Turn>>;

    /// Allows motion again after a fault, and says how the machine stands. It moves nothing.
    fn recover(&mut self) -> Result<Option<Value>> {
        Ok(None)
    }
}

pub enum Done<T> {
    Really(T),
    /// A real machine was not told to execute. This is the record of what it would have done.
    Planned(Value),
}

/// What came of a target.
pub struct Turn {
    pub cycle: Option<Cycle>,
    /// Why the trial can't go on, if it can't.
    pub ending: Option<String>,
}

/// The rig that `--rig` names. Nothing moves, and no file is made, until it is used.
pub fn open(name: &str, site: &SiteFile, new: NewTrial, execute: bool) -> Result<Box<dyn Rig>> {
    Ok(match Address::parse(name, "udp://", plc::PORT)? {
        Address::Simulated(path) => Box::new(SceneFile::new(path, site.log_yard()?, new)),
        address => Box::new(RealCrane::new(address, site, new, execute)?),
    })
}
