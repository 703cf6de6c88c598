//! Files appear whole or not at all: each is written beside its place, then renamed into it.

use crate::error::{Error, InFile, Result};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use tempfile::NamedTempFile;

/// Temporary files that an interrupt should remove. Holding the lock also holds the interrupt off.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every unfinished file. No file is begun or finished while the result lives.
pub(crate) fn discard_unfinished() -> impl Sized {
    let paths = unfinished();
    paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
    paths
}

pub(crate) struct Staged {
    file: NamedTempFile,
    target: PathBuf,
}

impl Staged {
    pub fn new(target: &Path) -> Result<Self> {
        // A rename would replace a link or a device itself, and not what the user meant by it.
        let target = target.canonicalize().unwrap_or_else(|_| target.to_owned());
        if target.exists() && !target.is_file() {
            return Err(Error::new("this exists and is not a regular file").in_file(target));
        }
        let folder = target.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder).in_file(folder)?;
        let mut paths = unfinished();
        let file = tempfile::Builder::new()
            .prefix(".dvasim-")
            .make_in(folder, |path| std::fs::File::create_new(path))
            .in_file(&target)?;
        paths.push(file.path().to_owned());
        Ok(Self { file, target })
    }

    pub fn finish(self) -> Result<()> {
        self.rename(&mut unfinished())
    }

    fn rename(self, paths: &mut Vec<PathBuf>) -> Result<()> {
        paths.retain(|path| path != self.file.path());
        self.file.persist(&self.target).map(drop).map_err(|failure| failure.error).in_file(&self.target)
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub(crate) fn write_whole(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    write_all([(path.to_owned(), bytes)])
}

/// Writes every file before it renames any, so a full disk leaves an earlier set as it was.
pub(crate) fn write_all(files: impl IntoIterator<Item = (PathBuf, impl AsRef<[u8]>)>) -> Result<()> {
    let stage = |(path, bytes): (PathBuf, &[u8])| {
        let mut file = Staged::new(&path)?;
        file.write_all(bytes).in_file(&path).map(|()| file)
    };
    let staged: Vec<_> =
        files.into_iter().map(|(path, bytes)| stage((path, bytes.as_ref()))).collect::<Result<_>>()?;
    let mut paths = unfinished();
    staged.into_iter().try_for_each(|file| file.rename(&mut paths))
}
