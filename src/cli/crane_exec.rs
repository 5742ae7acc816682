//! `crane-exec`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use billhook_cloud::{Method, ply};
use billhook_logyard::policy::{Policy, PolicyFlags};
use billhook_logyard::rig::{self, Journal, NewTrial, PileRecipe, Rig, Turn};
use billhook_pipe::record::{RecordReader, RecordWriter, Target};
use billhook_pipe::{Outcome, Output, note, usage};

use super::{RecordFlags, STATUSES, SiteFlag};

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
    /// The machine: sim:FILE is a simulated one, whose scene is made in FILE on first use
    #[arg(long, value_name = "RIG", global = true)]
    rig: Option<String>,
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
        #[command(flatten)]
        pile: PileRecipe,
    },
}

pub fn run(args: Args) -> Result<Outcome> {
    let name = args.rig.as_deref().ok_or_else(|| usage("name the machine with --rig, such as --rig sim:pile.json"))?;
    let (site, journal) = (args.site.or_testbed()?, args.journal.as_deref().map(Journal::open).transpose()?);
    let (Action::Gaze { pile } | Action::Grasp { pile, .. } | Action::Trial { pile, .. }) = args.action;
    let free_episode = journal.as_ref().map_or(0, Journal::next_episode);
    let mut rig = rig::open(name, &site, NewTrial { seed: args.seed, episode: args.episode, free_episode, pile })?;

    match &args.action {
        Action::Gaze { .. } => {
            let mut out = args.records.output.open_binary("pipe it into cloud-crop, or give -o FILE")?;
            ply::write(&rig.gaze()?, ply::Encoding::Binary, &mut out)?;
            out.finish().map(|()| Outcome::Done)
        }
        Action::Grasp { files, .. } => {
            let mut work = Work { rig, journal, cycles: args.records.open()?, ran_any: false };
            let mut goes_on = false;
            for record in RecordReader::each(files, Target::COLUMNS) {
                let record = record?;
                goes_on = work.grasp(&Target::from_record(&record)?).with_context(|| record.place())?;
                if !goes_on {
                    break;
                }
            }
            work.finish().map(|_| Outcome::done_if(goes_on))
        }
        Action::Trial { policy, .. } => {
            let policy = Policy::load(policy)?;
            let (mut work, mut chooser) =
                (Work { rig, journal, cycles: args.records.open()?, ran_any: false }, policy.start());
            loop {
                let target = chooser.look(&site, &work.rig.gaze()?, Method::default())?;
                if !work.grasp(&target)? {
                    return work.finish();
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
    /// Returns whether the trial goes on.
    fn grasp(&mut self, target: &Target) -> Result<bool> {
        let Turn { cycle, ending } = self.rig.grasp(target)?;
        match (&cycle, &ending) {
            (Some(cycle), _) => {
                self.ran_any = true;
                self.journal.iter_mut().try_for_each(|journal| journal.add(cycle))?;
                self.cycles.write(cycle)?;
            }
            (None, Some(ending)) if !self.ran_any => note(ending),
            (None, _) => {}
        }
        Ok(ending.is_none())
    }

    /// Without a cycle there is nothing to write, and an earlier trial's file stays as it is.
    fn finish(self) -> Result<Outcome> {
        if self.ran_any {
            self.cycles.into_inner().finish()?;
        }
        Ok(Outcome::done_if(self.ran_any))
    }
}
