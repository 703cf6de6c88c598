//! The broker's attestation of a request that passed its gate.

use super::*;
use crate::files::json::{Object, Plain};
use itertools::Itertools;
use sha2::{Digest, Sha256};

/// The broker hashes an earlier clock reading than the one that it stores.
const CLOCK_LAG_MS_MAX: i64 = 1000;

pub(super) const FORMAT: CodedFormat = CodedFormat {
    name: "broker_attestation",
    at_best: Intactness::RecordsOnly,
    cannot_prove: "Broker attestations have no key and no chain: they cannot prove who wrote them, or that none was deleted, reordered or rewritten with a new hash. A request under the broker's own threshold leaves no record.",
    recognises: |record| {
        record.get("source").is_some_and(|source| source == "memt_router")
            || has_keys(record, &["attestation_hash", "task_id"])
    },
    read: |text, policy| first(text, |stored, _| convert(stored, policy)),
};

#[derive(Deserialize)]
struct Attestation<'a> {
    #[serde(borrow)]
    task_id: Cow<'a, str>,
    gi_score: Gi,
    decision: &'a str,
    risk: &'a str,
    kind: &'a str,
    dva_tier: &'a str,
    engines: Vec<ListedEngine<'a>>,
    attestation_hash: &'a str,
    timestamp: &'a str,
}

fn convert<'a>(stored: Attestation<'a>, policy: &Policy) -> ForeignRecord<'a> {
    let time_ms = iso_ms(stored.timestamp);
    let claims = (|| -> crate::Result<_> {
        let outcome = LoggedOutcome::parse(stored.decision)?;
        Ok(Claims {
            kind: Some(policy.kinds.parse(stored.kind)?),
            risk: Some(stored.risk.parse()?),
            routed: Some(stored.dva_tier.parse()?),
            gi: Some(stored.gi_score.1),
            outcome: Some(outcome),
            released: outcome == LoggedOutcome::APPROVED,
            engines: Some(answerers(policy, stored.engines.iter().map(ListedEngine::name))),
            ..Claims::default()
        })
    })();
    ForeignRecord {
        gi: Some(stored.gi_score.0),
        time_ms,
        hash_holds: Some(time_ms.is_some_and(|time_ms| hash_holds(&stored, time_ms))),
        findings: claims.as_ref().err().map(|error| Finding::bad_value(error.cause())).into_iter().collect(),
        claims: claims.ok().map(Box::new),
        id: Some(stored.task_id),
        ..ForeignRecord::default()
    }
}

fn hash_holds(stored: &Attestation, time_ms: i64) -> bool {
    let Some(expected) = crate::ledger::line::from_hex::<32>(stored.attestation_hash.as_bytes()) else {
        return false;
    };
    let engines =
        stored.engines.iter().flat_map(|engine| [",", engine.name(), ":", &engine.role]).skip(1).join("");
    let mut text = Vec::with_capacity(320);
    Object::new(&mut text)
        .field("taskId", &*stored.task_id)
        .field("giScore", JsNumber(stored.gi_score.0))
        .field("decision", Plain(stored.decision))
        .field("engines", engines)
        .field("kind", Plain(stored.kind))
        .field("risk", Plain(stored.risk))
        .field("dvaTier", Plain(stored.dva_tier));
    let before_time = Sha256::new_with_prefix(text).chain_update(",\"timestamp\":");
    (0..=CLOCK_LAG_MS_MAX).any(|lag| {
        before_time
            .clone()
            .chain_update(itoa::Buffer::new().format(time_ms - lag))
            .chain_update("}")
            .finalize()
            == expected
    })
}
