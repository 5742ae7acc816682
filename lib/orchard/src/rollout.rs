//! Episodes of the evaluation set, in memory.

use anyhow::Result;
use billhook_pipe::record::Reach;
use billhook_pipe::seed;

use crate::rig::{Attempt, SimulatedArm};
use crate::task::{EvaluationSet, Motion, Oracle, Problem};

pub struct Rollout<'a> {
    pub oracle: &'a Oracle,
    pub set: &'a EvaluationSet,
    pub seed: u64,
}

impl Rollout<'_> {
    pub fn play(&self, episode: u64) -> Result<(Reach, Option<Motion>)> {
        let Problem { tree, scene, cut, scene_from_base } = self.set.problem(self.oracle, episode)?;
        let attempt = Attempt { oracle: self.oracle, scene, scene_from_base, start: self.oracle.robot.home, cut };
        let mut arm = SimulatedArm::new(&attempt);
        let (reach, motion) = attempt.run(Some(&mut arm), &mut seed::stream(self.seed, "plan", &[episode]))?;
        Ok((Reach { seed: Some(self.seed), episode, tree: Some(tree), ..reach }, motion))
    }
}
