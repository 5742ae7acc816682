//! From what a policy saw in a yard to its answer.

use billhook_cloud::{Bounds, Cloud};
use billhook_pipe::record::{Choice, Grasp, fold_yaw};
use glam::DVec3;

use super::Depth;
use crate::crane::{Plan, Yard};

/// A target this near to one that failed, seen from above, would repeat it.
const REPEAT_M: f64 = 0.17;

impl Yard<'_> {
    /// The answer of a policy that found no grasp in `cloud`.
    pub(super) fn nothing_in(&self, cloud: &Cloud) -> Choice {
        let inside = cloud.points().iter().filter(|&&point| self.action_box.contains(point)).count();
        let reason = match (cloud.len(), inside) {
            (0, _) => "the cloud has no points".to_owned(),
            (_, 0) => format!(
                "no point is in the box ({}); they lie in {}",
                self.action_box.describe(),
                Bounds::around(cloud.points().iter().copied()).describe()
            ),
            _ => format!("none of the {inside} points in the box is both graspable and within reach"),
        };
        Choice::None { reason }
    }

    /// To the millimetre, which hides the rounding of a turned box.
    pub(super) fn point_gap(&self, cloud: &Cloud, choice: &Choice) -> Option<f64> {
        let Choice::Grasp(grasp) = choice else { return None };
        let inside = cloud.points().iter().filter(|&&point| self.action_box.contains(self.squared(point)));
        let gap = inside.map(|&point| (point - DVec3::from(grasp.position)).truncate().length()).reduce(f64::min)?;
        Some((gap * 1e3).round() / 1e3)
    }

    /// A grasp at the squared `surface`, commanded `dz` higher, unless it has just failed or the site's crane can't reach it.
    pub(super) fn grasp_at(&self, surface: DVec3, dz: f64, yaw: f64, score: Option<f64>) -> Option<Grasp> {
        let (surface, yaw) = (self.action_box.turn(self.yaw).transform_point3(surface), yaw + self.yaw);
        let position = [surface.x, surface.y, self.clamp_z(surface.z + dz)];
        let grasp = Grasp { position, yaw: fold_yaw(yaw), z_raw: Some(surface.z - Depth::PAPER.log_radius), score };
        let is_new = self.failed.iter().all(|place| place.distance(surface.truncate()) > REPEAT_M);
        (is_new && self.site.is_none_or(|site| Plan::descent(&site.crane, &grasp).is_ok())).then_some(grasp)
    }
}
