//! What `ur5-reach` and `rollout prune` share.

use std::path::PathBuf;

use anyhow::Result;
use billhook_orchard::policy::PolicyFlags;
use billhook_orchard::task::Motion;
use billhook_orchard::tree::ArchitectureFlag;
use billhook_pipe::Output;
use billhook_pipe::record::{Format, Reach, RecordWriter};
use billhook_site::Mount;

#[derive(clap::Args, Debug)]
pub(super) struct PruningFlags {
    #[command(flatten)]
    pub policy: PolicyFlags,
    #[command(flatten)]
    pub architecture: ArchitectureFlag,
    /// How the cutter sits on the flange [default: the site's, else wrist]
    #[arg(long)]
    pub mount: Option<Mount>,
    /// Also write each path to FILE, as JSON Lines: id, episode, and joints and twists at 2 Hz
    #[arg(long, value_name = "FILE")]
    paths: Option<PathBuf>,
    /// Add plan_seconds, the time of a plan or of the slowest decision, which differs from run to run
    #[arg(long)]
    timings: bool,
}

/// Where reaches and their paths go.
pub(super) struct Reaches {
    records: RecordWriter<Output>,
    paths: Option<RecordWriter<Output>>,
    timings: bool,
}

impl PruningFlags {
    pub fn open(&self, records: RecordWriter<Output>) -> Result<Reaches> {
        let paths = self.paths.as_deref().map(|path| Output::open(Some(path))).transpose()?;
        Ok(Reaches { records, paths: paths.map(|out| RecordWriter::new(out, Format::Json)), timings: self.timings })
    }
}

impl Reaches {
    pub fn write(&mut self, (reach, motion): (Reach, Option<Motion>)) -> Result<()> {
        if let (Some(out), Some(Motion { joints, twists })) = (&mut self.paths, motion) {
            out.write(
                &serde_json::json!({"id": reach.id, "episode": reach.episode, "joints": joints, "twists": twists}),
            )?;
        }
        self.records.write(&Reach { plan_seconds: reach.plan_seconds.filter(|_| self.timings), ..reach })
    }

    pub fn finish(self) -> Result<()> {
        self.paths.into_iter().chain([self.records]).try_for_each(|writer| writer.into_inner().finish())
    }
}
