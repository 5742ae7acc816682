//! `gen-tree`.

use std::io::Write;
use std::path::{Path, PathBuf};

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use billhook_cloud::ply;
use billhook_orchard::tree::{ArchitectureFlag, PAPER_MIN_LENGTH_M, Row};
use billhook_pipe::record::Format;
use billhook_pipe::{AtomicFile, BatchFlags, Outcome, Stream, Threads, encode, not_negative, note, usage};
use serde_json::json;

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
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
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
    batch: BatchFlags,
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
    let (format, is_mesh) = (args.records.format, args.cutpoints.is_none());
    let settings = json!({
        "job": "trees", "seed": args.seed, "architecture": plan, "row": args.row, "cutpoints": args.cutpoints,
        "min_length": args.min_length, "ascii": args.ascii, "format": format, "skeleton": args.skeleton.is_some(),
    });
    let main = match &args.out_dir {
        // A resumed folder has an index, which is what its ledger goes by.
        Some(folder) => {
            std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
            args.batch.resume.then(|| {
                Stream::records(Some(&folder.join(format!("trees{}.jsonl", args.batch.shard.suffix()))), Format::Json)
            })
        }
        None => Some(Stream {
            path: args.records.output.output.clone(),
            has_headers: !is_mesh && format == Format::Csv,
            binary: (is_mesh && !args.ascii).then_some("pipe it on, or give -o FILE or --ascii"),
        }),
    };
    let (has_main, is_barren) = (main.is_some(), AtomicBool::new(false));
    let streams: Vec<Stream> = main
        .into_iter()
        .chain(args.skeleton.as_deref().map(|path| Stream::records(Some(path), Format::Json)))
        .collect();
    let grow = |index| {
        let row = Row::grow(&plan, args.row.into(), args.seed, index);
        let (mut bytes, name) =
            (args.encode(&row)?, format!("tree-{index:05}.{}", if is_mesh { "ply" } else { format.extension() }));
        if bytes.is_empty() {
            note(format_args!("tree {index} has no tertiary shoot of {} m; lower --min-length", args.min_length));
            is_barren.store(true, Ordering::Relaxed);
        } else if let Some(folder) = &args.out_dir {
            AtomicFile::replace(&folder.join(&name), &bytes)?;
            bytes = encode([json!({"index": index, "file": name})], Format::Json)?;
        }
        let skeleton = encode(args.skeleton.as_ref().map(|_| &row), Format::Json)?;
        Ok(has_main.then_some(bytes).into_iter().chain([skeleton]).collect())
    };
    args.batch.run(args.count, settings, &streams, || Ok(grow))?;
    Ok(Outcome::done_if(args.count > 1 || !is_barren.into_inner()))
}

impl Args {
    fn encode(&self, row: &Row) -> Result<Vec<u8>> {
        if let Some(count) = self.cutpoints {
            return encode(row.cutpoints(count, self.min_length), self.records.format);
        }
        let mut bytes = Vec::new();
        ply::write_mesh(
            &row.mesh(),
            if self.ascii { ply::Encoding::Ascii } else { ply::Encoding::Binary },
            &mut bytes,
        )?;
        Ok(bytes)
    }
}
