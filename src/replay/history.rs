//! A history of heartbeats, put through the gates and the integrity bands.
//!
//! GI is not MII and a heartbeat is not a decision, so all of this is hypothetical and none of it is a breach.

use super::foreign::Beat;
use crate::pipeline::integrity::band;
use crate::policy::Policy;
use crate::protocol::{Band, Score, Tier};
use enum_map::EnumMap;
use itertools::Itertools;
use serde::Serialize;

const HOUR_MS: f64 = 3_600_000.0;
/// Heartbeats are about hourly. A reading is not taken to stand for longer than this.
const GAP_HOURS: f64 = 2.0;

#[derive(Serialize)]
pub(crate) struct History {
    pub hypothetical: &'static str,
    pub readings: usize,
    pub marked_mock: usize,
    pub first: String,
    pub last: String,
    /// Readings that reach each tier's threshold.
    pub passing: EnumMap<Tier, usize>,
    pub passing_publish_gate: usize,
    pub bands: EnumMap<Band, InBand>,
    pub entries_into_halt: usize,
    pub median_gap_s: Option<f64>,
    /// Every gap of over two hours, longest first.
    pub gaps: Vec<Gap>,
}

#[derive(Default, Serialize)]
pub(crate) struct InBand {
    pub readings: usize,
    pub hours: f64,
}

#[derive(Serialize)]
pub(crate) struct Gap {
    pub hours: f64,
    pub after: String,
    pub until: String,
}

pub(crate) fn timestamp(time_ms: i64) -> String {
    jiff::Timestamp::from_millisecond(time_ms).map_or_else(|_| time_ms.to_string(), |time| time.to_string())
}

impl History {
    pub fn new(policy: &Policy, mut beats: Vec<Beat>) -> Option<Self> {
        beats.sort_by_key(|beat| beat.time_ms);
        let band_of = |beat: &Beat| band(&policy.integrity, Score::clamped(beat.gi));
        let reaching =
            |threshold: Score| beats.iter().filter(|beat| Score::clamped(beat.gi) >= threshold).count();
        let spans: Vec<_> = beats
            .iter()
            .tuple_windows()
            .map(|(a, b)| (a, b, (b.time_ms - a.time_ms) as f64 / HOUR_MS))
            .collect();
        let mut bands = EnumMap::<Band, InBand>::default();
        beats.iter().for_each(|beat| bands[band_of(beat)].readings += 1);
        spans.iter().for_each(|(beat, _, hours)| bands[band_of(beat)].hours += hours.min(GAP_HOURS));
        let longest_first: Vec<_> = spans.iter().sorted_by(|a, b| b.2.total_cmp(&a.2)).collect();
        let middle = |index: usize| longest_first.get(index).map(|span| span.2 * 3600.0);
        let gap = |(after, until, hours): &&(&Beat, &Beat, f64)| Gap {
            hours: *hours,
            after: timestamp(after.time_ms),
            until: timestamp(until.time_ms),
        };
        Some(Self {
            hypothetical: "GI is not MII, and a heartbeat is not a decision: this shows what the gates and bands would do, and is no breach.",
            readings: beats.len(),
            marked_mock: beats.iter().filter(|beat| beat.is_mock).count(),
            first: timestamp(beats.first()?.time_ms),
            last: timestamp(beats.last()?.time_ms),
            passing: EnumMap::from_fn(|tier| policy.tiers[tier].threshold.score().map_or(0, reaching)),
            passing_publish_gate: reaching(policy.gate.publish),
            entries_into_halt: beats.iter().map(band_of).dedup().filter(|band| *band == Band::Halt).count(),
            median_gap_s: middle(spans.len() / 2)
                .zip(middle(spans.len().saturating_sub(1) / 2))
                .map(|(a, b)| a.midpoint(b)),
            gaps: longest_first.iter().take_while(|span| span.2 > GAP_HOURS).map(gap).collect(),
            bands,
        })
    }
}
