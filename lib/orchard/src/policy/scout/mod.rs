//! `default`: look from a few places, map the limbs, fit the twig, and plan for the whole arm. It goes on looking as it
//! goes in, and backs out when the way closes.

mod approach;
mod limbs;
mod map;
mod tied;
mod tour;
mod trellis;

use std::collections::VecDeque;

use anyhow::Result;
use approach::{Approach, MARGINS};
use billhook_pipe::seed::Rng;
use glam::{DAffine3, DVec3};
use limbs::Limbs;
use map::Map;

use super::Pilot;
use super::lines::{TWIG_REACH_M, Twig};
use super::scan::Scan;
use crate::arm::Joints;
use crate::plan::narrowed;
use crate::task::{Command, Motion, Oracle, STEP_LIMIT, Senses};
use crate::vision::{Detail, parallax};

const FIRST_VIEWS: usize = 4;
const STEPS_PER_VIEW: usize = 6;
/// A window with less parallax at the cutpoint is too unsure of its depths.
const LEAST_PARALLAX_RAD: f64 = 0.06;
/// On the way in, it thinks again after so many steps.
const RETHINK_STEPS: usize = 4;
/// After so many steps, it is in a hurry.
const HURRY_STEPS: usize = 50;
/// After this, too few steps are left for a way in.
const LAST_SCAN_STEP: usize = 95;
/// What it asks before it goes in: at first, and in a hurry.
const LEAST_COVERAGE: [f64; 2] = [0.55, 0.4];
const LEAST_POINTS: [usize; 2] = [900, 400];
const RISKIEST: [f64; 2] = [0.6, 1.25];
/// Each fit of the limbs differs by about this much, which is no reason to turn back.
const REFIT_M: f64 = 0.003;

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
    halts: usize,
    route: VecDeque<Joints>,
}

impl<'a> Scout<'a> {
    pub fn new(oracle: &'a Oracle, without: &'a [Part], rng: Rng) -> Self {
        let (map, near, limbs, missed, route) = Default::default();
        Self {
            oracle,
            without,
            rng,
            map,
            near,
            limbs,
            twig: None,
            missed,
            phase: Phase::Scanning,
            views: 0,
            halts: 0,
            route,
        }
    }

    fn has(&self, part: Part) -> bool {
        !self.without.contains(&part)
    }

    fn look(&mut self, senses: &mut Senses) -> Result<()> {
        let (flow, cutpoint) = (senses.flow(Detail::Fine)?, senses.cutpoint);
        self.map.shots.extend(flow.shot);
        self.map.tool_from_camera = senses.base_from_tool().inverse() * flow.base_from_camera;
        let Some((motion, whole)) = flow.earlier_from_camera.zip(flow.whole) else { return Ok(()) };
        if self.has(Part::Map) {
            self.map.add(&whole, flow.base_from_camera, motion, cutpoint);
        }
        let seen = flow.base_from_camera.inverse().transform_point3(cutpoint);
        if let Some(window) = flow.window.filter(|_| parallax(motion, seen / seen.z) / seen.z > LEAST_PARALLAX_RAD) {
            let points = window.points().map(|point| flow.base_from_camera.transform_point3(point));
            self.near.extend(points.filter(|point| point.distance(cutpoint) < TWIG_REACH_M));
        }
        Ok(())
    }

    fn think(&mut self, cutpoint: DVec3, scan: &Scan) {
        self.twig = Twig::fit(&self.near, cutpoint, &mut self.rng);
        self.limbs = Limbs::find(&self.map, self.twig.as_ref(), cutpoint, scan.facing.z_axis, &mut self.rng);
    }

    fn follow(&mut self, phase: Phase, motion: Motion) {
        (self.phase, self.route) = (phase, motion.joints.into_iter().skip(1).collect());
    }

    /// Whether it found a way in that is worth the risk. The longer it has looked, the more it will risk.
    fn enter(&mut self, senses: &Senses, scan: &Scan, from: usize) -> bool {
        let (is_hurried, steps_left) =
            (senses.steps() > HURRY_STEPS || !self.has(Part::Scan), STEP_LIMIT - senses.steps());
        let (coverage, points) = (LEAST_COVERAGE[usize::from(is_hurried)], LEAST_POINTS[usize::from(is_hurried)]);
        let has_map = !self.has(Part::Map) || !self.has(Part::Scan) || self.map.points().len() >= points;
        let Some(twig) = self.twig.filter(|twig| twig.coverage >= coverage && has_map) else { return false };
        let (cut, inwards) = (&twig.cut(), scan.facing.z_axis);
        let approach =
            Approach { oracle: self.oracle, limbs: &self.limbs, cut, inwards, missed: &self.missed, steps_left };
        let riskiest = RISKIEST[usize::from(is_hurried || from < senses.steps())];
        let Some(route) = approach.plan(&senses.joints(), &mut self.rng).filter(|route| route.risk < riskiest) else {
            return false;
        };
        self.follow(Phase::Entering { margin: route.margin, from }, route.motion);
        true
    }

    /// Whether the rest of the route keeps a margin, by what is known now.
    fn keeps(&self, senses: &Senses, margin: f64) -> bool {
        let obstacles = self.limbs.obstacles(margin);
        let poses: Vec<_> = [senses.joints()].iter().chain(&self.route).map(narrowed).collect();
        poses
            .windows(2)
            .all(|edge| self.oracle.checker(&obstacles, DAffine3::IDENTITY).samples_clear(&edge[0], &edge[1]))
    }

    fn rethink(&mut self, senses: &Senses, scan: &Scan, margin: usize, from: usize) {
        self.think(senses.cutpoint, scan);
        let end = senses.robot.base_from_tool(self.route.back().unwrap_or(&senses.joints()));
        let is_aimed = self.twig.is_none_or(|twig| twig.cut().errors(end).is_success());
        let is_fine = is_aimed && self.keeps(senses, MARGINS[margin].0 / 2.0 - REFIT_M);
        if !(is_fine || self.enter(senses, scan, from) || self.keeps(senses, -REFIT_M)) {
            self.back_out(senses, from);
        }
    }

    /// Goes back the way that it came, to where the camera has a view again.
    fn back_out(&mut self, senses: &Senses, from: usize) {
        let is_out = |joints: &Joints| senses.robot.base_from_tool(joints).translation.distance(senses.cutpoint) > 0.15;
        let path = &senses.path()[from..];
        let corners: Vec<Joints> = path[path[..path.len().saturating_sub(2)].iter().rposition(is_out).unwrap_or(0)..]
            .iter()
            .rev()
            .copied()
            .collect();
        self.follow(Phase::Leaving, Motion::along(senses.robot, &corners));
    }
}

impl Pilot for Scout<'_> {
    fn command(&mut self, senses: &mut Senses) -> Result<Command> {
        if !self.has(Part::Calibration) {
            senses.sight.trust_mount();
        }
        let (scan, step) = (Scan::new(senses.robot, &senses.path()[0], senses.cutpoint), senses.steps());
        // Looking, thinking and planning take turns, so that no step is slow.
        match self.phase {
            Phase::Entering { .. } if !self.has(Part::Rethinking) && self.route.is_empty() => {
                return Ok(Command::Finish("the plan ended off the branch".into()));
            }
            Phase::Entering { from, .. } if self.route.is_empty() => {
                self.missed.push(senses.base_from_tool());
                self.back_out(senses, from);
            }
            Phase::Entering { from, .. } if self.has(Part::Rethinking) && (step - from).is_multiple_of(2) => {
                self.look(senses)?;
            }
            Phase::Entering { margin, from }
                if self.has(Part::Rethinking) && (step - from) % RETHINK_STEPS == RETHINK_STEPS - 1 =>
            {
                self.rethink(senses, &scan, margin, from)
            }
            Phase::Scanning | Phase::Leaving if self.route.len() == 1 => self.think(senses.cutpoint, &scan),
            Phase::Scanning if step < 2 || !self.route.is_empty() && step.is_multiple_of(2) => self.look(senses)?,
            _ => {}
        }
        self.halt_if_blocked(senses, &scan);
        let first_views = if self.has(Part::Scan) { FIRST_VIEWS } else { 1 };
        if self.route.is_empty()
            && !(self.views >= first_views && step >= STEPS_PER_VIEW * first_views && self.enter(senses, &scan, step))
        {
            if step > LAST_SCAN_STEP {
                let reason =
                    if self.twig.is_some() { "no way in looks safe" } else { "no twig was seen at the cutpoint" };
                return Ok(Command::GiveUp(reason.into()));
            }
            self.scan(senses, &scan);
        }
        Ok(Command::Joints(self.route.pop_front().unwrap_or(senses.joints())))
    }
}
