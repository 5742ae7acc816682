//! The scoring network of the paper's section III-A, as it is trained and stored.
//!
//! The head's first layer reads [h; g; p]. It is kept in three parts, so that g is multiplied once for each cloud.

use anyhow::Result;
use billhook_learn::onnx::Model;
use billhook_learn::{Block, BlockPass, Linear, Matrix, Parameter, column_max_at, column_sums, product, product_add};
use billhook_pipe::seed::{self, Rng};
use ndarray::{ArrayView1, ArrayView2, s};
use rand::RngExt;
use rayon::prelude::*;

use super::Points;

/// A point's outputs: score, depth offset, cos 2ψ and sin 2ψ.
pub const OUTPUTS: usize = 4;
pub(super) const FEATURES: usize = 256;
const HEAD: [usize; 3] = [2 * FEATURES + 3, 128, 64];
const DROPOUT: f32 = 0.2;
/// A rack is long and low. Without this, the first layer would start out nearly blind to height.
const FIRST_LAYER_GAIN: [f32; 3] = [1.0, 0.4, 3.0];

#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    pub(super) encoder: [Block; 3],
    pub(super) project: Block,
    pub(super) mix_point: Parameter,
    pub(super) mix_global: Linear,
    pub(super) mix_position: Parameter,
    pub(super) hidden: Linear,
    pub(super) last: Linear,
}

/// The memory of one training step, which serves step after step.
#[derive(Default)]
pub struct Pass {
    encoder: [BlockPass; 3],
    project: BlockPass,
}

/// One cloud's part of the head's gradients.
struct HeadGradients {
    loss: f64,
    mix_point: Matrix,
    mix_position: Matrix,
    /// Of the first head layer's bias, which the global feature gives.
    mix_bias: Vec<f32>,
    hidden: [Matrix; 2],
    last: [Matrix; 2],
}

impl Network {
    pub fn new(seed: u64) -> Self {
        let rng = &mut seed::stream(seed, "weights", &[]);
        let mut encoder = [(3, 64), (64, 128), (128, FEATURES)].map(|(from, to)| Block::new(from, to, rng));
        for (mut weights, gain) in encoder[0].weight.value.rows_mut().into_iter().zip(FIRST_LAYER_GAIN) {
            weights *= gain;
        }
        let mut mix = |rows| Parameter::random((rows, HEAD[1]), HEAD[0], rng);
        Self {
            encoder,
            mix_point: mix(FEATURES),
            mix_global: Linear { weight: mix(FEATURES), bias: mix(1) },
            mix_position: mix(3),
            project: Block::new(FEATURES, FEATURES, rng),
            hidden: Linear::new(HEAD[1], HEAD[2], rng),
            last: Linear::new(HEAD[2], OUTPUTS, rng),
        }
    }

    pub fn parameters(&mut self) -> Vec<&mut Parameter> {
        let blocks = self.encoder.iter_mut().chain([&mut self.project]);
        let linears = [&mut self.mix_global, &mut self.hidden, &mut self.last];
        (blocks.flat_map(|block| [&mut block.weight, &mut block.scale, &mut block.shift]))
            .chain(linears.into_iter().flat_map(|linear| [&mut linear.weight, &mut linear.bias]))
            .chain([&mut self.mix_point, &mut self.mix_position])
            .collect()
    }

    /// Runs a batch forward and backward in training mode, adds to the gradients, and returns the summed loss.
    ///
    /// `loss` gets a cloud's index and its in-box outputs. It replaces them with their gradients.
    pub fn learn(
        &mut self,
        clouds: &[Points],
        pass: &mut Pass,
        dropout: Option<&mut Rng>,
        loss: impl Fn(usize, &mut Matrix) -> f64 + Sync,
    ) -> f64 {
        // Forward, to the global feature.
        let positions: Vec<Matrix> = clouds.iter().map(|cloud| cloud.positions.clone()).collect();
        let [first, second, third] = &mut pass.encoder;
        self.encoder[0].forward(&positions, first);
        self.encoder[1].forward(&first.outputs, second);
        self.encoder[2].forward(&second.outputs, third);
        let peaks: Vec<_> = third.outputs.par_iter().map(column_max_at).collect();
        let pooled = [Matrix::from_shape_fn((clouds.len(), FEATURES), |(cloud, i)| peaks[cloud].0[i])];
        self.project.forward(&pooled, &mut pass.project);
        let mut kept = Matrix::ones(pooled[0].dim());
        if let Some(rng) = dropout {
            kept.mapv_inplace(|_| f32::from(rng.random::<f32>() >= DROPOUT) / (1.0 - DROPOUT));
        }
        let global = &pass.project.outputs[0] * &kept;
        let mut biases = Matrix::default((0, 0));
        self.mix_global.forward(global.view(), &mut biases);

        // The head, forward and backward while a cloud is in the cache.
        let features = third.outputs.par_iter().zip(&mut third.gradients).enumerate();
        let heads: Vec<HeadGradients> = features
            .map_init(<[Matrix; 5]>::default, |scratch, (cloud, (h, dh))| {
                self.learn_head(&clouds[cloud], (h, dh), biases.row(cloud), scratch, |outputs| loss(cloud, outputs))
            })
            .collect();
        for (head, mut bias) in heads.iter().zip(biases.rows_mut()) {
            self.mix_point.gradient += &head.mix_point;
            self.mix_position.gradient += &head.mix_position;
            self.hidden.accumulate(&head.hidden);
            self.last.accumulate(&head.last);
            bias.assign(&ArrayView1::from(&head.mix_bias));
        }

        // Backward, through the global feature and the encoder.
        let d_global = &mut pass.project.gradients[0];
        let gradients = self.mix_global.backward(&global, &biases, d_global);
        self.mix_global.accumulate(&gradients);
        *d_global *= &kept;
        let mut d_pooled = [Matrix::default((0, 0))];
        self.project.backward(&pooled, &mut pass.project, Some(&mut d_pooled));
        for ((cloud, feature), gradient) in d_pooled[0].indexed_iter() {
            third.gradients[cloud][[peaks[cloud].1[feature] as usize, feature]] += gradient;
        }
        self.encoder[2].backward(&second.outputs, third, Some(&mut second.gradients));
        self.encoder[1].backward(&first.outputs, second, Some(&mut first.gradients));
        self.encoder[0].backward(&positions, first, None);
        heads.iter().map(|head| head.loss).sum()
    }

    fn learn_head(
        &self,
        cloud: &Points,
        (features, d_features): (&Matrix, &mut Matrix),
        bias: ArrayView1<f32>,
        [mixed, hidden, outputs, d_hidden, d_mixed]: &mut [Matrix; 5],
        loss: impl Fn(&mut Matrix) -> f64,
    ) -> HeadGradients {
        let in_box = s![..cloud.in_box, ..];
        let (h, p) = (features.slice(in_box), cloud.positions.slice(in_box));
        self.mix(h, p, mixed);
        self.head(bias.as_slice().expect("it is a row"), [mixed, hidden, outputs]);
        let loss = loss(outputs);
        let last = self.last.backward_through_elu(hidden, outputs, d_hidden);
        let hidden = self.hidden.backward_through_elu(mixed, d_hidden, d_mixed);

        let [mut mix_point, mut mix_position] = <[Matrix; 2]>::default();
        product(h.t(), d_mixed.view(), &mut mix_point);
        product(p.t(), d_mixed.view(), &mut mix_position);
        product(d_mixed.view(), self.mix_point.value.t(), d_features);
        // The rows of the points outside the box are zeros.
        billhook_learn::resize(d_features, features.nrows(), FEATURES);
        HeadGradients { loss, mix_point, mix_position, mix_bias: column_sums(d_mixed), hidden, last }
    }

    /// The part of the head's first layer that is each point's own.
    pub(super) fn mix(&self, features: ArrayView2<f32>, positions: ArrayView2<f32>, mixed: &mut Matrix) {
        product(features, self.mix_point.value.view(), mixed);
        product_add(positions, self.mix_position.value.view(), mixed);
    }

    /// The rest of the head, from what `mix` gave to the outputs. `bias` is the global feature's part.
    pub(super) fn head(&self, bias: &[f32], [mixed, hidden, outputs]: [&mut Matrix; 3]) {
        Linear::bias_elu(mixed, bias);
        self.hidden.forward_elu(mixed.view(), hidden);
        self.last.forward(hidden.view(), outputs);
    }

    /// A graph from `points`, [1, n, 3] in the rack's frame, to `outputs`, [1, n, 4].
    pub fn export(&self) -> Model {
        let mut model = Model::new("scoring");
        let (points, rows) = (model.input("points", &[Some(1), None, Some(3)]), model.integers("rows", &[-1, 3]));
        let p = model.node("Reshape", &[&points, &rows]);
        let encode = |x: String, (i, block): (usize, &Block)| block.export(&mut model, &format!("encoder.{i}"), &x);
        let h = self.encoder.iter().enumerate().fold(p.clone(), encode);
        let pooled = model.column_max(&h);
        let g = self.project.export(&mut model, "project", &pooled);

        let mut mixed = self.mix_global.export(&mut model, "mix.global", &g);
        for (x, name, weight) in [(&h, "mix.point", &self.mix_point), (&p, "mix.position", &self.mix_position)] {
            let weight = model.tensor(name, &weight.value);
            let part = model.node("MatMul", &[x, &weight]);
            mixed = model.node("Add", &[&part, &mixed]);
        }
        let outputs = [("hidden", &self.hidden), ("last", &self.last)].iter().fold(mixed, |x, (name, layer)| {
            let x = model.node("Elu", &[&x]);
            layer.export(&mut model, name, &x)
        });
        let shape = model.integers("shape", &[1, -1, OUTPUTS as i64]);
        model.node("Reshape", &[&outputs, &shape]);
        model.output("outputs", &[Some(1), None, Some(OUTPUTS as i64)]);
        model.add_metadata("architecture", Self::ARCHITECTURE);
        model.add_metadata("inputs", "metres from the middle of the action box's floor, z up");
        model.add_metadata("outputs", "score, dz, cos 2 yaw, sin 2 yaw");
        model
    }

    pub(super) const ARCHITECTURE: &str = "billhook-scoring-1";

    pub fn import(model: &Model) -> Result<Self> {
        let mut network = Self::new(0);
        for (i, block) in network.encoder.iter_mut().enumerate() {
            block.import(model, &format!("encoder.{i}"))?;
        }
        network.project.import(model, "project")?;
        model.read("mix.point", &mut network.mix_point.value)?;
        network.mix_global.import(model, "mix.global")?;
        model.read("mix.position", &mut network.mix_position.value)?;
        network.hidden.import(model, "hidden")?;
        network.last.import(model, "last")?;
        Ok(network)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tuned::Tuned;
    use super::*;

    fn batch() -> Vec<Points> {
        let rng = &mut seed::stream(0, "test", &[]);
        let mut cloud = |rows, in_box, height: f32| {
            let positions = Matrix::from_shape_simple_fn((rows, 3), || rng.random_range(-1.0..height));
            Points { positions, in_box, sources: (0..rows).collect() }
        };
        vec![cloud(9, 6, 1.0), cloud(5, 5, 2.0), cloud(7, 1, 0.0), cloud(8, 4, 3.0)]
    }

    /// A lopsided quadratic of every output.
    fn loss(cloud: usize, outputs: &mut Matrix) -> f64 {
        outputs.indexed_iter_mut().for_each(|((row, column), y)| *y -= (cloud + 2 * column) as f32 * 0.2 - row as f32);
        outputs.iter().map(|&error| f64::from(error).powi(2) / 2.0).sum()
    }

    #[test]
    fn the_network_has_the_authors_count_of_parameters_less_the_biases_that_a_norm_cancels() {
        let count: usize = Network::new(0).parameters().iter().map(|parameter| parameter.value.len()).sum();
        assert_eq!(count, 183_364 - (64 + 128 + 256 + 256));
    }

    #[test]
    fn every_parameter_s_gradient_matches_finite_differences() {
        let run = |network: &mut Network| {
            network.learn(&batch(), &mut Pass::default(), Some(&mut seed::stream(1, "test", &[])), loss)
        };
        let mut start = Network::new(3);
        run(&mut start);
        for index in 0..start.parameters().len() {
            // Along the gradient itself, where the slope is its length and rounding matters least.
            let gradient = start.parameters()[index].gradient.clone();
            let length = gradient.iter().map(|g| g * g).sum::<f32>().sqrt();
            let loss_at = |step: f32| {
                let mut moved = start.clone();
                moved.parameters()[index].value.scaled_add(step / length, &gradient);
                run(&mut moved)
            };
            // A long step may cross a switch of the max pool, and a short one may drown in rounding.
            let ratios = [1e-3, 1e-4].map(|step| (loss_at(step) - loss_at(-step)) / f64::from(2.0 * step * length));
            assert!(ratios.iter().any(|ratio| (ratio - 1.0).abs() < 0.01), "parameter {index}: {ratios:?}");
        }
    }

    #[test]
    fn the_stored_and_tuned_network_gives_what_training_gave() {
        // The running statistics settle on those of the one batch. It is large, so their bias doesn't show.
        let clouds: Vec<Points> = std::iter::repeat_with(batch).take(100).flatten().collect();
        let (mut network, mut pass, seen) = (Network::new(5), Pass::default(), std::sync::Mutex::new(None));
        for _ in 0..110 {
            network.learn(&clouds, &mut pass, None, |cloud, outputs| {
                if cloud == 0 {
                    *seen.lock().unwrap() = Some(outputs.clone());
                }
                0.0
            });
        }
        let stored = Network::import(&Model::decode(&network.export().encode()).unwrap()).unwrap();
        let (tuned, trained) = (Tuned::new(stored).outputs(&clouds[0]), seen.into_inner().unwrap().unwrap());
        assert_eq!(tuned.dim(), (6, OUTPUTS));
        assert!((&tuned - &trained).iter().all(|error| error.abs() < 1e-3), "{tuned}\n{trained}");
    }
}
