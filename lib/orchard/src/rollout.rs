//! Episodes of the evaluation set, in memory.

use std::path::Path;

use anyhow::Result;
use billhook_pipe::record::Reach;

use crate::evaluation::EvaluationSet;
use crate::policy::Policy;
use crate::rig::Reached;
use crate::task::Oracle;
use crate::train::{Demonstration, demonstrate};
use crate::vision::Conditions;

pub struct Rollout<'a> {
    pub oracle: &'a Oracle,
    pub set: &'a EvaluationSet,
    pub policy: &'a Policy,
    pub conditions: Conditions,
    /// Where the oracle's plans are kept as demonstrations. They are then replayed as twists.
    pub record: Option<&'a Path>,
}

impl Rollout<'_> {
    pub fn play(&self, episode: u64) -> Result<(Reached, Option<Demonstration>)> {
        let (tree, attempt) = self.set.problem(self.oracle, episode)?;
        let ((reach, motion), demonstration) = match self.record {
            Some(folder) => demonstrate(&attempt, &self.policy.flow, self.conditions, folder)?,
            None => (attempt.simulate(self.policy, self.conditions)?, None),
        };
        Ok(((Reach { tree: Some(tree), ..reach }, motion), demonstration))
    }
}
