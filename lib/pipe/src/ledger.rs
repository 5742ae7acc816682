//! What a resumable batch has finished. Its first line says what made the batch, and each other line is an episode.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::digest;

/// A kill loses nothing that was written. A power cut loses no more than this.
const SYNC_PERIOD: Duration = Duration::from_secs(2);

/// A file, and how much of it is accounted for.
struct Kept {
    path: PathBuf,
    file: File,
    length: u64,
}

pub(crate) struct Ledger {
    own: Kept,
    outputs: Vec<Kept>,
    /// Lines that are held back while the outputs are ahead of the ledger, and may yet turn out to be another batch's.
    unwritten: String,
    pub episodes: u64,
    synced: Instant,
}

/// A part's length, and the start of its digest.
fn mark(part: &[u8]) -> (u64, String) {
    (part.len() as u64, digest(part)[..12].to_owned())
}

impl Kept {
    fn open(path: &Path) -> Result<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .with_context(|| path.display().to_string())?;
        ensure!(
            file.metadata()?.is_file(),
            "{}: is not a plain file, so a batch can't be resumed in it",
            path.display()
        );
        ensure!(
            file.try_lock().is_ok(),
            "{}: another process is writing it; wait for that, or name another file",
            path.display()
        );
        Ok(Self { path: path.to_owned(), file, length: 0 })
    }

    /// Up to `count` bytes that follow what is accounted for.
    fn ahead(&self, count: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&self.file)
            .seek(SeekFrom::Start(self.length))
            .and_then(|_| (&self.file).take(count).read_to_end(&mut bytes))?;
        Ok(bytes)
    }

    fn cut(&self) -> Result<()> {
        self.file.set_len(self.length).with_context(|| self.path.display().to_string())
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, self.length).with_context(|| self.path.display().to_string())
    }
}

impl Ledger {
    pub fn open(paths: &[&Path], made_by: &Value) -> Result<Self> {
        let outputs: Vec<Kept> = paths.iter().map(|path| Kept::open(path)).collect::<Result<_>>()?;
        let mut own = paths[0].as_os_str().to_owned();
        own.push(".run");
        let mut ledger = Self {
            own: Kept::open(own.as_ref())?,
            outputs,
            unwritten: String::new(),
            episodes: 0,
            synced: Instant::now(),
        };
        // Removing the output is how a batch is started again.
        if ledger.outputs[0].file.metadata()?.len() == 0 {
            ledger.outputs.iter().chain([&ledger.own]).try_for_each(Kept::cut)?;
        }
        ledger.read(made_by).with_context(|| paths[0].display().to_string())?;
        Ok(ledger)
    }

    fn read(&mut self, made_by: &Value) -> Result<()> {
        let (mut lines, mut line) = (BufReader::new(self.own.file.try_clone()?), String::new());
        let mut next = |line: &mut String| {
            line.clear();
            lines.read_line(line).map(|_| line.ends_with('\n'))
        };
        if !next(&mut line)? {
            self.unwritten = format!("{made_by}\n");
            return self.own.cut();
        }
        let earlier: Value = serde_json::from_str(&line).context("its ledger is damaged; remove the .run file")?;
        if let Some((name, was, is)) = first_difference("", &earlier, made_by) {
            bail!(
                "was begun with other settings ({name} was {was}, and is now {is}); repeat those, or name another file"
            );
        }
        self.own.length = line.len() as u64;
        while next(&mut line)? {
            let marks: Vec<(u64, String)> =
                serde_json::from_str(&line).context("its ledger is damaged; remove the .run file")?;
            let found: Vec<_> = self
                .outputs
                .iter()
                .zip(&marks)
                .map(|(kept, (length, _))| Ok(mark(&kept.ahead(*length)?)))
                .collect::<Result<_>>()?;
            if found.iter().zip(&marks).any(|(found, listed)| found.0 < listed.0) {
                // This episode was being written when the batch was killed.
                self.outputs.iter().try_for_each(Kept::cut)?;
                break;
            }
            ensure!(
                found == marks,
                "has been changed since it was written; remove its .run file to have it checked, or name another"
            );
            self.outputs.iter_mut().zip(marks).for_each(|(kept, (length, _))| kept.length += length);
            (self.own.length, self.episodes) = (self.own.length + line.len() as u64, self.episodes + 1);
        }
        self.own.cut()
    }

    /// Which outputs hold anything.
    pub fn begun(&self) -> Vec<bool> {
        self.outputs.iter().map(|kept| kept.length > 0).collect()
    }

    /// Adds an episode. What an output holds beyond its ledger, as after a run without one, must be the same bytes.
    pub fn add(&mut self, parts: &[Vec<u8>]) -> Result<()> {
        let (parts, mut is_behind) = (&parts[..self.outputs.len()], false);
        for (kept, part) in self.outputs.iter().zip(parts) {
            let ahead = kept.ahead(part.len() as u64 + 1)?;
            ensure!(
                ahead.iter().zip(part).all(|(old, new)| old == new),
                "{}: holds results that these settings don't give; repeat the settings that made it, or name another file",
                kept.path.display()
            );
            is_behind |= ahead.len() > part.len();
        }
        self.unwritten += &(serde_json::to_string(&Vec::from_iter(parts.iter().map(|part| mark(part))))? + "\n");
        let lines = if is_behind { String::new() } else { std::mem::take(&mut self.unwritten) };
        let mut all: Vec<(&mut Kept, &[u8])> = [(&mut self.own, lines.as_bytes())]
            .into_iter()
            .chain(self.outputs.iter_mut().zip(parts.iter().map(Vec::as_slice)))
            .collect();
        // The ledger goes first, so that a torn episode is known for one. A full disk takes the whole episode back.
        if let Err(error) = all.iter().try_for_each(|(kept, bytes)| kept.write(bytes)) {
            return all.iter().rev().filter(|_| !is_behind).try_for_each(|(kept, _)| kept.cut()).and(Err(error));
        }
        all.iter_mut().for_each(|(kept, bytes)| kept.length += bytes.len() as u64);
        if self.synced.elapsed() > SYNC_PERIOD { self.sync() } else { Ok(()) }
    }

    pub fn sync(&mut self) -> Result<()> {
        self.synced = Instant::now();
        self.outputs
            .iter()
            .chain([&self.own])
            .try_for_each(|kept| kept.file.sync_data().with_context(|| kept.path.display().to_string()))
    }
}

fn first_difference<'a>(name: &'a str, was: &'a Value, is: &'a Value) -> Option<(&'a str, &'a Value, &'a Value)> {
    match (was, is) {
        (Value::Object(old), Value::Object(new)) => {
            old.keys().chain(new.keys()).find_map(|key| first_difference(key, &was[key], &is[key]))
        }
        _ => (was != is).then_some((name, was, is)),
    }
}
