//! The guarantee, against worlds whose true error rate at every threshold is known.

use super::*;
use crate::calibrate::known_truth::{ALPHA, DELTA, Draws, is_within_delta};
use crate::certificate::Grid;
use rayon::prelude::*;

const TRIALS: u64 = 300;

/// Scores are uniform, and a row with a score is wrong with this chance.
type Shape = fn(f64) -> f64;

/// The true error rate at threshold t is 0.2 (1 - t): exactly alpha at 0.5.
const STEADY: Shape = |score| 0.4 * (1.0 - score);
/// The top twentieth is often wrong, the middle seldom, and the bottom mostly.
const OVERCONFIDENT: Shape = |score| match score {
    0.95.. => 0.5,
    0.3.. => 0.01,
    _ => 0.6,
};
/// Every threshold is just unsafe, so each start of the ladder is one more chance to go wrong.
const JUST_UNSAFE: Shape = |_| ALPHA * 1.001;

fn true_rate(shape: Shape, threshold: Score) -> f64 {
    let low = threshold.to_f64();
    (0..1000).map(|slice| shape(low + (1.0 - low) * (f64::from(slice) + 0.5) / 1000.0)).sum::<f64>() / 1000.0
}

/// With `values`, scores are cut down to that many, so that rows tie.
fn rows(shape: Shape, trial: u64, count: u64, values: f64) -> Claim {
    let (mut draws, mut histogram) = (Draws::new(trial), Histogram::default());
    for _ in 0..count {
        let score = draws.uniform();
        histogram.add(Score::clamped((score * values).floor() / values), draws.uniform() >= shape(score));
    }
    let sample = CaseCurve { curve: histogram.curve(), cases: count };
    Claim { basis: Basis::Rows { sample, seed: trial }, alpha: ALPHA, delta: DELTA }
}

/// The lowest threshold whose observed error rate is within alpha.
fn naive(curve: &Curve) -> Option<Score> {
    curve.steps().iter().rfind(|step| step.passed.error_rate() <= Some(ALPHA)).map(|step| step.threshold)
}

fn violations(shape: Shape, picks: impl Iterator<Item = Option<Score>>) -> usize {
    picks.flatten().filter(|threshold| true_rate(shape, *threshold) > ALPHA + 1e-9).count()
}

#[test]
fn the_ladder_holds_whatever_the_shape_and_the_naive_threshold_does_not() {
    for (shape, values) in itertools::iproduct!([STEADY, OVERCONFIDENT, JUST_UNSAFE], [1000.0, 7.0]) {
        let claims: Vec<_> =
            (0..TRIALS).into_par_iter().map(|trial| rows(shape, trial, 1000, values)).collect();
        let picks = claims.iter().map(|claim| claim.conclusion().threshold());
        assert!(is_within_delta(violations(shape, picks), TRIALS), "{values} values");
        if values == 1000.0 {
            let picks = claims.iter().map(|claim| naive(&claim.samples()[0].curve));
            assert!(!is_within_delta(violations(shape, picks), TRIALS));
        }
    }
}

#[test]
fn a_judge_whose_top_scores_are_overconfident_is_certified_under_them() {
    let approves_most = |trial: &u64| {
        rows(OVERCONFIDENT, *trial, 2000, 1000.0)
            .conclusion()
            .threshold()
            .is_some_and(|found| found.to_f64() < 0.35)
    };
    assert!((0..50).filter(approves_most).count() >= 48);
}

#[test]
fn unattainable_is_said_only_when_it_is_shown() {
    let unattainable = |shape: Shape, count| {
        (0..TRIALS)
            .filter(|trial| rows(shape, *trial, count, 1000.0).conclusion() == Conclusion::Unattainable)
            .count()
    };
    assert!(is_within_delta(unattainable(|_| ALPHA, 200), TRIALS));
    assert!(unattainable(|_| 0.4, 1000) as u64 >= TRIALS - 3);
}

#[test]
fn the_range_of_more_rows_holds_a_number_that_would_do() {
    let flat: Shape = |_| ALPHA / 2.0;
    let ranges: Vec<_> = (0..TRIALS)
        .filter_map(|trial| match rows(flat, trial, 150, 1000.0).conclusion() {
            Conclusion::NeedsMoreRows(more) => Some(more),
            _ => None,
        })
        .collect();
    // From this many rows in all, about half of the draws certify.
    let enough = 200;
    let certified =
        (0..TRIALS).filter(|trial| rows(flat, *trial, enough, 1000.0).conclusion().threshold().is_some());
    assert!((120..210).contains(&certified.count()));
    let holds = |more: &&MoreRows| (more.low..=more.high.unwrap_or(u64::MAX)).contains(&(enough - 150));
    assert!(ranges.iter().filter(holds).count() * 10 >= ranges.len() * 7);
}

#[test]
fn betting_holds_on_runs_that_share_their_luck_where_the_ladder_does_not() {
    let game = Game { alpha: ALPHA, rows_max: 40 };
    let picks = |trial| {
        let (mut draws, mut histogram, mut runs) = (Draws::new(trial), Histogram::default(), Runs::default());
        for run in 0..600 {
            let severity = if draws.uniform() < 0.4 { 2.5 } else { 0.0 };
            let mut rows = [(); 40].map(|()| {
                let score = draws.uniform();
                (Grid::Unit.floor(Score::clamped(score)), draws.uniform() >= severity * STEADY(score))
            });
            rows.iter().for_each(|(score, right)| histogram.add(*score, *right));
            runs.add(run, game, &mut rows);
        }
        let sample = CaseCurve { curve: histogram.curve(), cases: 24_000 };
        let by_runs =
            Basis::Runs { samples: vec![sample.clone()], totals: vec![runs.totals()], rows_max: 40 };
        [by_runs, Basis::Rows { sample, seed: trial }]
            .map(|basis| Claim { basis, alpha: ALPHA, delta: DELTA }.conclusion().threshold())
    };
    let picks: Vec<_> = (0..150).into_par_iter().map(picks).collect();
    let holds =
        |method: usize| is_within_delta(violations(STEADY, picks.iter().map(|picks| picks[method])), 150);
    assert!(picks.iter().filter(|picks| picks[0].is_some()).count() > 135);
    assert_eq!([holds(0), holds(1)], [true, false]);
}

#[test]
fn random_labels_pass_the_check_and_labels_that_follow_the_score_do_not() {
    let doubts = |chance: fn(f64) -> f64| {
        let is_doubted = |trial: &u64| {
            let (mut draws, mut labelled, mut all) =
                (Draws::new(*trial), Histogram::default(), Histogram::default());
            for _ in 0..2000 {
                let score = draws.uniform();
                all.add(Score::clamped(score), true);
                if draws.uniform() < chance(score) {
                    labelled.add(Score::clamped(score), true);
                }
            }
            labels_follow_score(&labelled.curve(), &all.curve(), 1.0, 1).is_some()
        };
        (0..100).filter(is_doubted).count()
    };
    assert!(doubts(|_| 0.2) <= 1);
    assert_eq!(doubts(|score| 0.1 + 0.3 * score), 100);
    assert_eq!(doubts(|score| if (0.4..0.6).contains(&score) { 0.05 } else { 0.25 }), 100);
}
