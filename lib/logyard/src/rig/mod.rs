//! Rigs: what a target is carried out on.

mod film;
mod journal;
mod scene;
mod scene_file;
mod simulated;
mod trial;

use anyhow::Result;
use billhook_cloud::Cloud;
use billhook_pipe::record::{Cycle, Target};
use billhook_pipe::usage;
use billhook_site::Site;
pub use film::{add_target, film_trial};
pub use journal::Journal;
pub use scene::{PileRecipe, Scene};
pub use scene_file::NewTrial;
use scene_file::SceneFile;
pub(crate) use trial::CYCLE_LIMIT;
pub use trial::Trial;

/// A crane and its trial. Each call takes the machine, and frees it before returning.
pub trait Rig {
    /// Goes to the viewing pose, and gives the camera's cloud under a new id.
    fn gaze(&mut self) -> Result<Cloud>;
    /// Runs a whole cycle, unless the trial is over or the target is `none`.
    fn grasp(&mut self, target: &Target) -> Result<Turn>;
}

/// What came of a target.
pub struct Turn {
    pub cycle: Option<Cycle>,
    /// Why the trial can't go on, if it can't.
    pub ending: Option<String>,
}

/// The rig that `--rig` names. Nothing moves, and no file is made, until it is used.
pub fn open(name: &str, site: &Site, new: NewTrial) -> Result<Box<dyn Rig>> {
    match name.strip_prefix("sim:") {
        Some(path) if !path.is_empty() => Ok(Box::new(SceneFile::new(path.into(), site.clone(), new))),
        _ => Err(usage(format_args!("there is no rig {name:?}; give sim:FILE, such as sim:pile.json"))),
    }
}
