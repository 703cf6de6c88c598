//! A reserve block.

use super::*;
use crate::files::json::{List, Object};
use crate::ledger::line::{Hash, from_hex};
use sha2::{Digest, Sha256};

pub(crate) const FORMAT: CodedFormat = CodedFormat {
    name: "reserve_blocks",
    at_best: Intactness::Intact,
    cannot_prove: "Reserve blocks are chained when they are exported, so an intact export does not prove that history is. Their quorum is names only, and they are not decisions.",
    recognises: |record| has_keys(record, &["block_hash", "gi_at_seal"]),
    read: |text, _| first(text, convert),
};

/// A field that the hash does not cover could say anything, so there may be none.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReserveBlock<'a> {
    #[serde(borrow)]
    block_id: Cow<'a, str>,
    block_number: u64,
    mic_value: f64,
    sealed_at: &'a str,
    #[serde(borrow)]
    cycle: Cow<'a, str>,
    seal_quorum: Vec<String>,
    gi_at_seal: f64,
    source_entries: f64,
    prev_hash: &'a str,
    block_hash: &'a str,
}

fn convert<'a>(block: ReserveBlock<'a>, _: &str) -> ForeignRecord<'a> {
    let mut text = Vec::with_capacity(400);
    Object::new(&mut text)
        .field("block_id", &*block.block_id)
        .field("block_number", block.block_number)
        .field("mic_value", JsNumber(block.mic_value))
        .field("sealed_at", block.sealed_at)
        .field("cycle", &*block.cycle)
        .field("seal_quorum", List(block.seal_quorum.iter()))
        .field("gi_at_seal", JsNumber(block.gi_at_seal))
        .field("source_entries", JsNumber(block.source_entries))
        .field("prev_hash", block.prev_hash)
        .close();
    let computed: Hash = Sha256::new_with_prefix(text).chain_update(block.prev_hash).finalize().into();
    let hash = block.block_hash.strip_prefix("sha256:").and_then(|hex| from_hex(hex.as_bytes()));
    let previous = from_hex(block.prev_hash.trim_start_matches("sha256:").as_bytes());
    let mut findings = Vec::new();
    let sound = hash == Some(computed);
    ForeignRecord {
        gi: Some(block.gi_at_seal),
        time_ms: checked_time(block.sealed_at, &mut findings),
        hash_holds: Some(sound),
        link: previous.zip(hash).map(|(previous, hash)| Link {
            previous,
            hash,
            sound,
            number: Some(block.block_number),
        }),
        id: Some(block.block_id),
        findings,
        ..ForeignRecord::default()
    }
}
