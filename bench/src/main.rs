//! Runs library calls on one thread, and prints the results as JSON for the benchmark and the outside checks.

mod cycle;
mod flow;
mod network;
mod planner;
mod task;

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;

#[derive(Parser)]
enum Subject {
    Network,
    Task,
    /// The first grasp cycle on one pile.
    Cycle {
        episode: u64,
    },
    /// A pruning model's actions, for an episode's observations in a JSON array on standard input.
    Actions {
        model: PathBuf,
    },
    /// The estimator's errors, beside those of exact flow.
    FlowErrors,
    /// Flow on approaches in steps of 5 cm, whose frames and truth go into a folder for a peer.
    Flow {
        folder: PathBuf,
    },
    /// RRT-Connect for the sphere model in one file, on the problems in another.
    Planner {
        robot: PathBuf,
        problems: PathBuf,
        limit_s: f64,
    },
    /// All inverse solutions for the pose of each row of joints, from a JSON array on standard input.
    Inverse,
}

fn main() -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let figures = match Subject::parse() {
        Subject::Network => network::figures()?,
        Subject::Cycle { episode } => cycle::figures(episode)?,
        Subject::Task => task::figures()?,
        Subject::Actions { model } => task::actions(&model)?,
        Subject::FlowErrors => flow::errors()?,
        Subject::Flow { folder } => flow::figures(&folder)?,
        Subject::Planner { robot, problems, limit_s } => {
            planner::figures(&robot, &problems, std::time::Duration::try_from_secs_f64(limit_s)?)?
        }
        Subject::Inverse => planner::inverse()?,
    };
    println!("{figures}");
    Ok(())
}

fn timed_ms<T>(call: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = std::hint::black_box(call());
    (start.elapsed().as_secs_f64() * 1e3, result)
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
