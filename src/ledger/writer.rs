//! Starts a ledger, appends to it, and seals it.

use super::chain::{Chain, End};
use super::header::Header;
use super::keys::{Key, KeySource};
use super::line::RecordType;
use super::records::RecordBatch;
use crate::error::{Error, InFile, Result};
use crate::files::Guard;
use crate::scenario::Scenario;
use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

/// Where a job records its decisions.
#[derive(Clone, Debug, Default)]
pub struct LedgerFile {
    /// The file to write.
    pub path: PathBuf,
    /// The private key that signs it. Without one, the signatures prove nothing about the author.
    pub key: Option<PathBuf>,
}

impl LedgerFile {
    /// What its user should know before relying on the file.
    pub fn warning(&self, scenario: &Scenario) -> Option<String> {
        if !scenario.policy().output.ledger {
            return Some(format!(
                "the policy has the ledger switched off, so {} is not written",
                self.path.display()
            ));
        }
        KeySource::Seed.caveat().filter(|_| self.key.is_none()).map(|caveat| format!("{caveat} Use --key."))
    }

    /// `None` if the policy keeps no ledger.
    pub(crate) fn create(
        &self,
        guard: &Guard,
        scenario: &Scenario,
        header: fn(&Scenario, &Key) -> Header,
    ) -> Result<Option<Writer>> {
        if !scenario.policy().output.ledger {
            return Ok(None);
        }
        let key = Key::new(self.key.as_deref(), scenario.spec.seed.0)?;
        let guard = guard.clone().reading(scenario.files()).reading(&self.key);
        Writer::create(&self.path, &guard, &header(scenario, &key), key).map(Some)
    }
}

/// Writes in place and not through a temporary file: what a killed writer leaves is evidence.
pub(crate) struct Writer {
    pub(super) file: File,
    pub(super) path: PathBuf,
    pub(super) chain: Chain,
}

/// Keeps a second writer out for as long as the file is open.
pub(super) fn lock(file: &File) -> Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Error::new("another dvasim has locked this ledger, and is writing to it")
                .of_kind(crate::ErrorKind::Protected)
                .fix("stop that one first, or choose another name"))
        }
        // Some network file systems have no locks, and a ledger there is better than none.
        Err(TryLockError::Error(error)) if error.kind() != ErrorKind::Unsupported => Err(error.into()),
        _ => Ok(()),
    }
}

impl Writer {
    fn create(path: &Path, guard: &Guard, header: &Header, key: Key) -> Result<Self> {
        // The guard would refuse it too, but not say that it is in use.
        if path.is_file() {
            lock(&File::open(path).in_file(path)?).in_file(path)?;
        }
        let file = guard.create(path)?;
        lock(&file).in_file(path)?;
        let mut writer = Self { file, path: path.into(), chain: Chain::new(key, End::EMPTY) };
        let mut first = RecordBatch::default();
        first.header(header);
        writer.append(&first).map(|()| writer)
    }

    pub fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        self.chain.append(batch);
        self.write()
    }

    /// Returns the last hash, in hex, for whoever wants to hold the tip elsewhere.
    pub fn seal(&mut self) -> Result<String> {
        self.chain.sign(RecordType::Seal);
        self.write()?;
        self.file.sync_data().in_file(&self.path).map(|()| const_hex::encode(self.chain.end.tip))
    }

    fn write(&mut self) -> Result<()> {
        let written = self.file.write_all(&self.chain.unwritten).in_file(&self.path);
        self.chain.unwritten.clear();
        written
    }
}
