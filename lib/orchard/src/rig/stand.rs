//! A robot before a scene, taking one cutpoint after another: on paper, or on the `sim:FILE` rig.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use billhook_pipe::record::{Cutpoint, Reach};
use billhook_pipe::{StateFile, json, seed, usage};
use glam::DAffine3;
use serde::{Deserialize, Serialize};

use super::{Attempt, Reached};
use crate::arm::Joints;
use crate::policy::Policy;
use crate::task::{Oracle, Scene, Source, place_base};
use crate::vision::Conditions;

const VERSION: u32 = 1;
const LIMIT_BYTES: usize = 1 << 30;

/// What the user asked for.
pub struct Request {
    pub rig: Option<String>,
    /// The scene that was named. A scene file that exists must agree with it.
    pub source: Option<Source>,
    /// The scene of a new `sim:` rig, where none was named.
    pub fallback: Source,
    pub scene_from_base: Option<DAffine3>,
    pub seed: u64,
}

/// The scene file's content.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    version: u32,
    /// How many reaches it has seen, which is the next one's number.
    episodes: u64,
    source: Source,
}

pub struct Stand {
    pub oracle: Oracle,
    scene: Scene,
    scene_from_base: Option<DAffine3>,
    seed: u64,
    saved: Saved,
    /// Held as long as the stand is, so that no two processes share a rig.
    file: Option<StateFile>,
}

impl Stand {
    pub fn new(oracle: Oracle, Request { rig, source, fallback, scene_from_base, seed }: Request) -> Result<Self> {
        let mut saved = Saved { version: VERSION, episodes: 0, source: source.clone().unwrap_or(fallback) };
        let path = rig.map(|name| {
            let path = name.strip_prefix("sim:").filter(|path| !path.is_empty()).map(PathBuf::from);
            path.ok_or_else(|| usage(format_args!("there is no rig {name:?}; give sim:FILE, such as sim:orchard.json")))
        });
        let mut open = |path: PathBuf| {
            let mut read = || {
                let (file, text) = StateFile::lock(&path, LIMIT_BYTES, || Ok(serde_json::to_vec(&saved)?))?;
                saved = json::parse_versioned(&text, VERSION)?;
                saved.source.check()?;
                let agrees = source.as_ref().is_none_or(|source| *source == saved.source);
                ensure!(
                    agrees,
                    "was made with another scene, architecture or seed; drop those flags, or remove the file"
                );
                Ok(file)
            };
            read().with_context(|| format!("scene {}", path.display()))
        };
        let file = path.transpose()?.map(&mut open).transpose()?;
        Ok(Self { oracle, scene: Scene::new(&saved.source), scene_from_base, seed, saved, file })
    }

    /// Of a generated scene.
    pub fn architecture(&self) -> Option<&str> {
        self.scene.row.as_ref().map(|row| row.architecture.as_str())
    }

    pub fn reach(&mut self, cutpoint: &Cutpoint, start: Joints, policy: &Policy) -> Result<Reached> {
        let (oracle, scene, episode) = (&self.oracle, &self.scene, self.saved.episodes);
        let (cut, rng) = (scene.cut(cutpoint), &mut seed::stream(self.seed, "place", &[episode]));
        let (reach, motion) = match self.scene_from_base.or_else(|| place_base(oracle, scene, cut.point, &start, rng)) {
            Some(scene_from_base) => {
                let attempt = Attempt { oracle, scene, scene_from_base, start, cut, seed: self.seed, episode };
                if self.file.is_some() {
                    attempt.simulate(policy, Conditions::Paper)
                } else {
                    attempt.run(policy, None, None)
                }?
            }
            None => (Attempt::without_a_place(oracle, scene, start, cut)?, None),
        };
        self.saved.episodes = episode.saturating_add(1);
        if let Some(file) = &mut self.file {
            file.save(&serde_json::to_vec(&self.saved)?)?;
        }
        Ok((
            Reach {
                policy: policy.name.clone(),
                run: policy.run,
                id: cutpoint.id.clone(),
                seed: Some(self.seed),
                episode,
                ..reach
            },
            motion,
        ))
    }
}
