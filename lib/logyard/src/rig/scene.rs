//! A simulated trial's whole state, which is also the scene file's content.

use anyhow::{Result, ensure};
use billhook_cloud::Cloud;
use billhook_pipe::record::{Cycle, Target};
use billhook_pipe::{json, seed};
use billhook_site::Site;
use serde::{Deserialize, Serialize};

use super::Trial;
use super::film::Film;
use super::simulated::SimulatedCrane;
use crate::pile::{Log, Privileged, Profile, settled_pile};

const VERSION: u32 = 1;
pub(super) const LOG_LIMIT: u16 = 5000;
const PAPER_LOGS: u16 = 200;

/// What kind of pile to make.
#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct PileRecipe {
    /// Logs in a new pile [default: 200]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(LOG_LIMIT)))]
    pub logs: Option<u16>,
    /// A new pile's outline [default: each in turn, by episode]
    #[arg(long)]
    pub profile: Option<Profile>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    version: u32,
    /// The site that the pile was laid in.
    pub site: Site,
    pub trial: Trial,
    logs: Vec<Log>,
}

impl Scene {
    pub fn new(site: &Site, recipe: PileRecipe, seed: u64, episode: u64) -> Result<Self> {
        let profile = recipe.profile.unwrap_or(Profile::of_episode(episode));
        let logs = settled_pile(site, recipe.logs.unwrap_or(PAPER_LOGS).into(), profile, seed, episode)?;
        let trial = Trial::new(seed, episode, Some(profile.name()), logs.len() as u64);
        Ok(Self { version: VERSION, site: site.clone(), trial, logs })
    }

    pub fn parse(text: &str) -> Result<Self> {
        let scene: Self = json::parse_versioned(text, VERSION)?;
        scene.site.check()?;
        ensure!(scene.logs.len() <= LOG_LIMIT.into(), "logs: has over {LOG_LIMIT} logs");
        for (index, log) in scene.logs.iter().enumerate() {
            ensure!(log.is_plausible(), "logs[{index}]: its size, rotation or place is not a log's");
        }
        let expected = scene.trial.cycles().last().and_then(|cycle| cycle.remaining).unwrap_or(scene.trial.inventory);
        ensure!(
            scene.logs.len() as u64 == expected,
            "logs: has {} logs, but its trial counts {expected}",
            scene.logs.len()
        );
        Ok(scene)
    }

    pub fn privileged(&self) -> Privileged<'_> {
        Privileged(&self.logs)
    }

    pub fn gaze(&mut self) -> Result<Cloud> {
        let noise = self.camera_noise();
        self.trial.gaze(&self.site, &mut SimulatedCrane::new(&self.site, &mut self.logs, noise))
    }

    pub fn grasp(&mut self, target: &Target) -> Result<Option<Cycle>> {
        self.filmed_grasp(target, None)
    }

    pub(super) fn filmed_grasp(&mut self, target: &Target, film: Option<&mut Film>) -> Result<Option<Cycle>> {
        let noise = self.camera_noise();
        self.trial.grasp(&self.site, &mut SimulatedCrane::new(&self.site, &mut self.logs, noise).filmed(film), target)
    }

    /// By cycle and not by gaze, so that an extra look changes no later result.
    fn camera_noise(&self) -> seed::Rng {
        seed::stream(self.trial.seed, "camera", &[self.trial.episode, self.trial.cycles().len() as u64])
    }
}
