//! The guarantee, against worlds whose true error rate at every threshold is known.

use super::betting::{self, Bet, Game, RunSums};
use super::grid::{self, Histogram, POINTS};
use super::source::{Simulated, Source};
use super::*;
use crate::Scenario;
use crate::sim::draws::{Dice, Purpose};

const ALPHA: f64 = 0.1;
const DELTA: f64 = 0.1;
const TRIALS: u64 = 200;

fn uniform(trial: u64, unit: u64, draw: u64) -> f64 {
    Dice::new(trial, Worlds::Main).rare(Purpose::Audit, [unit, draw, 0]) as f64 / u64::MAX as f64
}

/// The lowest threshold whose observed error rate is under alpha.
fn naive(histogram: &Histogram, alpha: f64) -> Option<usize> {
    histogram.curve().iter().rposition(|passed| passed.error_rate().is_some_and(|rate| rate <= alpha))
}

/// Scores are uniform, and a row is wrong with probability 0.4 (1 - score) on average, so the true
/// error rate at threshold t is 0.2 (1 - t): exactly alpha at 0.5.
fn is_unsafe(point: Option<usize>) -> bool {
    point.is_some_and(|point| grid::threshold(point).to_f64() < 0.5)
}

fn row(trial: u64, unit: u64, index: u64, severity: f64) -> (Score, bool) {
    let score = uniform(trial, unit, 2 * index + 1);
    (Score::clamped(score), uniform(trial, unit, 2 * index + 2) >= severity * 0.4 * (1.0 - score))
}

/// A method with violation rate delta stays under this in all but one of a thousand seedings.
fn within_delta(violations: usize, trials: u64) -> bool {
    crate::stats::binomial_cdf(violations as f64 - 0.5, trials as f64, DELTA) < 0.999 || violations == 0
}

#[test]
fn the_ladder_holds_on_independent_rows_and_the_naive_threshold_does_not() {
    let picks = |trial| {
        let mut histogram = Histogram::default();
        (0..2000).map(|unit| row(trial, unit, 0, 1.0)).for_each(|(score, right)| histogram.add(score, right));
        (ladder::certified(&histogram.curve(), 2000, ALPHA, DELTA, 1.0).last(), naive(&histogram, ALPHA))
    };
    let picks: Vec<_> = (0..TRIALS).map(picks).collect();
    assert!(picks.iter().all(|(ladder, _)| ladder.is_some()));
    assert!(within_delta(picks.iter().filter(|(ladder, _)| is_unsafe(*ladder)).count(), TRIALS));
    assert!(!within_delta(picks.iter().filter(|(_, naive)| is_unsafe(*naive)).count(), TRIALS));
}

#[test]
fn betting_holds_on_runs_that_share_their_luck_where_the_ladder_does_not() {
    let game = Game { alpha: ALPHA, rows_max: 40 };
    let picks = |trial| {
        let (mut histogram, mut sums) = (Histogram::default(), [RunSums::default(), RunSums::default()]);
        for run in 0..600 {
            let severity = if uniform(trial, run, 0) < 0.4 { 2.5 } else { 0.0 };
            let rows: Vec<_> = (0..40).map(|index| row(trial, run, index, severity)).collect();
            rows.iter().for_each(|(score, right)| histogram.add(*score, *right));
            let mut points: Vec<_> =
                rows.iter().map(|(score, right)| (grid::point(*score) as u16, *right)).collect();
            sums[usize::from(run >= 120)].add_run(game, &mut points);
        }
        let by_runs = betting::certified(&[Bet::new(&sums, game, DELTA, true)], DELTA).last();
        [
            by_runs,
            ladder::certified(&histogram.curve(), 24_000, ALPHA, DELTA, 1.0).last(),
            naive(&histogram, ALPHA),
        ]
    };
    let picks: Vec<_> = (0..TRIALS).into_par_iter().map(picks).collect();
    let holds =
        |method: usize| within_delta(picks.iter().filter(|picks| is_unsafe(picks[method])).count(), TRIALS);
    assert!(picks.iter().filter(|picks| picks[0].is_some()).count() > 180);
    assert_eq!([holds(0), holds(1), holds(2)], [true, false, false]);
}

const STORMY: &str = r#"
    workload = { steps_per_run = 5, kinds = { CIVIC_POLICY = 1 }, risks = { LOW = 1 }, signal_rate = 0, tier_request_rate = 0, wrong_rate = 0.4, intents = { research = 1 }, tier_requests.CIVIC_POLICY.HIVE = 0 }
    mocks = { run_spread = 0.6, engines.claude.outage_rate = 0.4 }
    faults = [{ kind = "drift", amount = 0.8 }, { kind = "outage", on = ["openai", "echo"], probability = 0.2 }]
"#;

#[test]
fn the_guarantee_holds_through_the_pipeline_with_drift_and_outages() {
    let (trials, alpha) = (60, 0.3);
    let scenario = Scenario::parse(STORMY).unwrap();
    let options = Options { alphas: vec![(None, alpha)], delta: DELTA, ..Options::default() };
    let gather = |seed: u64, decisions: u64| {
        let source = Simulated::new(
            scenario
                .with_values([("seed", (seed as i64).into()), ("decisions", (decisions as i64).into())])
                .unwrap(),
        );
        let sources = [&source as &dyn Source];
        let study = Study::new(&sources, scenario.policy(), &options).unwrap();
        let evidence = study.gather(scenario.policy(), Worlds::Main).unwrap();
        let full = study.plan.slot(Some(Tier::Full)).unwrap();
        (study.claim(&evidence, full, DELTA).finding().point(), evidence[0].scopes[full].candidates.clone())
    };
    let truth = gather(0, 2_000_000).1.curve();
    let is_unsafe =
        |point: Option<usize>| point.is_some_and(|point| truth[point].error_rate().unwrap() > alpha);
    assert!(is_unsafe(Some(POINTS - 1)));
    let picks: Vec<_> = (1..=trials).into_par_iter().map(|seed| gather(seed, 16_000)).collect();
    assert!(picks.iter().filter(|(point, _)| point.is_some()).count() > 50);
    assert!(within_delta(picks.iter().filter(|(point, _)| is_unsafe(*point)).count(), trials));
    assert!(!within_delta(
        picks.iter().filter(|(_, histogram)| is_unsafe(naive(histogram, alpha))).count(),
        trials
    ));
}

#[test]
fn the_one_pass_curve_is_what_a_run_at_each_threshold_approves() {
    let scenario =
        Scenario::default().with("decisions", "5000").unwrap().with("safe_stop.gi_floor", "0").unwrap();
    let (source, options) = (Simulated::new(scenario.clone()), Options::default());
    let sources = [&source as &dyn Source];
    let evidence = Study::new(&sources, scenario.policy(), &options)
        .unwrap()
        .gather(scenario.policy(), Worlds::Main)
        .unwrap();
    for (tier, threshold) in itertools::iproduct!(Tier::ALL, ["0.6", "0.94", "0.97", "0.9995"]) {
        let plain = scenario.with(&format!("tiers.{tier}.threshold"), threshold).unwrap().run().tiers[tier];
        let passed =
            evidence[0].scopes[*tier as usize].candidates.curve()[grid::point(threshold.parse().unwrap())];
        assert_eq!(
            (passed.approved, passed.wrong),
            (plain.approved, plain.wrong_approved),
            "{tier} at {threshold}"
        );
    }
}
