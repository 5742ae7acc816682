//! The privileged expert: the centre of the highest log, along that log's axis.

use billhook_pipe::record::Grasp;
use glam::DVec3;

use super::{Depth, Yard};
use crate::pile::{Log, Privileged};

/// The open tongs' tips are this far to either side.
const HALF_OPENING_M: f64 = 0.73;
/// A tip this near to a log's axis lands on it.
const TIP_ROOM_M: f64 = 0.15;
/// No more logs than this between the tips is about one layer.
const LAYER_LOGS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expert {
    Paper,
    /// The same, except that it takes a single layer from its edge: in the middle, both tips ride on the logs.
    Edge,
}

impl Expert {
    pub const ALL: [Self; 2] = [Self::Paper, Self::Edge];

    pub fn name(self) -> &'static str {
        match self {
            Self::Paper => "expert",
            Self::Edge => "expert-edge",
        }
    }

    pub(crate) fn choose(self, Privileged(logs): Privileged, yard: &Yard) -> Option<Grasp> {
        let along = |log: &Log| yard.squared(log.centre.as_dvec3()).y;
        let count = |place: f64, reach: f64| logs.iter().filter(|log| (along(log) - place).abs() < reach).count();
        let has_footing =
            |log: &Log| [-1.0, 1.0].iter().any(|side| count(along(log) + side * HALF_OPENING_M, TIP_ROOM_M) == 0);
        let load = |log: &Log| count(along(log), HALF_OPENING_M);

        let mut best_first: Vec<&Log> = logs.iter().collect();
        best_first.sort_by(|a, b| b.centre.z.total_cmp(&a.centre.z));
        if self == Self::Edge && best_first.first().is_some_and(|top| load(top) <= LAYER_LOGS && !has_footing(top)) {
            best_first.sort_by_cached_key(|log| std::cmp::Reverse((has_footing(log), load(log))));
        }
        best_first.into_iter().find_map(|log| {
            let surface = yard.squared(log.centre.as_dvec3()) + DVec3::Z * Depth::PAPER.log_radius;
            yard.grasp_at(surface, -Depth::PAPER.depth, log.axis().as_dvec3().truncate().to_angle() - yard.yaw, None)
        })
    }
}
