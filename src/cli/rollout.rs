//! `rollout`.

use std::path::PathBuf;

use anyhow::Result;
use billhook_cloud::Method;
use billhook_logyard::policy::PolicyFlags;
use billhook_logyard::rig::PileRecipe;
use billhook_logyard::rollout::{Actor, Episode, Rollout};
use billhook_logyard::train::Recorder;
use billhook_orchard::arm::Robot;
use billhook_orchard::policy::Policy;
use billhook_orchard::task::{EvaluationSet, Oracle};
use billhook_orchard::vision::Conditions;
use billhook_pipe::record::{Format, RecordWriter};
use billhook_pipe::{Outcome, Output, Shard, Threads, run_episodes, usage};

use super::pruning::PruningFlags;
use super::{RecordFlags, STATUSES, SiteFlag};

/// Run a policy on many simulated episodes
///
/// Every episode's chance comes from the seed and the episode's number, so two runs agree byte for byte on one kind
/// of processor, whatever the threads and shards.
#[derive(clap::Parser, Debug)]
#[command(name = "rollout", version, after_long_help = STATUSES)]
pub struct Args {
    #[command(subcommand)]
    job: Job,
}

#[derive(clap::Subcommand, Debug)]
enum Job {
    /// Clear log piles, and print a record for each cycle
    ///
    /// An episode ends on an empty rack, after 30 cycles, or when the policy has no target. Besides grasp-score's
    /// policies there is `expert`, which knows every log's pose, and `expert-edge`, which also
    /// takes a single layer of logs from its edge.
    Logs(Logs),
    /// Reach for cutpoints, and print a record for each
    ///
    /// A seed has 100 trees. 3000 episodes are the paper's whole set: 1000 branch directions, each at three places.
    Prune(Prune),
}

#[derive(clap::Args, Debug)]
struct Batch {
    /// How many episodes, numbered from 0
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    episodes: u64,
    /// Fixes all chance
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Run only every N-th episode, starting from I
    #[arg(long, value_name = "I/N", default_value = "0/1")]
    shard: Shard,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    records: RecordFlags,
}

#[derive(clap::Args, Debug)]
struct Logs {
    #[command(flatten)]
    policy: PolicyFlags,
    #[command(flatten)]
    pile: PileRecipe,
    #[command(flatten)]
    site: SiteFlag,
    /// How the camera's cloud is sampled
    #[arg(long, value_enum, default_value_t)]
    sample: Method,
    /// Keep each successful cycle as a demonstration: a cloud in DIR, and a record in DIR/demos.jsonl
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    #[command(flatten)]
    batch: Batch,
}

#[derive(clap::Args, Debug)]
struct Prune {
    #[command(flatten)]
    pruning: PruningFlags,
    /// How much noise there is
    #[arg(long, value_enum, default_value_t)]
    conditions: Conditions,
    /// How many trees the seed has
    #[arg(long, value_name = "N", default_value_t = EvaluationSet::TREES, value_parser = clap::value_parser!(u16).range(1..=5000))]
    trees: u16,
    /// Replay each plan of rrt-connect as twists, and keep those that succeed: its steps in DIR, and a record in DIR/demos.jsonl
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    #[command(flatten)]
    site: SiteFlag,
    #[command(flatten)]
    batch: Batch,
}

pub fn run(args: Args) -> Result<Outcome> {
    match args.job {
        Job::Logs(logs) => run_logs(logs),
        Job::Prune(prune) => run_prune(prune),
    }
}

fn run_logs(Logs { policy, pile, site, sample, record, batch }: Logs) -> Result<Outcome> {
    batch.threads.start()?;
    let (site, actor, mut cycles) = (site.or_testbed()?, Actor::load(&policy)?, batch.records.open()?);
    let recorder = record.as_deref().map(Recorder::new).transpose()?;
    let index = record.map(|folder| Output::open(Some(&folder.join(format!("demos{}.jsonl", batch.shard.suffix())))));
    let mut index = index.transpose()?.map(|out| RecordWriter::new(out, Format::Json));

    let rollout = Rollout { site: &site, actor: &actor, pile, sample, seed: batch.seed, recorder: recorder.as_ref() };
    let emit = |episode: Episode| {
        episode.cycles.iter().try_for_each(|cycle| cycles.write(cycle))?;
        index.iter_mut().try_for_each(|index| episode.demonstrations.iter().try_for_each(|one| index.write(one)))
    };
    run_episodes(batch.episodes, batch.shard, |episode| rollout.play(episode), emit)?;
    index.into_iter().chain([cycles]).try_for_each(|writer| writer.into_inner().finish())?;
    Ok(Outcome::Done)
}

fn run_prune(Prune { pruning, conditions, trees, record, site, batch }: Prune) -> Result<Outcome> {
    batch.threads.start()?;
    let (oracle, plan) = (Oracle::new(Robot::new(&site.arm()?, pruning.mount)?), pruning.architecture.load()?);
    let policy = Policy::load(&pruning.policy, if record.is_some() { Oracle::NAME } else { "default" }, &plan.name)?;
    if record.is_some() && policy.looks() {
        return Err(usage("--record keeps the plans of --policy rrt-connect alone"));
    }
    record.iter().try_for_each(std::fs::create_dir_all)?;
    let index =
        record.as_ref().map(|folder| Output::open(Some(&folder.join(format!("demos{}.jsonl", batch.shard.suffix())))));
    let mut index = index.transpose()?.map(|out| RecordWriter::new(out, Format::Json));
    let (mut out, set) = (pruning.open(batch.records.open()?)?, EvaluationSet::new(&plan, batch.seed, trees)?);
    let rollout = billhook_orchard::rollout::Rollout {
        oracle: &oracle,
        set: &set,
        policy: &policy,
        conditions,
        record: record.as_deref(),
    };
    run_episodes(
        batch.episodes,
        batch.shard,
        |episode| rollout.play(episode),
        |(reach, demonstration)| {
            index.iter_mut().zip(demonstration).try_for_each(|(index, one)| index.write(&one))?;
            out.write(reach)
        },
    )?;
    index.map(|index| index.into_inner().finish()).transpose()?;
    out.finish().map(|()| Outcome::Done)
}
