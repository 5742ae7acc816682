//! One trial's bookkeeping, the same on any machine: which gaze is open, what each cycle did, and when it is over.

use anyhow::{Result, bail};
use billhook_pipe::record::{Choice, Cycle, Grasp, Target};
use billhook_site::Site;
use serde::{Deserialize, Serialize};

use crate::crane::{Load, Plan};
use crate::pile::Conditions;

/// The paper's horizon.
pub(crate) const CYCLE_LIMIT: usize = 30;
/// The paper's field protocol gives up after this many empty cycles in a row.
const EMPTY_CYCLE_LIMIT: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    pub seed: u64,
    pub episode: u64,
    pub profile: Option<String>,
    pub conditions: Option<Conditions>,
    pub inventory: Option<u64>,
    gazes: u64,
    /// The latest gaze's id, until a grasp changes what it saw.
    open_gaze: Option<String>,
    cycles: Vec<Cycle>,
}

impl Trial {
    pub fn new(seed: u64, episode: u64, profile: Option<String>, inventory: Option<u64>) -> Self {
        Self { seed, episode, profile, inventory, ..Self::default() }
    }

    pub fn cycles(&self) -> &[Cycle] {
        &self.cycles
    }

    /// Why an episode of a rollout is over, if it is. As in the paper, only one in the field ends when it stalls.
    pub fn episode_ending(&self) -> Option<&'static str> {
        if self.conditions == Some(Conditions::Field) { self.ending() } else { self.completion() }
    }

    fn completion(&self) -> Option<&'static str> {
        let emptied = self.cycles.last().is_some_and(|cycle| cycle.remaining == Some(0));
        emptied.then_some("the rack is empty").or((self.cycles.len() >= CYCLE_LIMIT).then_some("30 cycles have run"))
    }

    /// Why a crane's trial is over, if it is.
    pub fn ending(&self) -> Option<&'static str> {
        let empty_in_a_row = self.cycles.iter().rev().take_while(|cycle| cycle.is_empty() == Some(true)).count();
        self.completion().or((empty_in_a_row >= EMPTY_CYCLE_LIMIT).then_some("three cycles in a row were empty"))
    }

    /// The next cycle's record, before anything is known of its grasp.
    pub(crate) fn next_cycle(&self, policy: &str, run: Option<u64>) -> Cycle {
        Cycle {
            policy: policy.to_owned(),
            run,
            seed: Some(self.seed),
            episode: self.episode,
            profile: self.profile.clone(),
            conditions: self.conditions.map(Conditions::name),
            cycle: self.cycles.len() as u64 + 1,
            inventory: self.inventory,
            ..Cycle::default()
        }
    }

    /// The id of a new gaze.
    pub(super) fn open_gaze(&mut self) -> String {
        self.gazes = self.gazes.wrapping_add(1);
        self.open_gaze.insert(format!("s{}e{}g{}", self.seed, self.episode, self.gazes)).clone()
    }

    pub(super) fn close_gaze(&mut self) {
        self.open_gaze = None;
    }

    /// The grasp to make, or none for a target of `none`. A stale target, or one that the crane may not reach for, is refused.
    pub(super) fn accept(&self, site: &Site, target: &Target) -> Result<Option<Grasp>> {
        if let Some(id) = target.id.as_ref().filter(|id| Some(*id) != self.open_gaze.as_ref()) {
            match &self.open_gaze {
                Some(latest) => {
                    bail!("the target answers gaze {id:?}, but the latest is {latest:?}; score the latest cloud")
                }
                None => bail!("the target answers gaze {id:?}, which is used up or not this rig's; gaze again"),
            }
        }
        let Choice::Grasp(grasp) = target.choice else { return Ok(None) };
        Plan::allowed(site, grasp).map(Some)
    }

    /// The next cycle's record.
    pub(super) fn cycle(
        &self,
        target: &Target,
        &Grasp { position: [x, y, z], yaw, z_raw, .. }: &Grasp,
        load: Load,
    ) -> Cycle {
        let Load { held, deposited, empty, knocked_off, remaining, alignment, stability } = load;
        let ([x, y, z, yaw], point_gap) = ([x, y, z, yaw].map(Some), target.point_gap);
        let next = self.next_cycle(target.policy.as_deref().unwrap_or("operator"), target.run);
        Cycle {
            x,
            y,
            z,
            yaw,
            z_raw,
            held,
            deposited,
            empty,
            knocked_off,
            remaining,
            alignment,
            stability,
            point_gap,
            ..next
        }
    }

    pub(super) fn add(&mut self, cycle: Cycle) {
        self.close_gaze();
        self.cycles.push(cycle);
    }
}
