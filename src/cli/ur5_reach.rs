//! `ur5-reach`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use billhook_cloud::Transform;
use billhook_orchard::arm::{Joints, Robot, check_limits};
use billhook_orchard::policy::Policy;
use billhook_orchard::rig::{Request, Stand};
use billhook_orchard::task::{Oracle, Source};
use billhook_pipe::record::{Cutpoint, Format, Record, RecordReader, RecordWriter};
use billhook_pipe::{Outcome, not_negative, usage};
use glam::DQuat;

use super::pruning::PruningFlags;
use super::{OutputFlag, STATUSES, SiteFlag, filter_records};

const JOINTS: [&str; 6] = ["q0", "q1", "q2", "q3", "q4", "q5"];

/// Bring a UR5e's cutter to cutpoints on a tree
///
/// Reads cutpoints (x y z, and the branch's direction bx by bz), and prints a reach record for each. One that can't
/// be reached gives a record with the reason, and the stream goes on. A cutpoint with q0 to q5 starts from those
/// joints, and any other from home.
///
/// Every path is proved clear of the scene, the cart and the arm itself, between its waypoints too.
#[derive(clap::Parser, Debug)]
#[command(name = "ur5-reach", version, after_long_help = STATUSES)]
pub struct Args {
    /// Records, as JSON Lines or CSV [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A PLY mesh or cloud, or obstacle JSON, in metres [default: gen-tree's tree for --architecture and --seed]
    #[arg(long, value_name = "FILE")]
    scene: Option<PathBuf>,
    /// The size of a cloud's points; make it at least their spacing
    #[arg(long, value_name = "M", default_value_t = 0.005, value_parser = not_negative)]
    point_radius: f64,
    /// The machine: sim:FILE is a simulated one, whose scene is kept in FILE [default: only plan]
    #[arg(long, value_name = "RIG")]
    rig: Option<String>,
    /// A file of 16 numbers, the row-major scene_from_base [default: the site's, else a random place for each cutpoint]
    #[arg(long, value_name = "FILE")]
    base: Option<PathBuf>,
    /// The robot's own kinematics, as YAML from ur_calibration [default: the site's, else a nominal UR5e's]
    #[arg(long, value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// Plan nothing: records with q0 to q5 gain the flange's x y z qx qy qz qw, in the controller's base frame
    #[arg(long, conflicts_with_all = ["scene", "rig", "base", "paths"])]
    fk: bool,
    #[command(flatten)]
    pruning: PruningFlags,
    /// Fixes all chance
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    site: SiteFlag,
    /// The output's format [default: json, or with --fk the input's]
    #[arg(long)]
    format: Option<Format>,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut arm = args.site.arm()?;
    arm.calibration = args.calibration.clone().or(arm.calibration);
    let robot = Robot::new(&arm, args.pruning.mount)?;
    if args.fk {
        return filter_records(&args.files, &JOINTS, args.format, &args.output, |record| add_flange(&robot, record));
    }
    let base = args.base.as_deref().map(Transform::read).transpose()?.or(arm.scene_from_base);
    ensure!(base.is_none_or(|base| base.is_rigid()), "--base: scene_from_base must only turn and shift");
    let seed = args.seed;
    let tree = Source::Tree { architecture: args.pruning.architecture.load()?.into(), seed };
    let source = match &args.scene {
        Some(path) => Some(Source::read(path, args.point_radius)?),
        None => args.pruning.architecture.architecture.is_some().then(|| tree.clone()),
    };
    if source.is_none() && args.rig.is_none() {
        return Err(usage("name what to keep clear of: --scene FILE, or --architecture for a generated tree"));
    }
    let fallback = if args.rig.is_some() { "default" } else { Oracle::NAME };
    let (has_rig, flags) = (args.rig.is_some(), &args.pruning.policy);
    let request =
        Request { rig: args.rig, source, fallback: tree, scene_from_base: base.map(|base| base.squared()), seed };
    let mut out = args.pruning.open(RecordWriter::new(args.output.open()?, args.format.unwrap_or_default()))?;
    let (home, mut stand, mut read_any) = (robot.home, Stand::new(Oracle::new(robot), request)?, false);
    let policy =
        Policy::load(flags, fallback, stand.architecture().unwrap_or(&args.pruning.architecture.load()?.name))?;
    if policy.looks() && !has_rig {
        return Err(usage(format_args!(
            "policy {} needs a camera; give --rig, such as --rig sim:orchard.json",
            policy.name
        )));
    }
    for record in RecordReader::each(&args.files, Cutpoint::COLUMNS) {
        let record = record?;
        let start = if JOINTS.iter().any(|name| record.text(name).is_some()) { joints(&record)? } else { home };
        out.write(stand.reach(&Cutpoint::from_record(&record)?, start, &policy).with_context(|| record.place())?)?;
        read_any = true;
    }
    if read_any {
        out.finish()?;
    }
    Ok(Outcome::done_if(read_any))
}

fn joints(record: &Record) -> Result<Joints> {
    let joints = record.numbers(JOINTS)?;
    check_limits(&joints).with_context(|| record.place())?;
    Ok(joints)
}

fn add_flange(robot: &Robot, record: &mut Record) -> Result<()> {
    let pose = robot.chain.base_from_flange(&joints(record)?);
    let numbers = pose.translation.to_array().into_iter().chain(DQuat::from_mat3(&pose.matrix3).to_array());
    ["x", "y", "z", "qx", "qy", "qz", "qw"]
        .into_iter()
        .zip(numbers)
        .for_each(|(name, number)| record.set(name, number));
    Ok(())
}
