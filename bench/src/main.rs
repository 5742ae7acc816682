//! Times library calls on one thread, and prints the figures as a JSON object for bench/run.py.

mod network;

use std::time::Instant;

use clap::Parser;

#[derive(Parser)]
enum Subject {
    Network,
}

fn main() -> anyhow::Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let figures = match Subject::parse() {
        Subject::Network => network::figures(),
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
