//! The way to a real crane: its own PLC, or a user's bridge. Each motion is in the journal before it begins.

use std::time::Duration;

use anyhow::{Context, Result};
use billhook_pipe::journal::{Event, MachineJournal};
use billhook_site::Yardwork;
use billhook_wire::plc::{self, MOST_POINTS, PERIOD_S, Units};
use billhook_wire::{Address, Bridge};

use super::real::Note;
use crate::crane::{Joints, Machine, Phase, Trajectory};

/// How far each joint may be from its path, and from its goal. The second are the paper's authors'.
const ROOM: [[f64; 5]; 2] = [[0.1, 0.1, 0.1, 0.06, 0.2], [0.05, 0.05, 0.05, 0.03, 0.08]];
/// The authors' too: with half this time, the tongs dropped logs.
const TONGS: (u16, Duration) = (120, Duration::from_secs(8));

pub(super) enum Link {
    Plc(plc::Client),
    Bridge(Bridge<5>),
}

impl Link {
    pub fn connect(address: &Address, yard: &Yardwork) -> Result<Self> {
        match address {
            Address::Network(address) => {
                let plc = yard.plc.as_ref().context("the site has a missing field: a udp:// rig needs yard.plc")?;
                plc::Client::connect(*address, plc.status_port, Units { offsets: plc.offsets }, plc.joystick_rest)
                    .map(Self::Plc)
            }
            Address::Bridge(command) => Bridge::start(command).map(Self::Bridge),
            Address::Simulated(_) => unreachable!("a scene file is no link"),
        }
    }

    pub fn joints(&self) -> Joints {
        match self {
            Self::Plc(client) => client.joints(),
            Self::Bridge(bridge) => bridge.joints,
        }
        .into()
    }

    pub fn check_ready(&mut self) -> Result<()> {
        match self {
            Self::Plc(client) => client.check_ready(),
            Self::Bridge(bridge) => bridge.check_ready(),
        }
    }

    pub fn stop(&mut self) -> Result<()> {
        match self {
            Self::Plc(client) => client.stop(),
            Self::Bridge(bridge) => bridge.stop(),
        }
    }
}

/// A crane that this process holds.
pub(super) struct Held {
    pub link: Link,
    pub journal: MachineJournal<Note>,
}

impl Machine for Held {
    fn follow(&mut self, phase: Phase, trajectory: &Trajectory) -> Result<()> {
        // The PLC has no heartbeat, so each part ends at rest, and is safe to finish alone.
        for part in trajectory.clone().split(MOST_POINTS as f64 * PERIOD_S - 1.0) {
            let rows = part.rows(PERIOD_S);
            self.journal.add(Event::Motion { phase: phase.to_string(), to: part.end().to_array().into() })?;
            match &mut self.link {
                Link::Plc(client) => client.follow(&rows, ROOM),
                Link::Bridge(bridge) => bridge.follow(&rows, PERIOD_S, ROOM),
            }?;
        }
        Ok(())
    }

    fn tongs(&mut self, close: bool) -> Result<()> {
        self.journal.add(Event::Motion {
            phase: if close { Phase::Close } else { Phase::Release }.to_string(),
            to: Vec::new(),
        })?;
        match &mut self.link {
            Link::Plc(client) => client.tongs(close, TONGS.0, TONGS.1),
            Link::Bridge(bridge) => bridge.tongs(close),
        }
    }
}
