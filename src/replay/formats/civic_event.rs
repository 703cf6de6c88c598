//! An event of a Civic Ledger export.

use super::python_json::{PythonWriter, Style};
use super::*;
use crate::ledger::line::from_hex;
use sha2::{Digest, Sha256};
use std::cell::RefCell;

pub(crate) const FORMAT: CodedFormat = CodedFormat {
    name: "civic_ledger_export",
    at_best: Intactness::Intact,
    cannot_prove: "A Civic Ledger export has no key: it cannot prove who wrote it, or rule out a full rewrite, a character moved between two neighbouring fields, or (without --tip or the service's info file) a cut tail. Its events are not decisions.",
    recognises: |record| has_keys(record, &["event_hash", "previous_hash"]),
    read: |text, _| first(text, convert),
};

#[derive(Deserialize)]
struct CivicEvent<'a> {
    #[serde(borrow)]
    event_id: Cow<'a, str>,
    #[serde(borrow)]
    event_type: Cow<'a, str>,
    #[serde(borrow)]
    civic_id: Cow<'a, str>,
    #[serde(borrow)]
    lab_source: Cow<'a, str>,
    #[serde(borrow)]
    payload: super::python_json::Entries<'a>,
    #[serde(borrow)]
    timestamp: Cow<'a, str>,
    previous_hash: &'a str,
    event_hash: &'a str,
}

thread_local! {
    static HASHED_TEXT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

fn convert<'a>(event: CivicEvent<'a>, _: &str) -> ForeignRecord<'a> {
    let (previous, hash) = (from_hex(event.previous_hash.as_bytes()), from_hex(event.event_hash.as_bytes()));
    let hashes_right = |text: &mut Vec<u8>, respell: bool| {
        text.clear();
        for part in [&event.event_id, &event.event_type, &event.civic_id, &event.lab_source] {
            text.extend_from_slice(part.as_bytes());
        }
        let written = PythonWriter { out: text, style: Style::Default, respell }.object(&event.payload, 0);
        text.extend_from_slice(event.timestamp.as_bytes());
        text.extend_from_slice(event.previous_hash.as_bytes());
        written.is_some() && hash == Some(Sha256::digest(text).into())
    };
    // The service's own exports spell numbers as they were hashed, so the slow way is seldom needed.
    let sound = HASHED_TEXT.with_borrow_mut(|text| hashes_right(text, false) || hashes_right(text, true));
    let number = |value: &RawValue| value.get().parse::<f64>().ok();
    let mut findings = Vec::new();
    ForeignRecord {
        gi: ["gi", "gi_score", "gi_at_seal"].iter().find_map(|key| number(event.payload.get(key)?)),
        time_ms: checked_time(&event.timestamp, &mut findings),
        hash_holds: Some(sound),
        link: previous.zip(hash).map(|(previous, hash)| Link { previous, hash, sound, number: None }),
        filters: [&event.event_type, &event.civic_id, &event.lab_source]
            .map(|value| xxhash_rust::xxh3::xxh3_64(value.as_bytes()) as u32),
        id: Some(event.event_id),
        findings,
        ..ForeignRecord::default()
    }
}
