//! Heartbeats and other readings of GI, put through the gates and the integrity bands.
//!
//! GI is not MII and a heartbeat is not a decision, so all of this is hypothetical and none of it is a breach.

use crate::pipeline::integrity::band;
use crate::policy::Policy;
use crate::protocol::{Band, Score, Tier};
use crate::replay::times::timestamp;
use enum_map::EnumMap;
use itertools::Itertools;
use serde::Serialize;

const HOUR_MS: f64 = 3_600_000.0;
/// Heartbeats are about hourly. In a sparser series, a gap is twice its usual interval.
const GAP_HOURS_MIN: f64 = 2.0;

#[derive(Clone, Copy)]
pub(crate) struct GiReading {
    pub time_ms: i64,
    pub gi: f64,
    pub is_mock: bool,
}

#[derive(Serialize)]
pub(crate) struct ReadingHistory {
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
    /// A reading is not taken to stand for longer than this.
    pub gap_from_hours: f64,
    /// Every longer gap, longest first.
    pub gaps: Vec<ReadingGap>,
}

#[derive(Default, Serialize)]
pub(crate) struct InBand {
    pub readings: usize,
    pub hours: f64,
}

#[derive(Serialize)]
pub(crate) struct ReadingGap {
    pub hours: f64,
    pub after: String,
    pub until: String,
}

impl ReadingHistory {
    pub fn new(policy: &Policy, mut readings: Vec<GiReading>) -> Option<Self> {
        readings.sort_by(|a, b| a.time_ms.cmp(&b.time_ms).then(a.gi.total_cmp(&b.gi)));
        let band_of = |reading: &GiReading| band(&policy.integrity, Score::clamped(reading.gi));
        let reaching = |threshold: Score| {
            readings.iter().filter(|reading| Score::clamped(reading.gi) >= threshold).count()
        };
        let spans: Vec<_> = readings
            .iter()
            .tuple_windows()
            .map(|(a, b)| (a, b, (b.time_ms - a.time_ms) as f64 / HOUR_MS))
            .collect();
        let mut bands = EnumMap::<Band, InBand>::default();
        readings.iter().for_each(|reading| bands[band_of(reading)].readings += 1);
        let longest_first: Vec<_> = spans.iter().sorted_by(|a, b| b.2.total_cmp(&a.2)).collect();
        let middle = |index: usize| longest_first.get(index).map(|span| span.2 * 3600.0);
        let median_gap_s = middle(spans.len() / 2)
            .zip(middle(spans.len().saturating_sub(1) / 2))
            .map(|(a, b)| a.midpoint(b));
        let usual_hours = median_gap_s.unwrap_or(0.0) / 3600.0;
        let gap_from_hours =
            if usual_hours > GAP_HOURS_MIN { (2.0 * usual_hours).round() } else { GAP_HOURS_MIN };
        spans
            .iter()
            .for_each(|(reading, _, hours)| bands[band_of(reading)].hours += hours.min(gap_from_hours));
        let gap = |(after, until, hours): &&(&GiReading, &GiReading, f64)| ReadingGap {
            hours: *hours,
            after: timestamp(after.time_ms),
            until: timestamp(until.time_ms),
        };
        Some(Self {
            hypothetical: "Readings are not decisions, and the bands are meant for another score, MII. So this only shows what the thresholds and bands would do, and none of it is a breach.",
            readings: readings.len(),
            marked_mock: readings.iter().filter(|reading| reading.is_mock).count(),
            first: timestamp(readings.first()?.time_ms),
            last: timestamp(readings.last()?.time_ms),
            passing: EnumMap::from_fn(|tier| policy.tiers[tier].threshold.score().map_or(0, reaching)),
            passing_publish_gate: reaching(policy.gate.publish),
            entries_into_halt: readings
                .iter()
                .map(band_of)
                .dedup()
                .filter(|band| *band == Band::Halt)
                .count(),
            median_gap_s,
            gap_from_hours,
            gaps: longest_first.iter().take_while(|span| span.2 > gap_from_hours).map(gap).collect(),
            bands,
        })
    }
}
