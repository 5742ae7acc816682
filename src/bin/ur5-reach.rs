use billhook::cli::ur5_reach::{Args, run};
use clap::Parser;

fn main() -> std::process::ExitCode {
    billhook_pipe::exit(run(Args::parse()))
}
