//! What every method starts from.

use std::path::PathBuf;

use anyhow::{Context, Result};
use billhook_learn::onnx::Model;
use serde_json::{Value, json};

use crate::policy::{Design, Network, model_bytes};

#[derive(clap::Args, Clone, Debug)]
pub struct Start {
    /// Start from this model or built-in policy, and not from random weights
    #[arg(long, value_name = "MODEL")]
    pub init: Option<PathBuf>,
    #[command(flatten)]
    pub design: Design,
    /// The learning rate [default: 0.003 at its peak for bc; for ppo, 0.00005 with --init, else from 0.0003]
    #[arg(long, value_name = "RATE", value_parser = billhook_pipe::positive)]
    pub rate: Option<f64>,
    /// Fixes all chance
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl Start {
    /// The first network, and the recipe so far.
    pub(super) fn network(&self) -> Result<(Network, Value)> {
        let recipe =
            |design: Design, init: Value| json!({"seed": self.seed, "rate": self.rate, "design": design, "init": init});
        let Some(path) = &self.init else {
            return Ok((Network::new(self.design, self.seed), recipe(self.design, Value::Null)));
        };
        let bytes = model_bytes(path)?;
        let read = || -> Result<_> {
            let model = Model::decode(&bytes)?;
            let network = Network::import(&model)?;
            let recipe = recipe(network.design, model.origin(&bytes));
            Ok((network, recipe))
        };
        read().with_context(|| format!("model {}", path.display()))
    }

    pub(super) fn model(&self, network: &Network, epoch: u32) -> Model {
        let mut model = network.export();
        model.add_metadata("seed", self.seed);
        model.add_metadata("epoch", epoch);
        model
    }
}
