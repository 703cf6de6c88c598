//! Certifying a threshold from independent rows: the guarded ladder, which docs/proofs.md proves.

use super::MoreRows;
use super::curve::{Curve, CurveStep, Passed};
use crate::protocol::Score;
use crate::stats::{Hypergeometric, normal, wilson};

/// The share of delta for the starts among the top fifth of the rows.
const EARLY_SHARE: f64 = 0.87;
/// The later starts, each as a share of the rows and a share of delta. They rescue a judge whose top scores
/// are overconfident, and cost a sound one little, as a walk that is still passing gains their shares too.
const LATE_STARTS: [(f64, f64); 5] = [(0.4, 0.02), (0.6, 0.04), (0.75, 0.02), (0.85, 0.04), (1.0, 0.01)];
/// The range of rows still needed allows for error rates this many standard errors from those seen.
const DOUBT: f64 = 1.28;

/// The fewest rows that can pass with no error among them.
pub(super) fn rows_min(alpha: f64, level: f64) -> f64 {
    (libm::log(level) / libm::log(1.0 - alpha)).ceil()
}

/// A number of top rows, past which the walk gains a share of delta.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Start {
    rows: u64,
    level: f64,
}

/// The starts, latest first. They depend on the number of rows alone.
fn starts(rows: u64, alpha: f64, delta: f64) -> Vec<Start> {
    let (fifth, least) = (rows as f64 / 5.0, rows_min(alpha, delta * EARLY_SHARE));
    let thirds = std::iter::successors(Some(fifth), |start| Some(start / 3.0));
    let mut early: Vec<_> = thirds.take_while(|start| *start >= 2.0 * least).collect();
    if early.is_empty() {
        early.push(least.max(fifth));
    }
    let early_share = EARLY_SHARE / early.len() as f64;
    let late = LATE_STARTS.map(|(place, share)| ((rows as f64 * place).max(least), share));
    // A start needs a row after it.
    let before_last = |start: f64| (start.ceil() as u64).min(rows.saturating_sub(1));
    let mut starts: Vec<_> = (early.into_iter().map(|start| (start, early_share)).chain(late))
        .map(|(start, share)| Start { rows: before_last(start), level: delta * share })
        .collect();
    starts.sort_by_key(|start| std::cmp::Reverse(start.rows));
    starts.dedup_by(|same, kept| {
        let is_same = same.rows == kept.rows;
        if is_same {
            kept.level += same.level;
        }
        is_same
    });
    starts
}

/// The top `rows` rows, which end among those that `laxer` adds to `stricter`. Those tie, so they are taken
/// in a random order, which is seeded by the counts so that the order of a table changes nothing.
fn top_rows(rows: u64, stricter: Passed, laxer: Passed, seed: u64) -> Passed {
    let tied = laxer.beyond(stricter);
    let words = [rows, stricter.approved, tied.approved, tied.wrong].map(u64::to_le_bytes);
    let uniform = xxhash_rust::xxh3::xxh3_64_with_seed(words.as_flattened(), seed) as f64 / u64::MAX as f64;
    let drawn = Hypergeometric::new(tied.approved, tied.wrong, rows - stricter.approved).quantile(uniform);
    Passed { approved: rows, wrong: stricter.wrong + drawn }
}

/// The certified thresholds, strictest first. The walk keeps its level while tests pass, and loses it at a failure.
pub(super) fn certified(curve: &Curve, alpha: f64, delta: f64, seed: u64) -> impl Iterator<Item = Score> {
    let mut starts = starts(curve.all().approved, alpha, delta);
    let (mut level, mut above) = (0.0, Passed::default());
    let after_test = move |level: f64, rows: Passed| {
        if level > 0.0 && rows.is_shown_under(alpha, level) { level } else { 0.0 }
    };
    curve.steps().iter().filter_map(move |&CurveStep { threshold, passed }| {
        while let Some(start) = starts.pop_if(|start| start.rows < passed.approved) {
            // Only a walk that begins afresh needs a test at its start, and nothing lies above the top of the scale.
            let needs_test = level == 0.0 && threshold < Score::ONE;
            level += start.level;
            if needs_test {
                above = top_rows(start.rows, above, passed, seed);
                level = after_test(level, above);
            }
        }
        (level, above) = (after_test(level, passed), passed);
        (level > 0.0).then_some(threshold)
    })
}

/// How many more cases it would take for some start to pass, by the normal approximation.
pub(super) fn more_rows(curve: &Curve, cases: u64, alpha: f64, delta: f64) -> MoreRows {
    // In a small table the first start is pushed down the rows. With enough rows it lies at the top fifth.
    let rows = curve.all().approved;
    let enough = rows.max(5 * rows_min(alpha, delta * EARLY_SHARE) as u64);
    let needed = |start: &Start, lean: fn(f64, f64) -> f64| {
        let top = curve.reaching((start.rows * rows / enough).max(1))?.passed;
        let spare = alpha - lean(top.error_rate()?, top.approved as f64);
        let to_pass = (normal::quantile(start.level) / spare).powi(2) * alpha * (1.0 - alpha);
        let approvals = to_pass.max(rows_min(alpha, start.level) + 1.0);
        (spare > 0.0).then(|| cases as f64 * (approvals / top.approved as f64 - 1.0))
    };
    let starts = starts(enough, alpha, delta);
    let least = |lean| starts.iter().filter_map(|start| needed(start, lean)).reduce(f64::min);
    MoreRows::new(
        cases,
        least(|rate, rows| wilson(rate, rows, DOUBT).low),
        least(|rate, _| rate),
        least(|rate, rows| wilson(rate, rows, DOUBT).high),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_starts_spend_exactly_delta() {
        for rows in [1, 2, 60, 100, 300, 5000, 1_000_000] {
            let spent: f64 = starts(rows, 0.05, 0.05).iter().map(|start| start.level).sum();
            assert!((spent - 0.05).abs() < 1e-12, "{rows}");
        }
        let rows: Vec<_> = starts(9000, 0.05, 0.05).iter().map(|start| start.rows).collect();
        assert_eq!(rows, [8999, 7650, 6750, 5400, 3600, 1800, 600, 200]);
    }

    #[test]
    fn no_luck_certifies_from_too_few_rows() {
        let certifies = |rows| {
            let curve = Curve::of_counts([(Score::clamped(0.9), [0, rows])]);
            certified(&curve, 0.05, 0.05, 1).next().is_some()
        };
        assert_eq!([58, 59, 60, 200].map(certifies), [false, false, true, true]);
    }
}
