//! A server's ledger: many threads write to it, and each write is on the disk before it returns.

use super::chain::{Chain, End};
use super::keys::Key;
use super::line::{Line, RecordType};
use super::records::RecordBatch;
use super::writer::{Writer, lock};
use crate::error::{Error, InFile, Result};
use crate::files::LINE_BYTES_MAX;
use same_file::Handle;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// Enough of a line's end to hold its number and both hashes.
const TAIL_BYTES: u64 = 256;

type Receipt = Arc<OnceLock<Result<()>>>;

pub(crate) struct LiveLedger {
    /// Everything that arrives during one sync shares the next.
    waiting: Mutex<Vec<(RecordBatch, Receipt)>>,
    disk: Mutex<Disk>,
}

struct Disk {
    path: PathBuf,
    file: Handle,
    bytes: u64,
    chain: Chain,
    /// Records of what happened although it could not be written. They go first in the next write.
    owed: Vec<RecordBatch>,
    last_failure: Option<Error>,
    is_sealed: bool,
}

/// An existing ledger, locked so that it stays as it is while it is checked.
pub(crate) struct Reopened {
    path: PathBuf,
    file: File,
}

fn held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn open(path: &Path) -> std::io::Result<File> {
    File::options().read(true).write(true).open(path)
}

fn read_tail(mut file: &File, bytes: u64) -> std::io::Result<Vec<u8>> {
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
    file.read_to_end(&mut tail).map(|_| tail)
}

impl Reopened {
    pub fn new(path: &Path) -> Result<Self> {
        let file = open(path).in_file(path)?;
        lock(&file).in_file(path).map(|()| Self { path: path.into(), file })
    }

    /// Writes a signed `restart`. Half a line that a killed writer left is dropped: nobody was told of it.
    pub fn restart(self, key: Key) -> Result<LiveLedger> {
        let Self { path, mut file } = self;
        let tail = read_tail(&file, LINE_BYTES_MAX as u64).in_file(&path)?;
        let half_line = tail.rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        let (last, dropped) = match Line::split(half_line) {
            Some(whole) => (Some(whole), 0),
            None => {
                let before = tail[..tail.len() - half_line.len()].strip_suffix(b"\n");
                (before.and_then(Line::split), half_line.len())
            }
        };
        let last = last.ok_or_else(|| Error::new("the ledger does not end with a record").in_file(&path))?;
        let mut mend = || -> std::io::Result<u64> {
            file.set_len(file.metadata()?.len() - dropped as u64)?;
            file.seek(SeekFrom::End(0))?;
            if dropped < half_line.len() {
                file.write_all(b"\n")?;
            }
            file.stream_position()
        };
        let bytes = mend().in_file(&path)?;
        let chain = Chain::new(key, End { records: last.number, tip: last.hash });
        let ledger = LiveLedger::of(&path, file, bytes, chain)?;
        held(&ledger.disk).write(|chain| chain.sign(RecordType::Restart)).in_file(&path)?;
        Ok(ledger)
    }
}

impl LiveLedger {
    pub fn new(Writer { file, path, chain }: Writer) -> Result<Self> {
        let bytes = file.sync_data().and_then(|()| file.metadata()).in_file(&path)?.len();
        Self::of(&path, file, bytes, chain)
    }

    fn of(path: &Path, file: File, bytes: u64, chain: Chain) -> Result<Self> {
        let (file, path) = (Handle::from_file(file).in_file(path)?, std::path::absolute(path)?);
        let disk = Disk { path, file, bytes, chain, owed: Vec::new(), last_failure: None, is_sealed: false };
        Ok(Self { waiting: Mutex::default(), disk: Mutex::new(disk) })
    }

    /// The records are on the disk, all of them, or else the file is as it was.
    pub fn commit(&self, batch: RecordBatch) -> Result<()> {
        let receipt = Receipt::default();
        held(&self.waiting).push((batch, receipt.clone()));
        let mut disk = held(&self.disk);
        if let Some(written_by_another) = receipt.get() {
            return written_by_another.clone();
        }
        let group = std::mem::take(&mut *held(&self.waiting));
        let outcome = disk.write(|chain| group.iter().for_each(|(batch, _)| chain.append(batch)));
        for (_, receipt) in group {
            receipt.get_or_init(|| outcome.clone());
        }
        outcome
    }

    /// For what takes effect even if it cannot be written now. It is then written before anything else is.
    pub fn commit_or_owe(&self, batch: RecordBatch) -> Result<()> {
        let mut disk = held(&self.disk);
        disk.owed.push(batch);
        disk.write(|_| {})
    }

    /// Whether the file is as it was left, and took the last write.
    pub fn health(&self) -> Result<()> {
        let mut disk = held(&self.disk);
        disk.find_file()?;
        disk.last_failure.clone().map_or(Ok(()), Err)
    }

    /// Returns the last hash, in hex. Nothing is written after it.
    pub fn seal(&self) -> Result<String> {
        let mut disk = held(&self.disk);
        let sealed = disk.write(|chain| chain.sign(RecordType::Seal)).in_file(&disk.path);
        disk.is_sealed = true;
        sealed.map(|()| const_hex::encode(disk.chain.end.tip))
    }
}

impl Disk {
    fn write(&mut self, add: impl FnOnce(&mut Chain)) -> Result<()> {
        self.find_file()?;
        let before = self.chain.end;
        self.owed.iter().for_each(|batch| self.chain.append(batch));
        add(&mut self.chain);
        let (mut file, lines) = (self.file.as_file(), std::mem::take(&mut self.chain.unwritten));
        let written = file
            .seek(SeekFrom::Start(self.bytes))
            .and_then(|_| file.write_all(&lines))
            .and_then(|()| file.sync_data());
        self.last_failure = written.err().map(Error::from);
        if let Some(failure) = &self.last_failure {
            // If this fails too, the next look at the file finds it too long, and refuses it.
            drop(file.set_len(self.bytes));
            self.chain.end = before;
            return Err(failure.clone());
        }
        self.bytes += lines.len() as u64;
        self.owed.clear();
        Ok(())
    }

    /// A write to a removed file succeeds, and reaches nobody. So each write first looks at what the
    /// path leads to now, and takes up a whole copy that was put back there.
    fn find_file(&mut self) -> Result<()> {
        if self.is_sealed {
            return Err(Error::new("the server is stopping"));
        }
        let found = open(&self.path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::new("the file was removed or renamed"),
            _ => error.into(),
        })?;
        let bytes = found.metadata()?.len();
        if bytes < self.bytes {
            return Err(Error::new(format!("the file was cut from {} bytes to {bytes}", self.bytes)));
        }
        let tail = read_tail(&found, TAIL_BYTES)?;
        let tip = tail.strip_suffix(b"\n").and_then(Line::split).map(|line| line.hash);
        if bytes > self.bytes || tip != Some(self.chain.end.tip) {
            return Err(Error::new("another program has changed the file"));
        }
        let found = Handle::from_file(found)?;
        if found != self.file {
            lock(found.as_file())?;
            self.file = found;
        }
        Ok(())
    }
}
