//! `trial-report`.

use std::path::PathBuf;

use anyhow::Result;
use billhook_pipe::record::RecordReader;
use billhook_pipe::{Outcome, note};
use billhook_report::{Check, LogTrials, Style, reach_table};

use super::{OutputFlag, STATUSES};

/// Sum up trials in a table
///
/// Reads cycle records in any order. Each measure is taken per episode, and a row gives its mean and standard
/// deviation over the episodes. A value that was never measured is left out, and never read as zero.
#[derive(clap::Parser, Debug)]
#[command(name = "trial-report", version, after_long_help = STATUSES)]
pub struct Args {
    /// Cycle records, as JSON Lines or CSV [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Make a row for each value of these fields
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',', default_value = "policy")]
    by: Vec<String>,
    /// Treat a row's episodes as one campaign: ratios of summed counts, and means over all successful cycles
    #[arg(long)]
    pooled: bool,
    /// The table's form [default: table, or none with --check]
    #[arg(long)]
    format: Option<Style>,
    /// Fail unless every row meets a condition, such as 'full_pct>=98'; may be repeated
    #[arg(long, value_name = "CONDITION")]
    check: Vec<Check>,
    #[command(flatten)]
    output: OutputFlag,
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut records = RecordReader::each(&args.files, &["policy", "episode"]).peekable();
    let table = if matches!(records.peek(), Some(Ok(first)) if first.has("success") && !first.has("cycle")) {
        reach_table(records, &args.by)?
    } else {
        let trials = LogTrials::read(records, &args.by)?;
        trials.warnings().take(10).for_each(note);
        trials.table(args.pooled)
    };
    if !args.check.is_empty() {
        Check::all(&args.check, &table)?;
    }
    if table.is_empty() {
        note("there are no records under the header");
    } else if args.check.is_empty() || args.format.is_some() || args.output.output.is_some() {
        let mut out = args.output.open()?;
        table.write(args.format.unwrap_or_default(), &mut out)?;
        out.finish()?;
    }
    Ok(Outcome::done_if(!table.is_empty()))
}
