//! The scoring network as it is deployed: batch norm folded, and the head only on points in the box.

use billhook_learn::{Linear, Matrix, column_max};
use ndarray::{ArrayView2, Axis, s};

use super::Points;
use super::network::{FEATURES, Network, OUTPUTS};

/// Points go through in tiles whose layers stay in the cache.
const TILE_ROWS: usize = 256;

pub struct Tuned {
    encoder: [Linear; 3],
    project: Linear,
    network: Network,
}

impl Tuned {
    pub fn new(network: Network) -> Self {
        Self {
            encoder: network.encoder.each_ref().map(|block| block.folded()),
            project: network.project.folded(),
            network,
        }
    }

    /// A row for each point in the box.
    pub fn outputs(&self, points: &Points) -> Matrix {
        let [mut first, mut second, mut features, mut global, mut bias, mut tile_outputs] = <[Matrix; 6]>::default();
        let mut pooled = [f32::NEG_INFINITY; FEATURES];
        // The head's first product needs no global feature, so the wide features never leave the cache.
        let mut mixed = Vec::new();
        for (tile, positions) in points.positions.axis_chunks_iter(Axis(0), TILE_ROWS).enumerate() {
            self.encoder[0].forward_elu(positions, &mut first);
            self.encoder[1].forward_elu(first.view(), &mut second);
            self.encoder[2].forward_elu(second.view(), &mut features);
            column_max(&features, &mut pooled);
            let in_box = points.in_box.saturating_sub(tile * TILE_ROWS).min(TILE_ROWS);
            if in_box > 0 {
                let (rows, mut part) = (s![..in_box, ..], Matrix::default((0, 0)));
                self.network.mix(features.slice(rows), positions.slice(rows), &mut part);
                mixed.push(part);
            }
        }
        self.project.forward_elu(ArrayView2::from(std::slice::from_ref(&pooled)), &mut global);
        self.network.mix_global.forward(global.view(), &mut bias);

        let mut outputs = Matrix::zeros((points.in_box, OUTPUTS));
        for (mut part, mut rows) in mixed.into_iter().zip(outputs.axis_chunks_iter_mut(Axis(0), TILE_ROWS)) {
            self.network.head(bias.as_slice().expect("it is a row"), [&mut part, &mut first, &mut tile_outputs]);
            rows.assign(&tile_outputs);
        }
        outputs
    }
}
