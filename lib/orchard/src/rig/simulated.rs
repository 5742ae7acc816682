//! The simulated arm. It follows exactly, and stops at the first step in which it would touch anything.

use anyhow::Result;

use super::{Attempt, Machine};
use crate::arm::Joints;
use crate::plan::Checker;

pub struct SimulatedArm<'a> {
    checker: Checker<'a>,
    joints: Joints,
}

impl<'a> SimulatedArm<'a> {
    pub fn new(attempt: &Attempt<'a>) -> Self {
        let checker = attempt.oracle.checker(&attempt.scene.obstacles, attempt.scene_from_base);
        Self { checker: checker.without_clearance(), joints: attempt.start }
    }
}

impl Machine for SimulatedArm<'_> {
    fn joints(&self) -> Joints {
        self.joints
    }

    fn follow(&mut self, waypoints: &[Joints]) -> Result<Option<String>> {
        for (step, &next) in waypoints.iter().enumerate() {
            let [from, to] = [self.joints, next].map(|joints| joints.map(|angle| angle as f32));
            if !self.checker.proves_clear(&from, &to) {
                return Ok(Some(format!("the arm touched something in step {step}")));
            }
            self.joints = next;
        }
        Ok(None)
    }
}
