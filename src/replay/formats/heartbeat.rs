//! A heartbeat: a reading of GI at a time, in either of its two families.

use super::*;
use crate::replay::finding::Damage;

pub(crate) const FORMAT: Format = Format {
    name: "heartbeat",
    at_best: Intactness::Unverifiable,
    cannot_prove: "Heartbeats have no hash, link or signature, and are not decisions: only their values and timing can be described.",
    recognises: |record| {
        record.contains_key("timestamp")
            && (record.contains_key("gi")
                || record.get("signals").is_some_and(|signals| signals.get("gi").is_some()))
    },
    read: |text| first(text, convert),
};

#[derive(Deserialize)]
struct Heartbeat {
    timestamp: Value,
    gi: Option<Gi>,
    #[serde(default)]
    signals: Value,
    #[serde(default)]
    source: Value,
}

fn convert<'a>(beat: Heartbeat, _: &str) -> Record<'a> {
    let gi = beat.gi.or_else(|| Gi::try_from(beat.signals.get("gi")?.as_f64()?).ok()).map(|gi| gi.0);
    let time_ms = beat.timestamp.as_str().and_then(time_ms);
    let faults = [
        gi.is_none().then(|| "it has no GI from 0 to 1".into()),
        time_ms.is_none().then(|| format!("its timestamp {} is not a time", beat.timestamp)),
    ];
    let findings = faults
        .into_iter()
        .flatten()
        .map(|fault: String| Finding::damage(Damage::Unreadable, fault))
        .collect();
    Record { gi, time_ms, is_mock: beat.source == "mock", findings, ..Record::default() }
}
