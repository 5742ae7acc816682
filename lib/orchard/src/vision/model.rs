//! A user's own flow network, such as RAFT, in place of the sweep.

use anyhow::{Context, Result, ensure};
use billhook_cloud::Pinhole;
use billhook_learn::Runtime;
use glam::{DAffine3, DVec2};
use ndarray::{Array4, ArrayD};

use super::Field;
use super::frame::Level;

/// It takes two images of [1, 3, H, W], from -1 to 1. Its last output is the flow from the first to the second,
/// [1, 2, H, W], in pixels.
pub struct FlowModel(pub(super) Runtime);

pub(super) struct Measured {
    pinhole: Pinhole,
    flow: ArrayD<f32>,
}

impl FlowModel {
    pub(super) fn flow(&self, now: &Level, earlier: &Level) -> Result<Measured> {
        let (width, height) = (usize::from(now.pinhole.width), usize::from(now.pinhole.height));
        let image = |level: &Level| {
            let greys: Vec<u8> = level.greys().collect();
            Array4::from_shape_fn((1, 3, height, width), |(_, _, y, x)| f32::from(greys[y * width + x]) / 127.5 - 1.0)
                .into_dyn()
        };
        let flow = self
            .0
            .run(vec![image(now), image(earlier)])
            .context("the flow model")?
            .pop()
            .context("the flow model has no output")?;
        let shape = [1, 2, height, width];
        ensure!(flow.shape() == shape, "the flow model's last output has shape {:?}, not {shape:?}", flow.shape());
        Ok(Measured { pinhole: now.pinhole, flow })
    }
}

impl Measured {
    /// The inverse depths that explain the flow best, at the pixels of `pinhole`.
    pub fn field(&self, pinhole: Pinhole, earlier_from_camera: DAffine3) -> Field {
        let inverse_depth = |column, row| {
            let DVec2 { x, y } = self.pinhole.project(pinhole.ray(column, row)).round();
            let flow = |axis| {
                self.flow.get([0, axis, y as usize, x as usize]).filter(|_| x.min(y) >= 0.0).map(|&px| f64::from(px))
            };
            let ray = self.pinhole.ray(x as usize, y as usize);
            let seen = ray.truncate() + DVec2::new(flow(0)? / self.pinhole.fx, flow(1)? / self.pinhole.fy);
            // The turned ray, plus the inverse depth times the shift, points at what was seen.
            let [turned, shift] = [earlier_from_camera.matrix3 * ray, earlier_from_camera.translation]
                .map(|one| one.truncate() - seen * one.z);
            Some(-turned.dot(shift) / shift.length_squared()).filter(|value| (0.0..10.0).contains(value))
        };
        let pixels =
            (0..pinhole.height.into()).flat_map(|row| (0..pinhole.width.into()).map(move |column| (column, row)));
        Field {
            pinhole,
            inverse_depths: pixels.map(|(column, row)| inverse_depth(column, row).unwrap_or(0.0) as f32).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use glam::{DQuat, DVec3};

    use super::*;

    #[test]
    fn the_flow_of_a_wall_gives_back_its_depth() {
        let pinhole = Pinhole { width: 6, height: 4, fx: 5.0, fy: 7.0, cx: 2.0, cy: 1.0 };
        let pose = DAffine3::from_rotation_translation(DQuat::from_rotation_y(0.1), DVec3::new(0.05, -0.02, 0.01));
        let flow = Array4::from_shape_fn((1, 2, 4, 6), |(_, axis, row, column)| {
            (pinhole.project(pose.transform_point3(pinhole.ray(column, row) * 0.4))
                - pinhole.project(pinhole.ray(column, row)))[axis] as f32
        });
        let field = Measured { pinhole, flow: flow.into_dyn() }.field(pinhole, pose);
        assert!(field.inverse_depths.iter().all(|value| (value - 2.5).abs() < 1e-4), "{field:?}");
    }
}
