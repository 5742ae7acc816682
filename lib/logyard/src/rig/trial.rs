//! One trial's bookkeeping, the same on any machine: which gaze is open, what each cycle did, and when it is over.

use anyhow::{Result, bail};
use billhook_cloud::Cloud;
use billhook_pipe::record::{Choice, Cycle, Grasp, Target};
use billhook_site::Site;
use serde::{Deserialize, Serialize};

use crate::crane::{self, Machine, Plan};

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
    pub inventory: u64,
    gazes: u64,
    /// The latest gaze's id, until a grasp changes what it saw.
    open_gaze: Option<String>,
    cycles: Vec<Cycle>,
}

impl Trial {
    pub fn new(seed: u64, episode: u64, profile: Option<String>, inventory: u64) -> Self {
        Self { seed, episode, profile, inventory, ..Self::default() }
    }

    pub fn cycles(&self) -> &[Cycle] {
        &self.cycles
    }

    /// Why a simulated episode is over, if it is.
    pub fn completion(&self) -> Option<&'static str> {
        let emptied = self.cycles.last().is_some_and(|cycle| cycle.remaining == Some(0));
        emptied.then_some("the rack is empty").or((self.cycles.len() >= CYCLE_LIMIT).then_some("30 cycles have run"))
    }

    /// Why a crane's trial is over, if it is. Unlike an episode, it also ends when it stalls.
    pub fn ending(&self) -> Option<&'static str> {
        let empty_in_a_row = self.cycles.iter().rev().take_while(|cycle| cycle.deposited == Some(0)).count();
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
            cycle: self.cycles.len() as u64 + 1,
            inventory: self.inventory,
            ..Cycle::default()
        }
    }

    pub fn gaze(&mut self, site: &Site, machine: &mut impl Machine) -> Result<Cloud> {
        let mut cloud = crane::gaze(&site.crane, machine)?;
        self.gazes = self.gazes.wrapping_add(1);
        self.open_gaze = Some(format!("s{}e{}g{}", self.seed, self.episode, self.gazes));
        cloud.meta.id = self.open_gaze.clone();
        Ok(cloud)
    }

    /// Runs one cycle, or none for a target of `none`. A target that is refused moves nothing and changes nothing.
    pub fn grasp(&mut self, site: &Site, machine: &mut impl Machine, target: &Target) -> Result<Option<Cycle>> {
        if let Some(id) = target.id.as_ref().filter(|id| Some(*id) != self.open_gaze.as_ref()) {
            match &self.open_gaze {
                Some(latest) => {
                    bail!("the target answers gaze {id:?}, but the latest is {latest:?}; score the latest cloud")
                }
                None => bail!("the target answers gaze {id:?}, which is used up or not this rig's; gaze again"),
            }
        }
        let Choice::Grasp(grasp) = target.choice else { return Ok(None) };
        let plan = Plan::new(site, grasp)?;
        let Grasp { position: [x, y, z], yaw, .. } = plan.grasp;
        self.open_gaze = None;
        let load = plan.run(machine)?;
        let cycle = Cycle {
            x: Some(x),
            y: Some(y),
            z: Some(z),
            yaw: Some(yaw),
            held: load.held,
            deposited: load.deposited,
            knocked_off: load.knocked_off,
            remaining: load.remaining,
            alignment: load.alignment,
            stability: load.stability,
            point_gap: target.point_gap,
            ..self.next_cycle(target.policy.as_deref().unwrap_or("operator"), target.run)
        };
        self.cycles.push(cycle.clone());
        Ok(Some(cycle))
    }
}
