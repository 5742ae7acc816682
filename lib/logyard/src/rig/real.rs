//! A real crane's trial, which lives in its journal between the steps of a pipeline.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use billhook_cloud::Cloud;
use billhook_pipe::journal::{Event, MachineJournal, now};
use billhook_pipe::record::{Choice, Cycle, Grasp, Target};
use billhook_pipe::{check_interrupts, fault, note, output_of, usage};
use billhook_site::{Hardware, Site, SiteFile, Yardwork};
use billhook_wire::Address;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::link::{Held, Link};
use super::survey::{Outline, capture, fill_z};
use super::{Done, NewTrial, Rig, Trial, Turn};
use crate::crane::{Envelope, Load, Phase, Plan};

const RECOVER: &str = "crane-exec recover";
/// Someone may have touched the pile since an older gaze.
const GAZE_LIFE_S: f64 = 600.0;
const COUNT_PATIENCE: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Note {
    Trial {
        seed: u64,
        episode: u64,
        inventory: Option<u64>,
    },
    /// The crane has come to the viewing pose.
    Arrived,
    Gaze(Outline),
    /// A bin's fill, before a load went into it.
    Fill {
        bin: usize,
        z: f64,
    },
    /// With the pile as it was left.
    Cycle {
        record: Box<Cycle>,
        pile: Option<Outline>,
    },
    Ended(String),
}

pub(super) struct RealCrane {
    address: Address,
    site: Site,
    yard: Yardwork,
    hardware: Hardware,
    new: NewTrial,
}

/// What the journal says of the latest trial.
#[derive(Default)]
struct Progress {
    trial: Trial,
    pile: Option<Outline>,
    gazed_at: f64,
    full_bins: Vec<usize>,
    ended: Option<String>,
}

impl RealCrane {
    pub fn new(address: Address, file: &SiteFile, new: NewTrial, execute: bool) -> Result<Self> {
        let (hardware, site) = (file.hardware("crane", address.is_loopback(), execute)?, file.log_yard()?);
        let yard = file
            .yard
            .clone()
            .context("the site has a missing field: a real crane needs yard; see docs/commissioning.md")?;
        if new.pile.profile.is_some() || new.pile.conditions.is_some() {
            return Err(usage("a real rack has no --profile or --conditions"));
        }
        Ok(Self { address, site, yard, hardware, new })
    }

    /// Takes the machine, unless it was left in disorder or is not ready.
    fn take(&self) -> Result<Held> {
        let journal = MachineJournal::open(&self.hardware.journal)?;
        journal.check_finished(RECOVER)?;
        self.connect(journal)
    }

    fn connect(&self, journal: MachineJournal<Note>) -> Result<Held> {
        let mut link = Link::connect(&self.address, &self.yard)?;
        link.check_ready().map_err(|error| fault(format_args!("{error:#}")))?;
        Ok(Held { link, journal })
    }

    fn progress(&self, journal: &MachineJournal<Note>) -> Option<Progress> {
        let mut latest: Option<Progress> = None;
        for entry in &journal.entries {
            match (&entry.event, &mut latest) {
                (&Event::Note { note: Note::Trial { seed, episode, inventory }, .. }, _) => {
                    latest =
                        Some(Progress { trial: Trial::new(seed, episode, None, inventory), ..Progress::default() });
                }
                (Event::Note { note: Note::Gaze(pile), .. }, Some(progress)) => {
                    progress.trial.open_gaze();
                    (progress.pile, progress.gazed_at) = (Some(pile.clone()), entry.time);
                }
                (&Event::Note { note: Note::Fill { bin, z }, .. }, Some(progress)) => {
                    progress
                        .full_bins
                        .extend(self.yard.trailer.bins.get(bin).filter(|own| z >= own.max.z).map(|_| bin));
                }
                (Event::Note { note: Note::Cycle { record, pile }, .. }, Some(progress)) => {
                    progress.trial.add(Cycle::clone(record));
                    progress.pile = pile.clone();
                }
                (Event::Note { note: Note::Ended(why), .. }, Some(progress)) => progress.ended = Some(why.clone()),
                (Event::Motion { .. }, Some(progress)) => progress.trial.close_gaze(),
                _ => {}
            }
        }
        latest
    }

    fn ending(&self, progress: &Progress) -> Option<String> {
        progress.ended.clone().or(progress
            .trial
            .ending()
            .or(self.next_bin(progress).is_none().then_some("the trailer is full"))
            .map(Into::into))
    }

    fn next_bin(&self, progress: &Progress) -> Option<usize> {
        let bins = self.yard.trailer.bins.len();
        (0..bins)
            .map(|turn| (progress.trial.cycles().len() + turn) % bins)
            .find(|bin| !progress.full_bins.contains(bin))
    }

    /// The trial in progress. There is a new one if there was none, if `--episode` names another, or with `renews`, if it is over.
    fn current(&self, journal: &mut MachineJournal<Note>, renews: bool) -> Result<Progress> {
        let (NewTrial { seed, episode, free_episode, pile }, latest) = (self.new, self.progress(journal));
        let unused = journal
            .notes()
            .filter_map(|(_, note)| if let Note::Trial { episode, .. } = note { episode.checked_add(1) } else { None })
            .max()
            .unwrap_or(0);
        let goes_on = |latest: &Progress| {
            episode.map_or(!renews || self.ending(latest).is_none(), |given| given == latest.trial.episode)
        };
        if let Some(latest) = latest.filter(goes_on) {
            return Ok(latest);
        }
        let (seed, episode, inventory) =
            (seed.unwrap_or(0), episode.unwrap_or(unused.max(free_episode)), pile.logs.map(u64::from));
        ensure!(episode >= unused, "episode {episode} has been run already; the next is {unused}");
        if self.yard.count.is_some() && inventory.is_none() {
            return Err(usage(
                "the site has a yard.count, so a new trial needs the rack's own count too; give --logs N",
            ));
        } else if self.hardware.execute {
            journal.add(Event::Note { at_rest: true, note: Note::Trial { seed, episode, inventory } })?;
        }
        Ok(Progress { trial: Trial::new(seed, episode, None, inventory), ..Progress::default() })
    }

    /// Checks every plan, and describes them if nothing may be executed.
    fn check(&self, plans: &[&Plan], grasp: Option<&Grasp>) -> Result<Option<Value>> {
        plans.iter().try_for_each(|plan| Envelope { site: &self.site, yard: &self.yard }.check(plan))?;
        let steps = || plans.iter().flat_map(|plan| &plan.steps);
        let [x, y, z] = [0, 1, 2].map(|axis| grasp.map(|grasp| grasp.position[axis]));
        Ok((!self.hardware.execute).then(|| {
            json!({
                "status": "plan", "x": x, "y": y, "z": z, "yaw": grasp.map(|grasp| grasp.yaw),
                "phases": Vec::from_iter(steps().map(|step| step.0.to_string())).join(" "),
                "seconds": steps().filter_map(|step| Some(step.1.as_ref()?.duration_s())).sum::<f64>().round(),
            })
        }))
    }

    /// A picture that can't be had is no reason to leave a load hanging.
    fn try_capture(&self) -> Result<Option<Cloud>> {
        let cloud = capture(&self.site, &self.yard);
        check_interrupts()?;
        Ok(cloud.map_err(|error| note(format_args!("{error:#}"))).ok())
    }

    /// Everything after the checks, up to the viewing pose.
    fn haul(&self, held: &mut Held, [lifting, carrying, returning]: [&Plan; 3], index: usize) -> Result<()> {
        let (trailer, bin) = (&self.yard.trailer, &self.yard.trailer.bins[index]);
        lifting.run(held).and_then(|()| carrying.run(held))?;
        let seen = self
            .try_capture()?
            .map(|cloud| fill_z(&self.site, &cloud, held.link.joints().slew, bin))
            .transpose()?
            .flatten();
        seen.into_iter()
            .try_for_each(|z| held.journal.add(Event::Note { at_rest: false, note: Note::Fill { bin: index, z } }))?;
        let releasing = Plan::release(&self.site, carrying.end, trailer, bin, seen.unwrap_or(bin.max.z))?;
        self.check(&[&releasing], None)?;
        releasing.run(held).and_then(|()| returning.run(held))
    }

    fn count(&self) -> Option<u64> {
        let printed = output_of(self.yard.count.as_ref()?, COUNT_PATIENCE)
            .map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned());
        let count = printed.and_then(|text| text.parse::<u16>().with_context(|| format!("{text:?} is not a count")));
        count.map(u64::from).map_err(|error| note(format_args!("yard.count: {error:#}; deposited is null"))).ok()
    }
}

impl Held {
    fn guard(&mut self, result: Result<()>) -> Result<()> {
        result.map_err(|error| self.journal.failed(error, || self.link.stop(), RECOVER))
    }

    fn rest(&mut self, note: Note) -> Result<()> {
        self.journal.add(Event::Note { at_rest: true, note })
    }
}

impl Rig for RealCrane {
    fn gaze(&mut self) -> Result<Done<Cloud>> {
        let mut held = self.take()?;
        let (mut trial, from) = (self.current(&mut held.journal, true)?.trial, held.link.joints());
        let plan = Plan::gaze(&self.site, from);
        if let Some(described) = self.check(&[&plan], None)? {
            return Ok(Done::Planned(described));
        }
        // The sensors' own step is 0.002.
        if from.to_array().iter().zip(plan.end.to_array()).any(|(own, gaze)| (own - gaze).abs() > 0.004) {
            let moved = plan.run(&mut held);
            held.guard(moved).and_then(|()| held.rest(Note::Arrived))?;
        }
        let mut cloud = capture(&self.site, &self.yard)?;
        held.rest(Note::Gaze(Outline::of(&self.site, &cloud)?))?;
        cloud.meta.id = Some(trial.open_gaze());
        Ok(Done::Really(cloud))
    }

    fn grasp(&mut self, target: &Target) -> Result<Done<Turn>> {
        let (mut held, site, trailer) = (self.take()?, &self.site, &self.yard.trailer);
        let mut progress = self.current(&mut held.journal, false)?;
        let (None, Some(index)) = (self.ending(&progress), self.next_bin(&progress)) else {
            let ending =
                self.ending(&progress).map(|why| format!("the trial is over ({why}); gaze to start a new one"));
            return Ok(Done::Really(Turn { cycle: None, ending }));
        };
        let Some(grasp) = progress.trial.accept(site, target)? else {
            let Choice::None { reason } = &target.choice else { unreachable!("a grasp is accepted or refused") };
            if self.hardware.execute {
                held.rest(Note::Ended(reason.clone()))?;
            }
            return Ok(Done::Really(Turn { cycle: None, ending: Some(format!("no target: {reason}")) }));
        };
        let age_s = now() - progress.gazed_at;
        ensure!(
            target.id.is_none() || age_s.abs() < GAZE_LIFE_S,
            "the target is stale: its gaze was {age_s:.0} s ago; gaze again"
        );

        let (bin, lifting) = (&trailer.bins[index], Plan::grasp(site, held.link.joints(), &grasp)?);
        let carrying = Plan::carry(site, lifting.end, trailer, bin)?;
        let (deepest, returning) =
            (Plan::release(site, carrying.end, trailer, bin, bin.min.z)?, Plan::gaze(site, carrying.end));
        if let Some(described) = self.check(&[&lifting, &carrying, &deepest, &returning], Some(&grasp))? {
            return Ok(Done::Planned(described));
        }
        let hauled = self.haul(&mut held, [&lifting, &carrying, &returning], index);
        held.guard(hauled)?;

        // The cycle has happened, so whatever fails now, it gets its record.
        let pile = self.try_capture().ok().flatten().and_then(|cloud| Outline::of(site, &cloud).ok());
        let judged = pile
            .as_ref()
            .zip(progress.pile.as_ref())
            .and_then(|(now, before)| now.is_as_high_as(before, site, grasp.position.into()));
        let deposited = self.count().filter(|_| progress.trial.inventory.is_some());
        let cycle = progress.trial.cycle(
            target,
            &grasp,
            Load { deposited, empty: deposited.map(|logs| logs == 0).or(judged), ..Load::default() },
        );
        held.rest(Note::Cycle { record: cycle.clone().into(), pile })?;
        check_interrupts()?;
        progress = self.progress(&held.journal).unwrap_or(progress);
        Ok(Done::Really(Turn { cycle: Some(cycle), ending: self.ending(&progress) }))
    }

    fn recover(&mut self) -> Result<Option<Value>> {
        let mut held = self.connect(MachineJournal::open(&self.hardware.journal)?)?;
        let Some(left) = held.journal.unfinished() else { return Ok(None) };
        let loaded =
            [Phase::Close, Phase::Lift, Phase::Carry, Phase::Lower, Phase::Release].map(|phase| phase.to_string());
        let mut record =
            json!({"phase": left.phase, "reason": left.reason, "may_hold_logs": loaded.contains(&left.phase)});
        for ((name, _), value) in self.site.crane.joints().into_iter().zip(held.link.joints().to_array()) {
            record[name] = value.into();
        }
        if loaded.contains(&left.phase) {
            note("logs may be hanging: put them down and open the tongs by hand, before the next command");
        }
        held.journal.add(Event::Recovered).map(|()| Some(record))
    }
}
