use billhook::cli::cloud_view::{Args, run};
use clap::Parser;

fn main() -> std::process::ExitCode {
    billhook_pipe::exit(run(Args::parse()))
}
