//! An event of a Civic Ledger export.

use super::python_json::Writer;
use super::*;
use crate::ledger::line::from_hex;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

pub(crate) const FORMAT: Format = Format {
    name: "civic_ledger_export",
    at_best: Intactness::Intact,
    cannot_prove: "A Civic Ledger export has no key: it cannot prove who wrote it, or rule out a full rewrite, a character moved between two neighbouring fields, or (without --tip or the service's info file) a cut tail. Its events are not decisions.",
    recognises: |record| has_keys(record, &["event_hash", "previous_hash"]),
    read: |text| first(text, convert),
};

#[derive(Deserialize)]
struct Event<'a> {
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

fn convert<'a>(event: Event<'a>, stored: &str) -> Record<'a> {
    let (previous, hash) = (from_hex(event.previous_hash.as_bytes()), from_hex(event.event_hash.as_bytes()));
    let hashes_right = |respell: bool| {
        let mut writer = Writer { out: Vec::with_capacity(stored.len()), respell };
        [&event.event_id, &event.event_type, &event.civic_id, &event.lab_source]
            .iter()
            .for_each(|part| writer.out.extend_from_slice(part.as_bytes()));
        let written = writer.object(&event.payload, 0);
        [&*event.timestamp, event.previous_hash]
            .iter()
            .for_each(|part| writer.out.extend_from_slice(part.as_bytes()));
        written.is_some() && hash == Some(Sha256::digest(&writer.out).into())
    };
    // The service's own exports spell numbers as they were hashed, so the slow way is seldom needed.
    let sound = hashes_right(false) || hashes_right(true);
    let number = |value: &RawValue| value.get().parse::<f64>().ok();
    Record {
        gi: ["gi", "gi_score", "gi_at_seal"].iter().find_map(|key| number(event.payload.get(key)?)),
        time_ms: time_ms(&event.timestamp),
        hash_holds: Some(sound),
        link: previous.zip(hash).map(|(previous, hash)| Link { previous, hash, sound, number: None }),
        id: Some(event.event_id),
        ..Record::default()
    }
}
