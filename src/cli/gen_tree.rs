//! `gen-tree`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use billhook_cloud::ply;
use billhook_orchard::tree::{ArchitectureFlag, PAPER_MIN_LENGTH_M, Row};
use billhook_pipe::record::{Format, RecordWriter};
use billhook_pipe::{Outcome, Output, Shard, Threads, not_negative, note, run_episodes, usage};

use super::{RecordFlags, STATUSES};

/// Grow orchard trees on their trellis
///
/// Writes a PLY mesh in which each face has a label: 0 trunk, 1 primary, 2 secondary, 3 tertiary, 4 spur, 5 wire,
/// 6 post. x runs along the row and z is up. A seed gives the same tree on every machine.
#[derive(clap::Parser, Debug)]
#[command(name = "gen-tree", version, after_long_help = STATUSES)]
pub struct Args {
    #[command(flatten)]
    architecture: ArchitectureFlag,
    /// Print the architecture's parameters, to edit and pass back
    #[arg(long, conflicts_with_all = ["out_dir", "skeleton", "cutpoints"])]
    print_architecture: bool,
    /// Fixes the trees
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Grow a row of N trees, not one
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    row: u16,
    /// Grow N trees or rows, of which the first is the seed's usual one
    #[arg(long, value_name = "N", default_value_t = 1, requires = "out_dir", value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// Write each to its own file in DIR
    #[arg(long, value_name = "DIR", conflicts_with = "output")]
    out_dir: Option<PathBuf>,
    /// Also write each branch's parent, axis and radii to FILE, as a line of JSON for each tree or row
    #[arg(long, value_name = "FILE")]
    skeleton: Option<PathBuf>,
    /// Write N cutpoints on tertiary wood, not the mesh
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    cutpoints: Option<u32>,
    /// The shortest shoot that gets a cutpoint
    #[arg(long, value_name = "M", default_value_t = PAPER_MIN_LENGTH_M, value_parser = not_negative, requires = "cutpoints")]
    min_length: f64,
    /// Write the mesh as text, not binary
    #[arg(long)]
    ascii: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    records: RecordFlags,
}

pub fn run(args: Args) -> Result<Outcome> {
    let plan = args.architecture.load()?;
    if args.print_architecture {
        let mut out = args.records.output.open()?;
        writeln!(out, "{}", serde_json::to_string_pretty(&plan)?)?;
        return out.finish().map(|()| Outcome::Done);
    } else if args.skeleton.as_deref() == Some(Path::new("-"))
        && args.out_dir.is_none()
        && args.records.output.output.is_none()
    {
        return Err(usage("--skeleton - would mix two outputs; also give -o FILE"));
    }
    args.threads.start()?;
    if let Some(folder) = &args.out_dir {
        std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    }
    let skeletons = args.skeleton.as_deref().map(|path| Output::open(Some(path))).transpose()?;
    let (mut skeletons, mut wrote_any) = (skeletons.map(|out| RecordWriter::new(out, Format::Json)), false);
    let grow = |index| {
        let row = Row::grow(&plan, args.row.into(), args.seed, index);
        Ok((args.write(&row)?, row))
    };
    run_episodes(args.count, Shard::WHOLE, grow, |(wrote, row)| {
        wrote_any |= wrote;
        skeletons.iter_mut().try_for_each(|out| out.write(&row))
    })?;
    skeletons.map(|out| out.into_inner().finish()).transpose()?;
    Ok(Outcome::done_if(wrote_any))
}

impl Args {
    /// Returns whether there was anything to write.
    fn write(&self, row: &Row) -> Result<bool> {
        let extension = self.cutpoints.map_or("ply", |_| self.records.format.extension());
        let in_folder = self.out_dir.as_ref().map(|folder| folder.join(format!("tree-{:05}.{extension}", row.index)));
        let path = in_folder.as_deref().or(self.records.output.output.as_deref());
        let Some(count) = self.cutpoints else {
            let (encoding, mut out) = super::open_ply(path, self.ascii)?;
            ply::write_mesh(&row.mesh(), encoding, &mut out)?;
            return out.finish().map(|()| true);
        };
        let mut cutpoints = row.cutpoints(count, self.min_length).peekable();
        if cutpoints.peek().is_none() {
            note(format_args!("tree {} has no tertiary shoot of {} m; lower --min-length", row.index, self.min_length));
            return Ok(false);
        }
        let mut out = RecordWriter::new(Output::open(path)?, self.records.format);
        cutpoints.try_for_each(|cutpoint| out.write(&cutpoint))?;
        out.into_inner().finish().map(|()| true)
    }
}
