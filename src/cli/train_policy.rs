//! `train-policy`.

use std::path::PathBuf;

use anyhow::Result;
use billhook_logyard::train::{Cloning, Demonstration};
use billhook_pipe::record::{Format, RecordWriter};
use billhook_pipe::{Outcome, Output, Threads};

use super::STATUSES;

/// Train a policy, and write it as an ONNX model
///
/// The training curve goes to standard output, a record for each epoch. A run keeps its state in the folder
/// MODEL.checkpoint until it ends. After a kill, the same command goes on from there, and gives the same model.
#[derive(clap::Parser, Debug)]
#[command(name = "train-policy", version, after_long_help = STATUSES)]
pub struct Args {
    #[command(subcommand)]
    job: Job,
}

#[derive(clap::Subcommand, Debug)]
enum Job {
    /// Train the point-scoring network for log piles
    Logs(Logs),
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Method {
    /// Behaviour cloning
    Bc,
}

#[derive(clap::Args, Debug)]
struct Logs {
    /// Demonstration records, in the folder of their clouds, as from `rollout logs --record` [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to learn
    #[arg(long)]
    method: Method,
    /// The model to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    cloning: Cloning,
    #[command(flatten)]
    threads: Threads,
    /// The curve's format
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(Args { job: Job::Logs(args) }: Args) -> Result<Outcome> {
    args.threads.start()?;
    let mut curve = RecordWriter::new(Output::open(None)?, args.format);
    let demonstrations = Demonstration::read_all(&args.files)?;
    match args.method {
        Method::Bc => args.cloning.train(&demonstrations, &args.output, |epoch| curve.write(epoch))?,
    }
    Ok(Outcome::Done)
}
