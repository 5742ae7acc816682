//! One trial's bookkeeping, the same on any machine: which gaze is open, what each cycle did, and when it is over.

use anyhow::{Result, bail};
use billhook_cloud::Cloud;
use billhook_pipe::record::{Cycle, Grasp};
use billhook_site::Site;
use serde::{Deserialize, Serialize};

use crate::crane::{self, Machine, Plan};

/// The paper's horizon.
pub const CYCLE_LIMIT: usize = 30;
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

/// A grasp, and where it comes from.
#[derive(Clone, Copy, Debug)]
pub struct Order<'a> {
    pub grasp: Grasp,
    /// The gaze that it answers, or `None` for an operator's own.
    pub id: Option<&'a str>,
    pub policy: &'a str,
}

impl Trial {
    pub fn new(seed: u64, episode: u64, profile: Option<String>, inventory: u64) -> Self {
        Self { seed, episode, profile, inventory, ..Self::default() }
    }

    pub fn cycles(&self) -> &[Cycle] {
        &self.cycles
    }

    /// Whether the rack is empty or the horizon reached, which is when a simulated episode ends.
    pub fn is_complete(&self) -> bool {
        self.cycles.len() >= CYCLE_LIMIT || self.cycles.last().is_some_and(|cycle| cycle.remaining == Some(0))
    }

    /// Whether it is complete or has stalled, which is when a crane's trial ends.
    pub fn is_over(&self) -> bool {
        let empty_in_a_row = self.cycles.iter().rev().take_while(|cycle| cycle.deposited == Some(0)).count();
        self.is_complete() || empty_in_a_row >= EMPTY_CYCLE_LIMIT
    }

    pub fn gaze(&mut self, site: &Site, machine: &mut impl Machine) -> Result<Cloud> {
        let mut cloud = crane::gaze(&site.crane, machine)?;
        self.gazes = self.gazes.wrapping_add(1);
        self.open_gaze = Some(format!("s{}e{}g{}", self.seed, self.episode, self.gazes));
        cloud.meta.id = self.open_gaze.clone();
        Ok(cloud)
    }

    /// Runs one cycle. An order that is refused moves nothing and changes nothing.
    pub fn grasp(&mut self, site: &Site, machine: &mut impl Machine, order: Order) -> Result<Cycle> {
        if let Some(id) = order.id.filter(|id| Some(*id) != self.open_gaze.as_deref()) {
            match &self.open_gaze {
                Some(latest) => {
                    bail!("the target answers gaze {id:?}, but the latest is {latest:?}; score the latest cloud")
                }
                None => bail!("the target answers gaze {id:?}, which is used up or not this rig's; gaze again"),
            }
        }
        let plan = Plan::new(site, order.grasp)?;
        let Grasp { position: [x, y, z], yaw, .. } = plan.grasp;
        self.open_gaze = None;
        let load = plan.run(machine)?;
        let cycle = Cycle {
            policy: order.policy.to_owned(),
            run: None,
            seed: Some(self.seed),
            episode: self.episode,
            profile: self.profile.clone(),
            cycle: self.cycles.len() as u64 + 1,
            inventory: self.inventory,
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
        };
        self.cycles.push(cycle.clone());
        Ok(cycle)
    }
}
