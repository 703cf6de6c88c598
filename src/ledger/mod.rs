//! Our ledger: JSON Lines, chained with SHA-256 over the stored bytes, and signed now and then.
//! `docs/ledger.md` specifies the format.

mod keys;
pub(crate) mod line;
mod records;
mod writer;

pub(crate) use keys::{Key, KeySource, generate_key, read_public_key};
pub(crate) use records::{Batch, Header, Recorded, RunRecorder};
pub(crate) use writer::Writer;
