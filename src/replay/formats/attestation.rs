//! Attestations: the broker's, which have a hash, and the specification's by tier, which have none.

use super::*;
use crate::files::json::{Object, Plain};
use crate::protocol::{Engine, Intent, Kind, Risk, Tier};
use crate::replay::finding::Damage;
use itertools::Itertools;
use sha2::{Digest, Sha256};

/// The broker hashes an earlier clock reading than the one that it stores.
const CLOCK_LAG_MS_MAX: i64 = 1000;

pub(super) const BROKER: Format = Format {
    name: "broker_attestation",
    at_best: Intactness::RecordsOnly,
    cannot_prove: "Broker attestations have no key and no chain: they cannot prove who wrote them, or that none was deleted, reordered or rewritten with a new hash. A request under the broker's own threshold leaves no record.",
    recognises: |record| {
        record.get("source").is_some_and(|source| source == "memt_router")
            || has_keys(record, &["attestation_hash", "task_id"])
    },
    read: |text| first(text, from_broker),
};

pub(super) const BY_TIER: Format = Format {
    name: "tier_attestation",
    at_best: Intactness::Unverifiable,
    cannot_prove: "Tier attestations have no hash: they cannot prove that they are unchanged, complete or authentic.",
    recognises: |record| has_keys(record, &["task_id", "dva_tier", "decision"]),
    read: |text| first(text, from_tier),
};

#[derive(Deserialize)]
struct FromBroker<'a> {
    #[serde(borrow)]
    task_id: Cow<'a, str>,
    gi_score: Gi,
    decision: &'a str,
    risk: &'a str,
    kind: &'a str,
    dva_tier: &'a str,
    engines: Vec<Listed<'a>>,
    attestation_hash: &'a str,
    timestamp: &'a str,
}

fn from_broker<'a>(stored: FromBroker<'a>, _: &str) -> Record<'a> {
    let time_ms = time_ms(stored.timestamp);
    let claims = (|| -> crate::Result<_> {
        Ok(Claims {
            kind: Some(stored.kind.parse()?),
            risk: Some(stored.risk.parse()?),
            routed: Some(stored.dva_tier.parse()?),
            gi: Some(stored.gi_score.1),
            released: Status::try_from(stored.decision.to_owned())?.is_ok(),
            // The broker never lists echo.
            engines: Some((engine_set(stored.engines.iter().map(|engine| &*engine.id)), Engine::Echo.into())),
            ..Claims::default()
        })
    })();
    Record {
        gi: Some(stored.gi_score.0),
        time_ms,
        hash_holds: Some(time_ms.is_some_and(|time_ms| hash_holds(&stored, time_ms))),
        findings: claims
            .as_ref()
            .err()
            .map(|error| Finding::damage(Damage::Unreadable, error.cause()))
            .into_iter()
            .collect(),
        claims: claims.ok(),
        id: Some(stored.task_id),
        ..Record::default()
    }
}

fn hash_holds(stored: &FromBroker, time_ms: i64) -> bool {
    let Some(expected) = crate::ledger::line::from_hex::<32>(stored.attestation_hash.as_bytes()) else {
        return false;
    };
    let engines =
        stored.engines.iter().flat_map(|engine| [",", &engine.id, ":", &engine.role]).skip(1).join("");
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

/// The fields after `human_review` are not the specification's, but our exports have them.
#[derive(Deserialize)]
struct FromTier<'a> {
    #[serde(borrow)]
    task_id: Cow<'a, str>,
    dva_tier: Option<Tier>,
    gi_score: Option<Gi>,
    engines: Option<Vec<Listed<'a>>>,
    decision: Status,
    consensus: Option<Quorum>,
    human_review: Option<HumanReview>,
    routed_tier: Option<Tier>,
    kind: Option<Kind>,
    risk: Option<Risk>,
    intent: Option<Intent>,
}

#[derive(Deserialize)]
struct Quorum {
    quorum_met: Option<bool>,
}

fn from_tier<'a>(stored: FromTier<'a>, _: &str) -> Record<'a> {
    let claims = Claims {
        kind: stored.kind,
        risk: stored.risk,
        routed: stored.routed_tier.or(stored.dva_tier),
        tier: stored.dva_tier,
        intent: stored.intent,
        gi: stored.gi_score.map(|gi| gi.1),
        released: stored.decision.is_ok(),
        by_human: stored.human_review.unwrap_or_default().approved == Some(true),
        engines: stored
            .engines
            .map(|engines| (engine_set(engines.iter().map(|engine| &*engine.id)), Default::default())),
        consensus_met: stored.consensus.and_then(|consensus| consensus.quorum_met),
        ..Claims::default()
    };
    Record {
        id: Some(stored.task_id),
        gi: stored.gi_score.map(|gi| gi.0),
        claims: Some(claims),
        ..Record::default()
    }
}
