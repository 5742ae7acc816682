use billhook::cli::cloud_align::{Args, run};
use clap::Parser;

fn main() -> std::process::ExitCode {
    billhook_pipe::exit(run(Args::parse()))
}
