//! Standard output, and files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::usage;

/// A file that is written beside its place, and takes that place on `commit`.
pub struct AtomicFile {
    draft: NamedTempFile,
    path: PathBuf,
}

impl AtomicFile {
    pub fn create(path: &Path) -> Result<Self> {
        // Through a link, it is the file behind it that is replaced.
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let folder = path.parent().unwrap_or(&path);
        let draft = tempfile::Builder::new().prefix(".billhook-").permissions(permissions).tempfile_in(folder);
        let draft = draft.map_err(|error| io::Error::from(error.kind()));
        Ok(Self { draft: draft.with_context(|| format!("{}: cannot write in its folder", path.display()))?, path })
    }

    /// Replaces `path` with `bytes`.
    pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
        Self::holding(path, bytes)?.commit()
    }

    /// Makes `path` from `bytes`, unless it exists or another process makes it first.
    pub fn write_new(path: &Path, bytes: &[u8]) -> Result<()> {
        match Self::holding(path, bytes)?.synced()?.draft.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => {
                Err(lost.error).with_context(|| path.display().to_string())
            }
            _ => Ok(()),
        }
    }

    pub fn commit(self) -> Result<()> {
        let Self { draft, path } = self.synced()?;
        draft.persist(&path).map_err(|lost| lost.error).with_context(|| path.display().to_string())?;
        Ok(())
    }

    /// Locks the draft, so that the file is never free between two versions.
    pub(crate) fn locked(&self) -> Result<File> {
        let file = self.draft.as_file().try_clone()?;
        file.lock()?;
        Ok(file)
    }

    pub(crate) fn holding(path: &Path, bytes: &[u8]) -> Result<Self> {
        let file = Self::create(path)?;
        file.draft.as_file().write_all(bytes).with_context(|| path.display().to_string())?;
        Ok(file)
    }

    fn synced(self) -> Result<Self> {
        self.draft.as_file().sync_data().with_context(|| self.path.display().to_string())?;
        Ok(self)
    }
}

/// Where a tool's data goes. A file stays untouched until `finish`.
pub struct Output {
    name: String,
    writer: BufWriter<File>,
    pending: Option<AtomicFile>,
}

impl Output {
    /// Writes to `path`, or to standard output for `None` or `-`.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let path = path.filter(|path| *path != Path::new("-") && *path != Path::new("/dev/stdout"));
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        let (file, pending) = match path {
            None => (io::stdout().as_fd().try_clone_to_owned().map(File::from), None),
            // A device or a named pipe must be written to, never replaced.
            Some(path) if fs::metadata(path).is_ok_and(|old| !old.is_file()) => (File::create(path), None),
            Some(path) => {
                let pending = AtomicFile::create(path)?;
                (pending.draft.as_file().try_clone(), Some(pending))
            }
        };
        let file = file.with_context(|| name.clone())?;
        Ok(Self { name, writer: BufWriter::with_capacity(1 << 16, file), pending })
    }

    /// As `open`, but refuses a terminal, with `remedy` in the message.
    pub fn open_binary(path: Option<&Path>, remedy: &str) -> Result<Self> {
        let output = Self::open(path)?;
        if output.writer.get_ref().is_terminal() {
            return Err(usage(format_args!("will not write binary data to a terminal; {remedy}")));
        }
        Ok(output)
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.pending.map_or(Ok(()), AtomicFile::commit)
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.name))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.named(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_changes_only_on_finish_and_keeps_its_link() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        for (finish, expected) in [(false, "old"), (true, "new")] {
            let mut output = Output::open(Some(&link)).unwrap();
            output.write_all(b"new").and_then(|()| output.flush()).unwrap();
            if finish {
                output.finish().unwrap();
            }
            assert_eq!(fs::read_to_string(&file).unwrap(), expected);
        }
        assert!(link.is_symlink());
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2, "a draft was left behind");
    }
}
