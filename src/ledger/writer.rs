//! Chains records, signs checkpoints, and seals the file.

use super::keys::Key;
use super::line::{self, GENESIS, Hash, RecordType};
use super::records::{Batch, Header};
use crate::error::{InFile, Result};
use crate::files::Guard;
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

const RECORDS_PER_CHECKPOINT: u64 = 4096;

/// Writes in place and not through a temporary file: what a killed writer leaves is evidence.
pub(crate) struct Writer {
    file: File,
    path: PathBuf,
    key: Key,
    buffer: Vec<u8>,
    records: u64,
    tip: Hash,
}

impl Writer {
    pub fn create(path: &Path, guard: &Guard, header: &Header, key: Key) -> Result<Self> {
        let mut writer = Self {
            file: guard.create(path)?,
            path: path.into(),
            key,
            buffer: Vec::new(),
            records: 0,
            tip: GENESIS,
        };
        let mut first = Batch::default();
        first.header(header);
        writer.append(&first).map(|()| writer)
    }

    pub fn append(&mut self, batch: &Batch) -> Result<()> {
        for (body, hasher) in batch.bodies() {
            self.chain(body, hasher);
            if (self.records + 1).is_multiple_of(RECORDS_PER_CHECKPOINT) {
                self.sign(RecordType::Checkpoint);
            }
        }
        self.write()
    }

    /// Returns once everything appended is on the disk.
    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().in_file(&self.path)
    }

    /// Returns the last hash, in hex, for whoever wants to hold the tip elsewhere.
    pub fn seal(&mut self) -> Result<String> {
        self.sign(RecordType::Seal);
        self.write().map(|()| const_hex::encode(self.tip))
    }

    #[inline]
    fn chain(&mut self, body: &[u8], hasher: Sha256) {
        self.records += 1;
        self.buffer.extend_from_slice(body);
        self.tip = line::finish(&mut self.buffer, hasher, self.records, &self.tip);
    }

    fn sign(&mut self, kind: RecordType) {
        let message = line::signed_message(kind, self.records + 1, &self.tip);
        let body = line::signed_body(kind, &self.key.sign_hex(message.as_bytes()));
        self.chain(body.as_bytes(), Sha256::new_with_prefix(&body));
    }

    fn write(&mut self) -> Result<()> {
        let written = self.file.write_all(&self.buffer).in_file(&self.path);
        self.buffer.clear();
        written
    }
}
