//! What the pruning tools share.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use billhook_cloud::Transform;
use billhook_orchard::policy::PolicyFlags;
use billhook_orchard::rig::Reached;
use billhook_orchard::task::Motion;
use billhook_orchard::tree::ArchitectureFlag;
use billhook_pipe::record::Reach;
use billhook_site::{Arm, Mount};
use glam::DAffine3;
use serde_json::{Value, json};

#[derive(clap::Args, Debug)]
pub(super) struct PruningFlags {
    #[command(flatten)]
    pub policy: PolicyFlags,
    #[command(flatten)]
    pub architecture: ArchitectureFlag,
    /// How the cutter sits on the flange [default: the site's, else wrist]
    #[arg(long)]
    pub mount: Option<Mount>,
    /// Also write each path to FILE, as JSON Lines: id, episode, and joints and twists at 2 Hz
    #[arg(long, value_name = "FILE")]
    pub paths: Option<PathBuf>,
    /// Add plan_seconds, the time of a plan or of the slowest decision, which differs from run to run
    #[arg(long)]
    pub timings: bool,
}

impl PruningFlags {
    /// A reach's record, and its line of `--paths` if the arm moved.
    pub fn records(&self, (reach, motion): Reached) -> (Reach, Option<Value>) {
        let path = |Motion { joints, twists }| json!({"id": reach.id, "episode": reach.episode, "joints": joints, "twists": twists});
        let path = motion.filter(|_| self.paths.is_some()).map(path);
        (Reach { plan_seconds: reach.plan_seconds.filter(|_| self.timings), ..reach }, path)
    }
}

/// `scene_from_base` from a file, or else from the site.
pub(super) fn read_base(path: Option<&Path>, arm: &Arm) -> Result<Option<DAffine3>> {
    let base = path.map(Transform::read).transpose()?.or(arm.scene_from_base);
    ensure!(base.is_none_or(|base| base.is_rigid()), "--base: scene_from_base must only turn and shift");
    Ok(base.map(|base| base.squared()))
}
