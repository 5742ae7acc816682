//! `rig-sim`.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use billhook_logyard::rig::{PileRecipe, emulate, emulated_site};
use billhook_orchard::arm::Robot;
use billhook_orchard::rig::Orchard;
use billhook_orchard::task::{Scene, Source};
use billhook_orchard::tree::ArchitectureFlag;
use billhook_pipe::record::{Format, RecordWriter};
use billhook_pipe::{Outcome, Output};
use billhook_site::SiteFile;
use billhook_wire::emulation::{Emulation, ask, loopback};

use super::STATUSES;
use super::pruning::read_base;

/// Put the simulators behind the real machines' protocols, on loopback
///
/// Rehearse the exact command that you will run on the machine. It runs until it is ended, and also uses the ports 2
/// and 5 below the one that it listens on, as the real machines do.
#[derive(clap::Parser, Debug)]
#[command(name = "rig-sim", version, after_long_help = STATUSES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Args, Debug)]
struct Common {
    /// Print the site file to use with it, and exit
    #[arg(long)]
    print_site: bool,
    /// Fixes the pile or the tree, and the camera's noise
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Emulate the machine of this site file, and not the testbed's
    #[arg(long, value_name = "FILE", default_value = "testbed", hide_default_value = true)]
    like: PathBuf,
    #[command(flatten)]
    emulation: Emulation,
}

#[derive(clap::Subcommand, Debug)]
enum Action {
    /// The crane's PLC, for --rig udp://ADDRESS
    Crane {
        /// Where the PLC listens
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:30310", value_parser = loopback)]
        listen: SocketAddr,
        #[command(flatten)]
        pile: PileRecipe,
        #[command(flatten)]
        common: Common,
    },
    /// A UR5e's controller before a tree, for --rig ur://ADDRESS
    Ur5 {
        /// Where RTDE listens
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:30004", value_parser = loopback)]
        listen: SocketAddr,
        #[command(flatten)]
        architecture: ArchitectureFlag,
        /// A PLY mesh or cloud, or obstacle JSON [default: gen-tree's tree for --architecture and --seed]
        #[arg(long, value_name = "FILE")]
        scene: Option<PathBuf>,
        /// A file of 16 numbers, the row-major scene_from_base [default: before the tree's shoots]
        #[arg(long, value_name = "FILE")]
        base: Option<PathBuf>,
        /// Print N cutpoints that are before the arm, and exit
        #[arg(long, value_name = "N", conflicts_with_all = ["print_site", "scene"])]
        print_cutpoints: Option<usize>,
        /// Let the clock wait for the client, so that a busy computer can't trip the watchdog
        #[arg(long)]
        lockstep: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Ask a running emulator for something, and print its answer
    ///
    /// Both know `truth` (what really happened, as JSON), `fault KIND[@SECONDS]`, and `reset` (what an operator would do
    /// by hand). The crane also knows `cloud` and `count`, and the arm `frame` and `ranges`.
    Ask {
        /// Its --listen
        #[arg(value_parser = loopback)]
        address: SocketAddr,
        /// What to ask for
        #[arg(required = true)]
        request: Vec<String>,
    },
}

pub fn run(args: Args) -> Result<Outcome> {
    match args.action {
        Action::Crane { listen, pile, common } => {
            let site = SiteFile::load(&common.like)?.log_yard()?;
            match common.print_site {
                true => print_site(&emulated_site(site, listen)?),
                false => emulate(&site, listen, &common.emulation, pile, common.seed),
            }
        }
        Action::Ur5 { listen, architecture, scene, base, print_cutpoints, lockstep, common } => {
            let (arm, seed) = (SiteFile::load(&common.like)?.arm()?.clone(), common.seed);
            let source = scene.map_or_else(
                || Ok(Source::Tree { architecture: architecture.load()?.into(), seed }),
                |path| Source::read(&path, 0.005),
            )?;
            let orchard = Orchard::new(
                Robot::new(&arm, None)?,
                Scene::new(&source, Vec::new()),
                read_base(base.as_deref(), &arm)?,
                seed,
            )?;
            match print_cutpoints {
                Some(count) => {
                    let mut out = RecordWriter::new(Output::open(None)?, Format::Json);
                    orchard.cutpoints(count).try_for_each(|cutpoint| out.write(&cutpoint))
                }
                None if common.print_site => print_site(&orchard.site(&arm, listen)?),
                None => orchard.emulate(listen, &common.emulation, lockstep),
            }
        }
        Action::Ask { address, request } => {
            let answer = ask(address, &request.join(" "))?;
            let mut out = if str::from_utf8(&answer).is_ok() {
                Output::open(None)
            } else {
                Output::open_binary(None, "pipe it on")
            }?;
            out.write_all(&answer)?;
            out.finish()
        }
    }
    .map(|()| Outcome::Done)
}

fn print_site(site: &SiteFile) -> Result<()> {
    let mut out = Output::open(None)?;
    writeln!(out, "{}", serde_json::to_string_pretty(site)?)?;
    out.finish()
}
