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
    read: |text, _| match as_the_service_writes(text) {
        Some((event, length)) => Ok((convert(event, text), length)),
        None => first(text, convert),
    },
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

/// The service's own spelling: its keys in its order, with no spaces and no escapes outside the payload.
/// Matching keys in general takes a fifth of a long chain's time. Anything else is left to serde.
#[inline]
fn as_the_service_writes(text: &str) -> Option<(CivicEvent<'_>, usize)> {
    #[inline]
    fn string_after<'a>(opening: &str, rest: &mut &'a str) -> Option<&'a str> {
        let inside = rest.strip_prefix(opening)?;
        let (value, after) = inside.split_at(memchr::memchr(b'"', inside.as_bytes())?);
        *rest = &after[1..];
        let is_plain = value.bytes().fold(true, |is_plain, byte| is_plain & (byte >= b' ') & (byte != b'\\'));
        is_plain.then_some(value)
    }
    let rest = &mut &*text;
    let event = CivicEvent {
        event_id: string_after(r#"{"event_id":""#, rest)?.into(),
        event_type: string_after(r#","event_type":""#, rest)?.into(),
        civic_id: string_after(r#","civic_id":""#, rest)?.into(),
        lab_source: string_after(r#","lab_source":""#, rest)?.into(),
        payload: {
            let stored = rest.strip_prefix(r#","payload":"#)?;
            let mut stream = serde_json::Deserializer::from_str(stored).into_iter();
            let payload = stream.next()?.ok()?;
            *rest = &stored[stream.byte_offset()..];
            payload
        },
        timestamp: string_after(r#","timestamp":""#, rest)?.into(),
        previous_hash: string_after(r#","previous_hash":""#, rest)?,
        event_hash: string_after(r#","event_hash":""#, rest)?,
    };
    if let Some(after) = rest.strip_prefix(r#","signature":null"#) {
        *rest = after;
    } else if !rest.starts_with('}') {
        string_after(r#","signature":""#, rest)?;
    }
    Some((event, text.len() - rest.strip_prefix('}')?.len()))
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
