//! The walk: certify thresholds from strict to lax, each on its own rows in one fixed random order.
//!
//! The shuffle and the rungs are part of format 1 of a batch folder. docs/proofs.md has the proof.

use super::boundary::Boundary;
use crate::certificate::ScoringRule;
use crate::protocol::Score;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A tenth of the pool, up to this many rows, is set aside to place the rungs.
const SET_ASIDE_MAX: usize = 2000;
/// Nobody labels so far into the order, unless alpha is tiny.
const STREAM_MAX: f64 = 100_000.0;
/// The first rung has at least this many times 1/alpha rows, or it could hardly pass.
const FIRST_RUNG_ERRORS_MIN: f64 = 12.0;

/// What a walk fixes before any label is seen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WalkSettings {
    /// The highest error rate among approved rows.
    pub alpha: f64,
    /// The chance that the guarantee fails.
    pub delta: f64,
    /// The share of rows that the first threshold approves.
    pub start: f64,
}

impl Default for WalkSettings {
    fn default() -> Self {
        Self { alpha: 0.05, delta: 0.05, start: 0.05 }
    }
}

/// A pool's rows in a seeded order: first those set aside, then the stream that is tested.
pub struct Shuffle {
    pub(super) set_aside: Vec<usize>,
    stream: Vec<usize>,
}

impl Shuffle {
    /// Orders rows, each given as its index and a hash of its id, and sets at least `set_aside_min` aside.
    pub fn new(
        rows: impl Iterator<Item = (usize, u64)>,
        seed: u64,
        alpha: f64,
        set_aside_min: usize,
    ) -> Self {
        let mut order = rows.map(|(row, id)| (xxh3_64_with_seed(&id.to_le_bytes(), seed), row)).collect_vec();
        let set_aside = order.len().div_ceil(10).min(SET_ASIDE_MAX).max(set_aside_min).min(order.len());
        let kept = set_aside + STREAM_MAX.max(1000.0 / alpha) as usize;
        if kept < order.len() {
            order.select_nth_unstable(kept);
            order.truncate(kept);
        }
        order.sort_unstable();
        let mut rows = order.into_iter().map(|(_, row)| row).collect_vec();
        Self { stream: rows.split_off(set_aside), set_aside: rows }
    }
}

/// One candidate threshold.
pub(super) struct Rung {
    pub threshold: Score,
    /// How many rows of the stream pass it.
    pub rows: usize,
    pub boundary: Boundary,
}

/// A row of the stream, with the strictest rung that it passes.
#[derive(Clone, Copy)]
pub(super) struct StreamRow {
    pub row: usize,
    pub rung: usize,
}

/// How far one threshold's test has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RungTest {
    /// The threshold.
    pub threshold: Score,
    /// How many of its rows, from the first, have labels.
    pub labelled: usize,
    /// How many of those are wrong.
    pub wrong: usize,
    /// Whether it is certified.
    pub passed: bool,
}

/// The method behind `label`, for a caller who keeps the rows and labels.
///
/// Its functions take the labels so far, by row: whether each answer was right, if that is known.
/// The guarantee holds whichever rows have labels, and whenever the caller stops.
pub struct Walk {
    pub(super) settings: WalkSettings,
    pub(super) rungs: Vec<Rung>,
    pub(super) stream: Vec<StreamRow>,
    /// With those that pass no rung.
    stream_rows: usize,
}

impl Walk {
    /// Places the rungs, given each row's score under the rule.
    pub fn new(
        shuffle: &Shuffle,
        scores: &[Option<Score>],
        rule: &ScoringRule,
        settings: WalkSettings,
    ) -> Self {
        let WalkSettings { alpha, delta, start } = settings;
        let stream_rows = shuffle.stream.len();
        let set_aside = shuffle.set_aside.iter().map(|row| scores[*row]).collect_vec();
        let best_first = set_aside.iter().flatten().sorted().rev().collect_vec();
        let first = start.max(FIRST_RUNG_ERRORS_MIN / alpha / stream_rows as f64).min(1.0);
        let later = (8..=100).step_by(2).map(|percent| f64::from(percent) / 100.0);
        let threshold_at = |share: f64| {
            let approved = (share * best_first.len() as f64 - 1e-9).ceil() as usize;
            let lowest = best_first.get(approved.max(1) - 1)?;
            Some(rule.stated(rule.grid().floor(**lowest), &set_aside))
        };
        let shares = std::iter::once(first).chain(later.filter(|share| *share > first));
        let thresholds = shares.filter_map(threshold_at).dedup().collect_vec();

        let place = |row: &usize| {
            let rung = thresholds.partition_point(|threshold| Some(*threshold) > scores[*row]);
            (rung < thresholds.len()).then_some(StreamRow { row: *row, rung })
        };
        let stream = shuffle.stream.iter().filter_map(place).collect_vec();
        let mut new_rows = vec![0; thresholds.len()];
        stream.iter().for_each(|entry| new_rows[entry.rung] += 1);
        let (mut rungs, mut rows) = (Vec::new(), 0);
        for (threshold, new_rows) in thresholds.into_iter().zip(new_rows) {
            rows += new_rows;
            rungs.push(Rung { threshold, rows, boundary: Boundary::new(alpha, delta, rows) });
        }
        Self { settings, rungs, stream, stream_rows }
    }

    /// Each certified threshold, strictest first, and then the open one, if any is left.
    pub fn tests(&mut self, labels: &[Option<bool>]) -> Vec<RungTest> {
        let mut tests = Vec::new();
        for (index, rung) in self.rungs.iter_mut().enumerate() {
            let mut test = RungTest { threshold: rung.threshold, labelled: 0, wrong: 0, passed: false };
            // Never past a row with no label: which rows get skipped may depend on their truth.
            for right in sequence(&self.stream, index).map_while(|entry| labels[entry.row]) {
                test.labelled += 1;
                test.wrong += usize::from(!right);
                test.passed = test.passed || test.wrong < rung.boundary.limit(test.labelled);
            }
            tests.push(test);
            if !test.passed {
                break;
            }
        }
        tests
    }

    /// The laxest certified threshold.
    pub fn certified(&mut self, labels: &[Option<bool>]) -> Option<Score> {
        self.tests(labels).iter().rfind(|test| test.passed).map(|test| test.threshold)
    }

    /// A rung's labelled rows from its first, which are an even sample of the rows that pass it.
    pub(super) fn even_sample(&self, rung: usize, labels: &[Option<bool>]) -> Vec<usize> {
        sequence(&self.stream, rung).map(|entry| entry.row).take_while(|row| labels[*row].is_some()).collect()
    }

    /// The share of the stream that a rung approves.
    pub(super) fn share(&self, rung: usize) -> f64 {
        self.rungs[rung].rows as f64 / self.stream_rows.max(1) as f64
    }
}

/// The rows that a rung is tested on, in order.
pub(super) fn sequence(stream: &[StreamRow], rung: usize) -> impl Iterator<Item = StreamRow> {
    stream.iter().copied().filter(move |entry| entry.rung <= rung)
}
