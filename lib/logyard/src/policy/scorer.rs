//! A learned policy: a model scores each point, and the best one that the crane can reach is the target (eq. 1).

use anyhow::{Result, ensure};
use billhook_cloud::{Cloud, Crop, Sampling, Scalar};
use billhook_learn::onnx::Model;
use billhook_learn::{Matrix, Runtime};
use billhook_pipe::record::Grasp;
use billhook_site::Window;

use super::network::{Network, OUTPUTS};
use super::tuned::Tuned;
use super::{Points, Yard};

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Our own kernels; models of other architectures go to ONNX Runtime
    #[default]
    Native,
    /// ONNX Runtime, from the library that ORT_DYLIB_PATH names
    Ort,
}

pub(super) enum Scorer {
    Native(Box<Tuned>),
    Ort(Runtime),
}

/// A cloud's points in the box, and the model's outputs for each.
pub(super) struct Scores {
    /// Indices into the cloud.
    sources: Vec<usize>,
    outputs: Matrix,
}

impl Scorer {
    /// Also gives the seed that the model was trained with.
    pub fn load(bytes: &[u8], backend: Backend) -> Result<(Self, Option<u64>)> {
        let model = Model::decode(bytes)?;
        let is_ours = model.metadata("architecture") == Some(Network::ARCHITECTURE);
        let scorer = match backend {
            Backend::Native if is_ours => Self::Native(Box::new(Tuned::new(Network::import(&model)?))),
            _ => Self::Ort(Runtime::new(bytes)?),
        };
        Ok((scorer, model.metadata("seed").and_then(|seed| seed.parse().ok())))
    }

    pub fn score(&self, cloud: &Cloud, yard: &Yard) -> Result<Scores> {
        // A model is shown no more than it was trained on, however wide or dense the cloud is.
        let Window { margin, points, .. } = Window::PAPER;
        let mut numbered = cloud.clone();
        numbered.set_column("index", Scalar::U32, (0..cloud.len()).map(|index| index as f64));
        let crop =
            Crop { action_box: Some(yard.action_box), margin, sampling: Sampling::random(points), ..Crop::default() };
        let seen = crop.apply(&numbered);
        let indices: Vec<f64> = seen.column("index").into_iter().flatten().collect();

        let points = Points::new(&seen, &yard.action_box);
        let outputs = match self {
            _ if points.in_box == 0 => Matrix::zeros((0, OUTPUTS)),
            Self::Native(network) => network.outputs(&points),
            Self::Ort(runtime) => runtime.run(&points.positions, OUTPUTS)?,
        };
        ensure!(outputs.iter().all(|value| value.is_finite()), "the model gives a value that is not finite");
        let sources = points.sources[..points.in_box].iter().map(|&source| indices[source] as usize).collect();
        Ok(Scores { sources, outputs })
    }
}

impl Scores {
    pub fn best(&self, cloud: &Cloud, yard: &Yard) -> Option<Grasp> {
        let mut best_first: Vec<usize> = (0..self.sources.len()).collect();
        best_first.sort_by(|&a, &b| self.outputs[[b, 0]].total_cmp(&self.outputs[[a, 0]]));
        best_first.into_iter().find_map(|row| {
            let [score, dz, cos, sin] = [0, 1, 2, 3].map(|column| f64::from(self.outputs[[row, column]]));
            yard.grasp_at(cloud.points()[self.sources[row]], dz, sin.atan2(cos) / 2.0, Some(score))
        })
    }

    /// The score of each of the cloud's points, or NaN where it was masked or not sampled.
    pub fn per_point(&self, cloud: &Cloud, yard: &Yard) -> Vec<f64> {
        let mut scores = vec![f64::NAN; cloud.len()];
        for (&source, outputs) in self.sources.iter().zip(self.outputs.rows()) {
            if yard.grasp_at(cloud.points()[source], outputs[1].into(), 0.0, None).is_some() {
                scores[source] = outputs[0].into();
            }
        }
        scores
    }
}
