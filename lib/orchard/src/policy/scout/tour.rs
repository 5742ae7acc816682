//! The moves between viewpoints, before it goes in.

use glam::{DAffine3, DQuat, DVec2, DVec3};

use super::{Part, Phase, Scout};
use crate::arm::Joints;
use crate::policy::scan::{self, Scan};
use crate::task::{Motion, Senses};

/// Beside the cutpoint. Slanting moves give parallax to level wires and to upright limbs alike.
const VIEWS_M: [[f64; 2]; 10] = [
    [0.12, 0.15],
    [0.06, -0.08],
    [-0.13, 0.08],
    [-0.1, -0.08],
    [0.0, 0.22],
    [0.2, 0.05],
    [0.0, 0.1],
    [-0.22, 0.2],
    [0.1, 0.28],
    [0.15, 0.0],
];
const BACK_M: f64 = 0.37;
const RETREAT_M: f64 = 0.1;
/// A roll shows how the camera is turned on the tool, however far off the scene is: in the retreat, and in each view.
const ROLLS_RAD: [f64; 2] = [0.55, 0.25];
/// The camera keeps the first from the trellis. Until that is found, it stays further back by the second.
const STANDOFFS_M: [f64; 2] = [0.28, 0.06];
/// A scan halts when so many more points would come this near to the jaws.
const CROWD: (usize, f64) = (4, 0.075);
/// A scan keeps this far from the limbs.
const SCAN_MARGIN_M: f64 = 0.04;
/// What stops a scan more often than this is taken to be a stray, or a twig.
const MOST_HALTS: usize = 3;

impl Scout<'_> {
    pub(super) fn scan(&mut self, senses: &Senses, scan: &Scan) {
        let mut joints = senses.joints();
        if self.views == 0 {
            // The first move is blind, so it begins away from the tree.
            let obstacles = self.limbs.obstacles(SCAN_MARGIN_M);
            let checker = self.oracle.checker(&obstacles, DAffine3::IDENTITY);
            let back = senses.base_from_tool()
                * DAffine3::from_rotation_translation(DQuat::from_rotation_z(ROLLS_RAD[0]), DVec3::NEG_Z * RETREAT_M);
            joints = scan::straight_to(senses.robot, &checker, &joints, back).unwrap_or(joints);
        }
        let aside = if self.views == 0 && !self.has(Part::Scan) {
            DVec2::ZERO
        } else {
            VIEWS_M[self.views % VIEWS_M.len()].into()
        };
        let mut place = aside.extend(-BACK_M);
        // The trellis may lean towards the robot, and stand well before the cutpoint.
        let past = |planes: DAffine3| planes.transform_point3(senses.cutpoint + scan.facing * place).z + STANDOFFS_M[0];
        place.z -= self.limbs.planes_from_base.map_or(STANDOFFS_M[1], past).clamp(0.0, 0.2);
        let roll = ROLLS_RAD[1] * [-1.0, 1.0][self.views % 2];
        let viewpoint =
            [(SCAN_MARGIN_M, roll), (SCAN_MARGIN_M, 0.0), (0.0, 0.0)].into_iter().find_map(|(margin, roll)| {
                let obstacles = self.limbs.obstacles(margin);
                scan.viewpoint(senses.robot, &self.oracle.checker(&obstacles, DAffine3::IDENTITY), &joints, place, roll)
            });
        // Where it is hemmed in, the way that it came is clear.
        let corners = match viewpoint {
            Some(viewpoint) => vec![senses.joints(), joints, viewpoint],
            None if self.views == 0 => vec![senses.joints(), joints],
            None => senses.path().iter().rev().take(4).copied().collect(),
        };
        self.views += 1;
        self.follow(Phase::Scanning, Motion::along(senses.robot, &corners));
    }

    /// Whether the next step would take the jaws nearer to anything in the map, and too near.
    fn is_blocked(&self, senses: &Senses) -> bool {
        let (points, Some(next)) = (self.map.points(), self.route.front()) else { return false };
        let crowd = |joints: &Joints| {
            let tip = senses.robot.base_from_tool(joints).translation;
            points.iter().filter(|point| point.distance(tip) < CROWD.1).count()
        };
        crowd(next) > crowd(&senses.joints()) + CROWD.0
    }

    /// Takes a step back, and thinks again.
    pub(super) fn halt_if_blocked(&mut self, senses: &Senses, scan: &Scan) {
        if matches!(self.phase, Phase::Scanning)
            && self.has(Part::Map)
            && self.halts < MOST_HALTS
            && self.is_blocked(senses)
        {
            self.halts += 1;
            self.think(senses.cutpoint, scan);
            self.follow(
                Phase::Leaving,
                Motion::along(senses.robot, &Vec::from_iter(senses.path().iter().rev().take(2).copied())),
            );
        }
    }
}
