//! A record's place in a hash chain.

use crate::ledger::line::Hash;

#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub previous: Hash,
    pub hash: Hash,
    /// Whether the hash is that of the record's content.
    pub sound: bool,
    /// The record's own statement of its place.
    pub number: Option<u64>,
}
