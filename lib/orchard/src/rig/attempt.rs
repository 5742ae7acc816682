//! One reach, the same on any arm: plan, go in, judge, and leave by the same way.

use std::time::Instant;

use anyhow::{Result, bail};
use billhook_pipe::record::{Ending, Reach};
use billhook_pipe::seed::Rng;
use glam::{DAffine3, DQuat};

use super::Machine;
use crate::arm::Joints;
use crate::plan::{Checker, Obstacles};
use crate::task::{Cut, Motion, Oracle, Scene};

pub struct Attempt<'a> {
    pub oracle: &'a Oracle,
    pub scene: &'a Scene,
    pub scene_from_base: DAffine3,
    pub start: Joints,
    pub cut: Cut,
}

impl Attempt<'_> {
    /// Without a machine, the plan itself is judged.
    pub fn run(&self, machine: Option<&mut dyn Machine>, rng: &mut Rng) -> Result<(Reach, Option<Motion>)> {
        let Self { oracle, scene, scene_from_base, start, cut } = self;
        let checker = oracle.checker(&scene.obstacles, *scene_from_base);
        check_start(&checker, start)?;
        let began = Instant::now();
        let planned =
            oracle.plan(&checker, *scene_from_base, start, cut, rng).map(|path| Motion::along(&oracle.robot, &path));
        let reach =
            Reach { plan_seconds: Some(began.elapsed().as_secs_f64()), ..placed(record(scene, cut), scene_from_base) };
        let motion = match planned {
            Ok(motion) => motion,
            Err(reason) => {
                return Ok((Reach { outcome: Some(Ending::Unreachable), reason: Some(reason), ..reach }, None));
            }
        };

        let (mut end, mut hit) = (*motion.end(), None);
        if let Some(machine) = machine {
            hit = machine.follow(&motion.joints)?;
            end = machine.joints();
            if hit.is_none() {
                hit = machine.follow(&motion.joints.iter().rev().copied().collect::<Vec<_>>())?;
            }
        }
        let errors = cut.errors(*scene_from_base * oracle.robot.base_from_tool(&end));
        let outcome = match hit {
            Some(_) => Ending::Collision,
            None if errors.is_success() => Ending::Success,
            None => Ending::Timeout,
        };
        let reach = Reach {
            success: outcome == Ending::Success,
            outcome: Some(outcome),
            reason: hit,
            reach_error: Some(errors.reach_m),
            pointing_error: Some(errors.pointing_rad),
            perpendicular_error: Some(errors.perpendicular_rad),
            steps: Some(motion.twists.len() as u64),
            ..reach
        };
        Ok((reach, Some(motion)))
    }

    /// The record of a cutpoint before which the robot can't stand. A start that is wrong anywhere is an error.
    pub(super) fn without_a_place(oracle: &Oracle, scene: &Scene, start: Joints, cut: Cut) -> Result<Reach> {
        check_start(&oracle.checker(&Obstacles::new([]), DAffine3::IDENTITY), &start)?;
        let reason = "no place for the base was found on the cutpoint's +y side; give one with --base";
        Ok(Reach { outcome: Some(Ending::Unreachable), reason: Some(reason.into()), ..record(scene, &cut) })
    }
}

fn check_start(checker: &Checker, start: &Joints) -> Result<()> {
    match checker.contact(&start.map(|angle| angle as f32)) {
        Some(contact) => bail!("the start is in collision: {contact}; check the base's place and the starting joints"),
        None => Ok(()),
    }
}

fn record(scene: &Scene, cut: &Cut) -> Reach {
    let ([x, y, z], [bx, by, bz]) = (cut.point.to_array().map(Some), cut.direction.to_array().map(Some));
    let architecture = scene.row.as_ref().map(|row| row.architecture.clone());
    Reach { policy: Oracle::NAME.into(), architecture, x, y, z, bx, by, bz, ..Reach::default() }
}

fn placed(reach: Reach, scene_from_base: &DAffine3) -> Reach {
    let [base_x, base_y, base_z] = scene_from_base.translation.to_array().map(Some);
    let [base_qx, base_qy, base_qz, base_qw] = DQuat::from_mat3(&scene_from_base.matrix3).to_array().map(Some);
    Reach { base_x, base_y, base_z, base_qx, base_qy, base_qz, base_qw, ..reach }
}
