//! A run's state after each epoch, in a folder beside the model that it will become.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use billhook_learn::AdamW;
use billhook_learn::onnx::Model;
use billhook_pipe::AtomicFile;

use super::Epoch;
use crate::policy::Network;

const VERSION: &str = "1";

pub(super) struct State {
    pub network: Network,
    pub optimiser: AdamW,
    pub curve: Vec<Epoch>,
}

pub(super) struct Checkpoint {
    folder: PathBuf,
    latest: PathBuf,
    best: PathBuf,
    recipe: String,
}

impl Checkpoint {
    /// `recipe` is everything that the run's result depends on.
    pub fn beside(model: &Path, recipe: &str) -> Result<Self> {
        let mut folder = model.as_os_str().to_owned();
        folder.push(".checkpoint");
        let folder = PathBuf::from(folder);
        ensure!(!model.is_dir(), "{}: is a folder; name the model's file", model.display());
        fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
        Ok(Self { latest: folder.join("latest.onnx"), best: folder.join("best.onnx"), folder, recipe: recipe.into() })
    }

    /// Replaces `state` with the saved one, if there is one.
    pub fn resume(&self, state: &mut State) -> Result<()> {
        let mut read = || -> Result<()> {
            let model = Model::decode(&fs::read(&self.latest)?)?;
            let text = |key| model.metadata(key).with_context(|| format!("has no {key}"));
            ensure!(text("checkpoint")? == VERSION, "is from a newer billhook; upgrade");
            ensure!(
                text("recipe")? == self.recipe,
                "is from a run with other settings or data ({}); repeat those, or remove its folder",
                text("recipe")?
            );
            state.network = Network::import(&model)?;
            state.curve = serde_json::from_str(text("curve")?)?;
            state.optimiser.import(&model)
        };
        if self.latest.exists() { read().with_context(|| self.latest.display().to_string()) } else { Ok(()) }
    }

    /// The best network goes first: a run that is killed between the two repeats the epoch, with the same result.
    pub fn save(&self, state: &State, best: Option<Model>) -> Result<()> {
        if let Some(best) = best {
            AtomicFile::replace(&self.best, &best.encode())?;
        }
        let mut latest = state.network.export();
        state.optimiser.export(&mut latest);
        latest.add_metadata("checkpoint", VERSION);
        latest.add_metadata("recipe", &self.recipe);
        latest.add_metadata("curve", serde_json::to_string(&state.curve)?);
        AtomicFile::replace(&self.latest, &latest.encode())
    }

    /// Makes the best network the model, and removes the checkpoint.
    pub fn finish(self, model: &Path) -> Result<()> {
        AtomicFile::replace(model, &fs::read(&self.best).with_context(|| self.best.display().to_string())?)?;
        let removed = fs::remove_file(&self.latest).and_then(|()| fs::remove_file(&self.best));
        removed.and_then(|()| fs::remove_dir(&self.folder)).with_context(|| self.folder.display().to_string())
    }
}
