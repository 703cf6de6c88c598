//! Files appear whole or not at all: each is written beside its place, then renamed into it.

use super::Guard;
use super::written::{Written, WrittenFile, fingerprint};
use crate::error::{InFile, Result};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::Xxh3Default;

/// Temporary files that an interrupt should remove. Holding the lock also holds the interrupt off.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every unfinished file. No file is begun or finished while the result lives.
#[cfg(feature = "cli")]
pub(crate) fn discard_unfinished() -> impl Sized {
    let paths = unfinished();
    paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
    paths
}

pub(crate) struct Staged {
    file: NamedTempFile,
    hasher: Xxh3Default,
    target: PathBuf,
    guard: Guard,
    is_recorded: bool,
}

impl Staged {
    pub(super) fn beside(target: PathBuf, guard: Guard) -> Result<Self> {
        let folder = super::folder_of(&target);
        std::fs::create_dir_all(folder).in_file(folder)?;
        let mut paths = unfinished();
        let file = tempfile::Builder::new()
            .prefix(".dvasim-")
            .make_in(folder, |path| std::fs::File::create_new(path))
            .in_file(&target)?;
        paths.push(file.path().to_owned());
        // Before any byte is written, so that a private file's new content is never readable by others.
        if let Ok(earlier) = std::fs::metadata(&target) {
            file.as_file().set_permissions(earlier.permissions()).in_file(&target)?;
        }
        Ok(Self { file, hasher: Xxh3Default::new(), target, guard, is_recorded: true })
    }

    pub(super) fn unrecorded(self) -> Self {
        Self { is_recorded: false, ..self }
    }

    pub fn finish(self) -> Result<()> {
        Self::finish_all(vec![self], None, &[])
    }

    /// Puts the files in their places, as parts of a job's report if one is named, and deletes `stale`.
    pub(super) fn finish_all(files: Vec<Self>, report: Option<&str>, stale: &[PathBuf]) -> Result<()> {
        for staged in &files {
            staged.file.as_file().sync_all().in_file(&staged.target)?;
            // A long job leaves time for something else to appear there.
            staged.guard.check(&staged.target)?;
        }
        let mut paths = unfinished();
        for path in stale.iter().filter(|path| path.exists()) {
            std::fs::remove_file(path).in_file(path)?;
        }
        for Self { file, hasher, target, is_recorded, .. } in files {
            paths.retain(|path| path != file.path());
            file.persist(&target).map_err(|failure| failure.error).in_file(&target)?;
            if is_recorded {
                let entry = WrittenFile { xxh3: fingerprint(&hasher), report: report.map(Into::into) };
                Written::add(&target, entry).in_file(&target)?;
            }
        }
        Ok(())
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.as_file_mut().write(bytes)?;
        self.hasher.update(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
