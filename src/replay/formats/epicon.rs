//! An entry of the EPICON feed, which records a commit. Its earliest entries have no hash.

use super::python_json::{PythonWriter, Style};
use super::*;
use crate::replay::finding::Damage;

pub(super) const FORMAT: CodedFormat = CodedFormat {
    name: "epicon_feed",
    at_best: Intactness::RecordsOnly,
    cannot_prove: "An EPICON hash covers only the entry's node, commit and title, and there is no key or chain: the feed cannot prove its times or authors, or that no entry was deleted or rewritten with a new hash.",
    recognises: |record| {
        has_keys(record, &["node_id", "sha", "title"])
            && (has_keys(record, &["source_hash"]) || record["type"] == EVENT_TYPE)
    },
    read: |text, _| first(text, convert),
};

const EVENT_TYPE: &str = "mesh-commit";

#[derive(Deserialize)]
struct FeedEntry {
    id: Option<String>,
    node_id: String,
    sha: String,
    title: String,
    timestamp: Option<Box<RawValue>>,
    source_hash: Option<String>,
    idempotency_key: Option<String>,
}

fn convert<'a>(entry: FeedEntry, _: &str) -> ForeignRecord<'a> {
    let hashed = serde_json::json!({"node_id": entry.node_id, "event_type": EVENT_TYPE, "sha": entry.sha, "message": entry.title});
    let mut text = Vec::new();
    PythonWriter { out: &mut text, style: Style::Default, respell: false }.value(&hashed.to_string(), 0);
    let mut findings = Vec::new();
    // The feed gained both fields at once, and the key quotes the hash.
    if entry.source_hash.is_none() && entry.idempotency_key.is_some() {
        findings.push(Finding::damage(
            Damage::Hash,
            "its hash was removed: it has an idempotency_key and no source_hash",
        ));
    }
    ForeignRecord {
        id: entry.id.map(Cow::Owned),
        time_ms: entry.timestamp.and_then(|stored| checked_time(unquoted(&stored), &mut findings)),
        hash_holds: entry.source_hash.map(|hash| hash == crate::files::sha256_hex(&text)),
        findings,
        ..ForeignRecord::default()
    }
}
