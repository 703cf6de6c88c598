//! Turns record bodies into lines: numbers them, links them, and signs checkpoints.

use super::keys::Key;
use super::line::{self, GENESIS, Hash, RecordType};
use super::records::RecordBatch;
use sha2::{Digest, Sha256};

const RECORDS_PER_CHECKPOINT: u64 = 4096;

/// Where a chain ends.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub records: u64,
    pub tip: Hash,
}

impl End {
    pub const EMPTY: Self = Self { records: 0, tip: GENESIS };
}

pub(super) struct Chain {
    key: Key,
    pub end: End,
    /// Lines that are not in the file yet.
    pub unwritten: Vec<u8>,
}

impl Chain {
    pub fn new(key: Key, end: End) -> Self {
        Self { key, end, unwritten: Vec::new() }
    }

    pub fn append(&mut self, batch: &RecordBatch) {
        for (body, hasher) in batch.bodies() {
            self.link(body, hasher);
            if (self.end.records + 1).is_multiple_of(RECORDS_PER_CHECKPOINT) {
                self.sign(RecordType::Checkpoint);
            }
        }
    }

    pub fn sign(&mut self, kind: RecordType) {
        let message = line::signed_message(kind, self.end.records + 1, &self.end.tip);
        let body = line::signed_body(kind, &self.key.sign_hex(message.as_bytes()));
        self.link(body.as_bytes(), Sha256::new_with_prefix(&body));
    }

    #[inline]
    fn link(&mut self, body: &[u8], hasher: Sha256) {
        self.end.records += 1;
        self.unwritten.extend_from_slice(body);
        self.end.tip = line::finish(&mut self.unwritten, hasher, self.end.records, &self.end.tip);
    }
}
