//! The privileged expert: the centre of the highest log, along that log's axis.

use billhook_pipe::record::Grasp;
use glam::DVec3;

use super::{Depth, Yard};
use crate::pile::{Log, Privileged};

pub(crate) fn choose(Privileged(logs): Privileged, yard: &Yard) -> Option<Grasp> {
    let mut highest_first: Vec<&Log> = logs.iter().collect();
    highest_first.sort_by(|a, b| b.centre.z.total_cmp(&a.centre.z));
    highest_first.into_iter().find_map(|log| {
        let (surface, axis) = (log.centre.as_dvec3() + DVec3::Z * Depth::PAPER.log_radius, log.axis().as_dvec3());
        yard.grasp_at(surface, -Depth::PAPER.depth, axis.y.atan2(axis.x), None)
    })
}
