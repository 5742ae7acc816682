//! `crane-exec`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use billhook_cloud::{Method, ply};
use billhook_logyard::policy::{Policy, PolicyFlags};
use billhook_logyard::rig::{self, Done, Journal, NewTrial, PileRecipe, Rig, Turn};
use billhook_logyard::train::Album;
use billhook_pipe::record::{Cycle, RecordReader, RecordWriter, Target};
use billhook_pipe::{Outcome, Output, note, usage};

use super::{RecordFlags, STATUSES, SiteFlag, show_plan, show_recovery};

/// Look at a rack of logs, and grasp from it
///
/// The main loop is: while crane-exec gaze --rig $RIG | cloud-crop | grasp-score | crane-exec grasp --rig $RIG; do :; done
///
/// A trial ends on a target of `none`, an empty rack, three empty cycles in a row, or 30 cycles. A target that is
/// stale, outside the box or out of reach is refused before anything moves.
#[derive(clap::Parser, Debug)]
#[command(name = "crane-exec", version, after_long_help = STATUSES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The machine: sim:FILE (simulated, with its scene made in FILE on first use), udp://HOST[:PORT] or exec:COMMAND
    #[arg(long, value_name = "RIG", global = true)]
    rig: Option<String>,
    /// Let a real crane move; without it, everything is checked and one plan is printed
    #[arg(long, global = true)]
    execute: bool,
    #[command(flatten)]
    site: SiteFlag,
    /// Fixes a new scene's pile and camera noise [default: 0]
    #[arg(long, value_name = "N", global = true)]
    seed: Option<u64>,
    /// A new trial's number [default: the next in the journal, else 0]
    #[arg(long, value_name = "N", global = true)]
    episode: Option<u64>,
    /// Also append each cycle to FILE, as JSON Lines
    #[arg(long, value_name = "FILE", global = true)]
    journal: Option<PathBuf>,
    #[command(flatten)]
    records: RecordFlags,
}

#[derive(clap::Subcommand, Debug)]
enum Action {
    /// Go to the viewing pose, and print the camera's cloud
    Gaze {
        #[command(flatten)]
        pile: PileRecipe,
    },
    /// Run a whole cycle for each target, and print its record
    ///
    /// A target's id must be that of the latest gaze, and serves once. A target without an id is the operator's own.
    /// The status is 3 once the trial is over, which ends a shell loop.
    Grasp {
        /// Targets, as JSON Lines or CSV [default: standard input]
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        pile: PileRecipe,
    },
    /// Run the whole loop in one process
    ///
    /// The status is 0 if the trial ran to its end, and 3 if no cycle ran.
    Trial {
        #[command(flatten)]
        policy: PolicyFlags,
        /// Keep each cycle's cloud in DIR, and its record in DIR/demos.jsonl, to tune a policy on
        #[arg(long, value_name = "DIR")]
        record: Option<PathBuf>,
        #[command(flatten)]
        pile: PileRecipe,
    },
    /// After a real crane's fault: say how it stands, and allow motion again. It moves nothing
    Recover,
}

pub fn run(args: Args) -> Result<Outcome> {
    let name = args.rig.as_deref().ok_or_else(|| usage("name the machine with --rig, such as --rig sim:pile.json"))?;
    let (file, journal) = (args.site.file_or_testbed()?, args.journal.as_deref().map(Journal::open).transpose()?);
    let pile = match args.action {
        Action::Gaze { pile } | Action::Grasp { pile, .. } | Action::Trial { pile, .. } => pile,
        Action::Recover => PileRecipe::default(),
    };
    let (free_episode, format) = (journal.as_ref().map_or(0, Journal::next_episode), args.records.format);
    let mut rig =
        rig::open(name, &file, NewTrial { seed: args.seed, episode: args.episode, free_episode, pile }, args.execute)?;
    match &args.action {
        Action::Recover => show_recovery(rig.recover()?, format),
        Action::Gaze { .. } => {
            // A terminal is refused before any motion. It may be shown a plan.
            let open = || args.records.output.open_binary("pipe it into cloud-crop, or give -o FILE");
            let out = args.execute.then(open).transpose()?;
            match rig.gaze()? {
                Done::Planned(plan) => show_plan(&plan, format),
                Done::Really(cloud) => {
                    let mut out = out.map_or_else(open, Ok)?;
                    ply::write(&cloud, ply::Encoding::Binary, &mut out)?;
                    out.finish().map(|()| Outcome::Done)
                }
            }
        }
        Action::Grasp { files, .. } => {
            let mut work = Work { rig, journal, cycles: args.records.open()?, ran_any: false };
            let mut goes_on = false;
            for record in RecordReader::each(files, Target::COLUMNS) {
                let record = record?;
                match work.grasp(&Target::from_record(&record)?, |_| Ok(())).with_context(|| record.place())? {
                    Done::Planned(plan) => return show_plan(&plan, format),
                    Done::Really(true) => goes_on = true,
                    Done::Really(false) => return work.finish().map(|_| Outcome::Nothing),
                }
            }
            work.finish().map(|_| Outcome::done_if(goes_on))
        }
        Action::Trial { policy, record, .. } => {
            let mut album = record.as_deref().map(Album::open).transpose()?;
            let (policy, site) = (Policy::load(policy)?, file.log_yard()?);
            let (mut work, mut chooser) =
                (Work { rig, journal, cycles: args.records.open()?, ran_any: false }, policy.start());
            loop {
                let (target, cloud) = match work.rig.gaze()? {
                    Done::Really(frame) => chooser.look(&site, &frame, Method::default())?,
                    Done::Planned(plan) => return show_plan(&plan, format),
                };
                let learn = |cycle: &Cycle| {
                    chooser.remember(cycle);
                    album.iter_mut().try_for_each(|album| album.add(&cloud, cycle))
                };
                match work.grasp(&target, learn)? {
                    Done::Planned(plan) => return show_plan(&plan, format),
                    Done::Really(false) => return work.finish(),
                    Done::Really(true) => {}
                }
            }
        }
    }
}

/// A rig, and the places where its cycles are recorded.
struct Work {
    rig: Box<dyn Rig>,
    journal: Option<Journal>,
    cycles: RecordWriter<Output>,
    ran_any: bool,
}

impl Work {
    /// Returns whether the trial goes on. `learn` gets the cycle once it is recorded.
    fn grasp(&mut self, target: &Target, learn: impl FnOnce(&Cycle) -> Result<()>) -> Result<Done<bool>> {
        let Turn { cycle, ending } = match self.rig.grasp(target)? {
            Done::Really(turn) => turn,
            Done::Planned(plan) => return Ok(Done::Planned(plan)),
        };
        match (&cycle, &ending) {
            (Some(cycle), _) => {
                self.ran_any = true;
                self.journal.iter_mut().try_for_each(|journal| journal.add(cycle))?;
                self.cycles.write(cycle)?;
                learn(cycle)?;
            }
            (None, Some(ending)) if !self.ran_any => note(ending),
            (None, _) => {}
        }
        Ok(Done::Really(ending.is_none()))
    }

    /// Without a cycle there is nothing to write, and an earlier trial's file stays as it is.
    fn finish(self) -> Result<Outcome> {
        if self.ran_any {
            self.cycles.into_inner().finish()?;
        }
        Ok(Outcome::done_if(self.ran_any))
    }
}
