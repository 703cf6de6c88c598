//! The specification's DVA event.

use super::civic_entry::stored_hash;
use super::*;
use crate::protocol::{IntegrityDomain, Intent, SignalLevel, Tier};
use enum_map::EnumMap;

pub(super) const FORMAT: CodedFormat = CodedFormat {
    name: "dva_event",
    at_best: Intactness::RecordsOnly,
    cannot_prove: "DVA events have no key and no chain: they cannot prove who wrote them, or that none was deleted, reordered or rewritten with a new hash.",
    recognises: |record| has_keys(record, &["event_id", "integrity_domains"]),
    read: |text, _| first(text, convert),
};

#[derive(Deserialize)]
struct DvaEvent<'a> {
    #[serde(borrow)]
    event_id: Cow<'a, str>,
    timestamp: &'a RawValue,
    dva_tier: Option<Tier>,
    integrity_domains: EnumMap<IntegrityDomain, DomainSignal>,
    actions: Vec<&'a str>,
    gi_score: Option<Gi>,
    safe_stop: Option<StatedStop>,
    consensus: Option<StatedConsensus>,
    human_review: Option<HumanReview>,
    #[serde(default)]
    metadata: EventMetadata<'a>,
}

#[derive(Deserialize)]
struct DomainSignal {
    signal: SignalLevel,
}

#[derive(Deserialize)]
struct StatedStop {
    triggered: Option<bool>,
}

#[derive(Deserialize)]
struct StatedConsensus {
    achieved: Option<bool>,
}

/// Only `hash` is the specification's. Our exports add the rest.
#[derive(Default, Deserialize)]
struct EventMetadata<'a> {
    hash: Option<&'a str>,
    hash_of: Option<&'a str>,
    decision: Option<StatedOutcome>,
    intent: Option<Intent>,
}

fn convert<'a>(event: DvaEvent<'a>, stored: &str) -> ForeignRecord<'a> {
    let (published, metadata) = (event.actions.contains(&"publish"), event.metadata);
    let mut findings = Vec::new();
    let claims = Claims {
        tier: event.dva_tier,
        intent: metadata.intent.or(published.then_some(Intent::Publish)),
        gi: event.gi_score.map(|gi| gi.1),
        outcome: metadata.decision.map(|stated| stated.0),
        released: published || metadata.decision.is_some_and(StatedOutcome::is_ok),
        by_human: event.human_review.unwrap_or_default().approved == Some(true),
        consensus_met: event.consensus.and_then(|consensus| consensus.achieved),
        signals: Some(event.integrity_domains.map(|_, domain| domain.signal.0)),
        safe_stopped: event.safe_stop.and_then(|stop| stop.triggered),
        ..Claims::default()
    };
    ForeignRecord {
        id: Some(event.event_id),
        gi: event.gi_score.map(|gi| gi.0),
        time_ms: checked_time(unquoted(event.timestamp), &mut findings),
        hash_holds: stored_hash(stored, metadata.hash_of, metadata.hash)
            .map(|(holds, tail)| holds && tail == "}}"),
        claims: Some(Box::new(claims)),
        findings,
        ..ForeignRecord::default()
    }
}
