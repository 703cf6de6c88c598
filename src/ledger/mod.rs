//! Our ledger: JSON Lines, chained with SHA-256 over the stored bytes, and signed now and then.
//! `docs/ledger.md` specifies the format.

mod chain;
mod header;
mod keys;
pub(crate) mod line;
mod live;
mod records;
mod writer;

pub(crate) use header::{Author, Header, LedgerFormat};
pub(crate) use keys::{Key, KeySource, generate_key, read_public_key};
pub(crate) use live::{LiveLedger, Reopened};
pub(crate) use records::{Outage, RecordBatch, Recorded, RunRecorder, Signoff};
pub use writer::LedgerFile;
