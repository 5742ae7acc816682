//! `default`: look from a few places, map the limbs, fit the twig, and plan for the whole arm. It goes on looking as it
//! goes in, and backs out when the way closes.

mod approach;
mod limbs;
mod map;

use std::collections::VecDeque;

use anyhow::Result;
use approach::{Approach, MARGINS};
use billhook_pipe::seed::Rng;
use glam::{DAffine3, DVec2, DVec3};
use limbs::Limbs;
use map::Map;

use super::Pilot;
use super::lines::{TWIG_REACH_M, Twig};
use super::scan::Scan;
use crate::arm::Joints;
use crate::plan::narrowed;
use crate::task::{Command, Motion, Oracle, Senses};
use crate::vision::{Detail, parallax};

/// Beside the cutpoint. Slanting moves give parallax to level wires and to upright limbs alike.
const VIEWS_M: [[f64; 2]; 7] =
    [[0.08, 0.1], [-0.1, -0.06], [0.1, -0.04], [-0.1, 0.12], [0.2, 0.0], [0.0, -0.15], [-0.2, 0.05]];
const FIRST_VIEWS: usize = 3;
const BACK_M: f64 = 0.38;
/// A scan keeps this far from the limbs.
const SCAN_MARGIN_M: f64 = 0.04;
const LEAST_COVERAGE: f64 = 0.55;
/// A window with less parallax at the cutpoint is too unsure of its depths.
const LEAST_PARALLAX_RAD: f64 = 0.06;
/// On the way in, it thinks again after so many steps.
const RETHINK_STEPS: usize = 4;
const RISKIEST: f64 = 0.75;

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// Calibrating the camera's mount
    Calibration,
    /// The sideways moves before going in
    Scan,
    /// Keeping clear of the limbs that it has seen
    Map,
    /// Looking again on the way in, and trying again after a miss
    Rethinking,
}

#[derive(Clone, Copy)]
enum Phase {
    Scanning,
    /// With the margin that it planned for, and the step at which it set out.
    Entering {
        margin: usize,
        from: usize,
    },
    Leaving,
}

pub(super) struct Scout<'a> {
    oracle: &'a Oracle,
    without: &'a [Part],
    rng: Rng,
    map: Map,
    /// What the windows have shown near the cutpoint, in the base's frame.
    near: Vec<DVec3>,
    limbs: Limbs,
    twig: Option<Twig>,
    missed: Vec<DAffine3>,
    phase: Phase,
    views: usize,
    route: VecDeque<Joints>,
}

impl<'a> Scout<'a> {
    pub fn new(oracle: &'a Oracle, without: &'a [Part], rng: Rng) -> Self {
        let (map, near, limbs, missed, route) = Default::default();
        Self { oracle, without, rng, map, near, limbs, twig: None, missed, phase: Phase::Scanning, views: 0, route }
    }

    fn has(&self, part: Part) -> bool {
        !self.without.contains(&part)
    }

    fn look(&mut self, senses: &mut Senses) -> Result<()> {
        let is_mapping = self.has(Part::Map) && senses.steps().is_multiple_of(2);
        let flow = senses.flow(if is_mapping { Detail::Fine } else { Detail::Coarse })?;
        let (Some(motion), cutpoint) = (flow.earlier_from_camera, senses.cutpoint) else { return Ok(()) };
        if let Some(whole) = flow.whole.as_ref().filter(|_| is_mapping) {
            self.map.add(whole, flow.base_from_camera, motion, cutpoint);
        }
        let seen = flow.base_from_camera.inverse().transform_point3(cutpoint);
        if let Some(window) = flow.window.filter(|_| parallax(motion, seen / seen.z) / seen.z > LEAST_PARALLAX_RAD) {
            let points = window.points().map(|point| flow.base_from_camera.transform_point3(point));
            self.near.extend(points.filter(|point| point.distance(cutpoint) < TWIG_REACH_M));
        }
        Ok(())
    }

    fn think(&mut self, cutpoint: DVec3) {
        self.twig = Twig::fit(&self.near, cutpoint, &mut self.rng);
        self.limbs = Limbs::find(self.map.confirmed(), self.twig.as_ref(), &mut self.rng);
    }

    fn follow(&mut self, phase: Phase, corners: &[Joints]) {
        (self.phase, self.route) =
            (phase, Motion::along(&self.oracle.robot, corners).joints.into_iter().skip(1).collect());
    }

    fn scan(&mut self, senses: &Senses, scan: &Scan) {
        let (obstacles, joints) = (self.limbs.obstacles(SCAN_MARGIN_M), senses.joints());
        let aside = if self.views == 0 && !self.has(Part::Scan) { DVec2::ZERO } else { VIEWS_M[self.views].into() };
        let viewpoint =
            scan.viewpoint(senses.robot, &self.oracle.checker(&obstacles, DAffine3::IDENTITY), &joints, aside, BACK_M);
        self.views += 1;
        self.follow(Phase::Scanning, &[joints, viewpoint.unwrap_or(joints)]);
    }

    /// Whether it found a way in that is worth the risk.
    fn enter(&mut self, senses: &Senses, scan: &Scan, from: usize) -> bool {
        let is_last_chance = self.views == VIEWS_M.len() || !self.has(Part::Scan);
        let Some(twig) = self.twig.filter(|twig| twig.coverage >= LEAST_COVERAGE || is_last_chance) else {
            return false;
        };
        let approach = Approach {
            oracle: self.oracle,
            limbs: &self.limbs,
            cut: &twig.cut(),
            inwards: scan.facing.z_axis,
            missed: &self.missed,
        };
        let Some(route) = approach.plan(&senses.joints(), &mut self.rng).filter(|route| route.risk < RISKIEST) else {
            return false;
        };
        self.follow(Phase::Entering { margin: route.margin, from }, &route.corners);
        true
    }

    /// Whether the route still leads to the twig, and still keeps about its margin.
    fn still_serves(&self, senses: &Senses, margin: usize) -> bool {
        let obstacles = self.limbs.obstacles(MARGINS.get(margin + 1).map_or(0.0, |narrower| narrower.0));
        let (checker, end) = (
            self.oracle.checker(&obstacles, DAffine3::IDENTITY),
            self.route.back().copied().unwrap_or(senses.joints()),
        );
        let poses: Vec<_> = [senses.joints()].iter().chain(&self.route).map(narrowed).collect();
        self.twig.is_none_or(|twig| twig.cut().errors(senses.robot.base_from_tool(&end)).is_success())
            && poses.windows(2).all(|edge| checker.samples_clear(&edge[0], &edge[1]))
    }

    fn back_out(&mut self, senses: &Senses, to: usize) {
        let corners: Vec<Joints> = senses.path()[to..].iter().rev().copied().collect();
        self.follow(Phase::Leaving, &corners);
    }
}

impl Pilot for Scout<'_> {
    fn command(&mut self, senses: &mut Senses) -> Result<Command> {
        if !self.has(Part::Calibration) {
            senses.sight.trust_mount();
        }
        let (scan, step) = (Scan::new(senses.robot, &senses.path()[0], senses.cutpoint), senses.steps());
        match self.phase {
            Phase::Scanning => {
                self.look(senses)?;
                // Before the camera has seen anything, a move may lead into the tree.
                if self.route.is_empty() || step == RETHINK_STEPS {
                    self.think(senses.cutpoint);
                }
            }
            Phase::Entering { .. } if !self.has(Part::Rethinking) && self.route.is_empty() => {
                return Ok(Command::Finish("the plan ended off the branch".into()));
            }
            Phase::Entering { from, .. } if self.route.is_empty() => {
                self.missed.push(senses.base_from_tool());
                self.back_out(senses, from);
            }
            Phase::Entering { margin, from } if self.has(Part::Rethinking) => {
                self.look(senses)?;
                if (step - from).is_multiple_of(RETHINK_STEPS) {
                    self.think(senses.cutpoint);
                    if !self.still_serves(senses, margin) && !self.enter(senses, &scan, from) {
                        self.back_out(senses, from);
                    }
                }
            }
            Phase::Entering { .. } | Phase::Leaving => {}
        }
        let first_views = if self.has(Part::Scan) { FIRST_VIEWS } else { 1 };
        if self.route.is_empty()
            && !(self.views >= first_views && matches!(self.phase, Phase::Scanning) && self.enter(senses, &scan, step))
        {
            if self.views == VIEWS_M.len() {
                let reason =
                    if self.twig.is_some() { "no way in looks safe" } else { "no twig was seen at the cutpoint" };
                return Ok(Command::GiveUp(reason.into()));
            }
            self.scan(senses, &scan);
        }
        Ok(Command::Joints(self.route.pop_front().unwrap_or(senses.joints())))
    }
}
