use billhook::cli::relabel_depth::{Args, run};
use clap::Parser;

fn main() -> std::process::ExitCode {
    billhook_pipe::exit(run(Args::parse()))
}
