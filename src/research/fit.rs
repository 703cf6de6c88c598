//! Fits the mock engines to a table: the base error rate, each engine's scores by truth, the
//! correlations between them, and missing scores as failures.

use crate::calibrate::grid::{self, Histogram};
use crate::calibrate::source::decide_at;
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::protocol::*;
use crate::scenario::Scenario;
use crate::sim::draws::{Dice, NORMAL, Purpose, below};
use crate::sim::{Listener, Simulation, Task, Worlds, merge_fields};
use crate::stats::{Ratio, bisect, cholesky, normal, share};
use crate::table::Table;
use enum_map::EnumMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use std::array::from_fn;
use std::fmt::Write;

const QUANTILES: usize = 200;
const ROWS_OF_EACH_TRUTH_MIN: usize = 20;
const CHECK_DECISIONS: u64 = 200_000;
/// Correlations are estimated from at most this many rows of each truth.
const CORRELATION_ROWS_MAX: usize = 100_000;
const AGREEMENT_DRAWS: u64 = 40_000;
/// How far the correlations may be moved, as a share of the way to 0 or to 1.
const PULL_MAX: f64 = 0.8;
const NOMINAL: [f64; 4] = [0.90, 0.93, 0.95, 0.98];
/// A prediction this close passes even outside the sampling interval.
const TOLERANCE: f64 = 0.03;

const PREAMBLE: &str = r#"format = 1
extends = "builtin:quiet"  # everything but the engines is neutral, as it is for a table's rows

[workload]
regular_arrivals = false
kinds = { MEMORY_RECALL = 1, GENERAL = 1, CIVIC_POLICY = 2 }  # a quarter of the tasks for each tier
tier_requests = { CIVIC_POLICY = { HIVE = 0.5 } }
"#;

pub(crate) struct Fit {
    /// A scenario file, fitted on every labelled row.
    pub scenario: String,
    pub rows: usize,
    pub checks: Vec<Check>,
}

/// A fit on half the rows, against the other half, at one tier and threshold.
#[derive(Serialize)]
pub(crate) struct Check {
    pub tier: Tier,
    pub threshold: f64,
    pub approved: Prediction,
    pub error_rate: Prediction,
}

#[derive(Serialize)]
pub(crate) struct Prediction {
    pub predicted: Option<f64>,
    pub held_out: Option<f64>,
    /// Within the held-out rows' 95% interval, or three points. `None` if there are none to judge by.
    pub close: Option<bool>,
}

impl Prediction {
    fn new(predicted: Option<f64>, part: u64, whole: u64) -> Self {
        let mut rows = Ratio::default();
        (0..whole).for_each(|row| rows += Ratio::unit((row < part).into(), 1));
        let close = |((predicted, seen), interval): ((f64, f64), crate::stats::Interval)| {
            (predicted - seen).abs() <= TOLERANCE || (interval.low..=interval.high).contains(&predicted)
        };
        Self {
            predicted,
            held_out: rows.rate(),
            close: predicted.zip(rows.rate()).zip(rows.share_interval(0.95)).map(close),
        }
    }
}

/// `engines` names each of the table's score columns.
pub(crate) fn fit(table: &Table, engines: &[Engine], policy: &Policy, seed: u64) -> Result<Fit> {
    let data =
        Data { table, columns: EnumMap::from_fn(|engine| engines.iter().position(|given| *given == engine)) };
    let all = table.labelled().collect_vec();
    let dice = Dice::new(seed, Worlds::Main);
    let (training, held_out): (Vec<_>, Vec<_>) =
        all.iter().partition(|(row, _)| below(dice.rare(Purpose::Split, [*row as u64, 0, 0]), 2) == 0);
    let (scenario, half) = rayon::join(|| data.scenario(&all), || data.scenario(&training));
    let half = Scenario::parse(&half?)?;
    let simulation = Simulation::new(&half, policy, Worlds::Main, CHECK_DECISIONS);
    let predicted = simulation.gather(simulation.runs(), Curves::default);
    let mut seen = Curves::default();
    for (&(row, right), tier) in held_out.iter().cartesian_product([Tier::Full, Tier::Hive]) {
        seen.add(
            &decide_at(
                policy,
                &Case { engines: EnumMap::from_fn(|engine| data.score(engine, row)), ..Case::NEUTRAL },
                tier,
            ),
            right,
        );
    }
    let check = |(tier, threshold): (Tier, f64)| {
        let [model, rows] = [&predicted, &seen]
            .map(|curves| curves.candidates[tier].curve()[grid::point(Score::clamped(threshold))]);
        let approved =
            Prediction::new(share(model.approved, predicted.cases[tier]), rows.approved, seen.cases[tier]);
        Check {
            tier,
            threshold,
            approved,
            error_rate: Prediction::new(model.error_rate(), rows.wrong, rows.approved),
        }
    };
    Ok(Fit {
        scenario: scenario?,
        rows: all.len(),
        checks: [Tier::Full, Tier::Hive].into_iter().cartesian_product(NOMINAL).map(check).collect(),
    })
}

/// By routed tier: the cases, and those that the tier's own threshold could approve.
#[derive(Default)]
struct Curves {
    cases: EnumMap<Tier, u64>,
    candidates: EnumMap<Tier, Histogram>,
}

merge_fields!(Curves: cases, candidates);

impl Curves {
    fn add(&mut self, decision: &Decision, right: bool) {
        let Some(Route { tier, .. }) = decision.route else { return };
        self.cases[tier] += 1;
        decision
            .ok_up_to
            .filter(|_| decision.tier == Some(tier))
            .into_iter()
            .for_each(|score| self.candidates[tier].add(score, right));
    }
}

impl Listener<'_> for Curves {
    const HEARS_RELEASE: bool = false;

    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        self.add(decision, task.right);
    }
}

struct Data<'a> {
    table: &'a Table,
    columns: EnumMap<Engine, Option<usize>>,
}

impl Data<'_> {
    fn score(&self, engine: Engine, row: usize) -> Option<Score> {
        self.table.score(self.columns[engine]?, row)
    }

    fn scenario(&self, rows: &[(usize, bool)]) -> Result<String> {
        let by_truth = [true, false]
            .map(|truth| rows.iter().filter(|(_, right)| *right == truth).map(|(row, _)| *row).collect_vec());
        if by_truth.iter().any(|rows| rows.len() < ROWS_OF_EACH_TRUTH_MIN) {
            return Err(Error::new(format!(
                "a fit needs {ROWS_OF_EACH_TRUTH_MIN} right and {ROWS_OF_EACH_TRUTH_MIN} wrong answers in each half of the table"
            )));
        }
        let share_of_rows = |count: usize| Score::clamped(count as f64 / rows.len() as f64);
        let mut text = format!(
            "# Fitted to {} rows of a table with SHA-256 {}.\n{PREAMBLE}",
            rows.len(),
            self.table.sha256
        );
        let mut line = |line: String| writeln!(text, "{line}").expect("memory takes any write");
        line(format!(
            "wrong_rate = {}\n\n[mocks.correlations]  # claude, openai, antigravity, deepseek, echo",
            share_of_rows(by_truth[1].len())
        ));
        for (truth, rows) in ["right", "wrong"].iter().zip(&by_truth) {
            line(format!(
                "{truth} = {:?}",
                self.correlations(
                    &rows.iter().copied().step_by(rows.len().div_ceil(CORRELATION_ROWS_MAX)).collect_vec()
                )
            ));
        }
        for engine in Engine::ALL {
            let scores = by_truth.each_ref().map(|rows| {
                rows.iter().filter_map(|row| self.score(*engine, *row)).sorted_unstable().collect_vec()
            });
            line(format!(
                "\n[mocks.engines.{engine}]\nfailure_rate = {}",
                share_of_rows(rows.len() - scores[0].len() - scores[1].len())
            ));
            for (truth, scores) in
                ["right", "wrong"].iter().zip(&scores).filter(|(_, scores)| !scores.is_empty())
            {
                let quantiles = (0..=QUANTILES)
                    .map(|step| scores[(step * (scores.len() - 1) + QUANTILES / 2) / QUANTILES])
                    .collect_vec();
                line(format!(
                    "{truth} = [\n{}]",
                    quantiles.chunks(10).map(|ten| format!("  {},\n", ten.iter().join(", "))).join("")
                ));
            }
        }
        Ok(text)
    }

    /// Correlations of normal scores, all moved together until the engines pass the nominal thresholds
    /// jointly as often as they do in the rows. Real engines agree more at the top than normal scores
    /// show, and the top is where a gate acts.
    fn correlations(&self, rows: &[usize]) -> Matrix {
        let columns = Engine::ALL
            .iter()
            .map(|engine| rows.iter().map(|row| self.score(*engine, *row)).collect_vec())
            .collect_vec();
        let latent: Vec<_> = columns.par_iter().map(|scores| normal_scores(scores)).collect();
        let raw: Matrix = from_fn(|a| from_fn(|b| pearson(&latent[a.min(b)], &latent[a.max(b)])));
        let mut shrunk = (0..=100).rev().map(|percent| blend(&raw, 0.0, 1.0 - f64::from(percent) / 100.0));
        let definite = shrunk.find(|matrix| cholesky(matrix).is_some()).expect("no correlation is definite");
        let moved =
            |pull: f64| if pull < 0.0 { blend(&definite, 0.0, -pull) } else { blend(&definite, 1.0, pull) };
        let Some(agreement) = Agreement::of(&columns) else { return definite };
        let reaches =
            |pull| cholesky(&moved(pull)).is_none_or(|lower| agreement.simulated(&lower) >= agreement.seen);
        Some(moved(bisect(-PULL_MAX, PULL_MAX, 8, reaches)))
            .filter(|matrix| cholesky(matrix).is_some())
            .unwrap_or(definite)
    }
}

type Matrix = [[f64; 5]; 5];

/// Moves every correlation a share of the way to `target`, and keeps three places.
fn blend(matrix: &Matrix, target: f64, share: f64) -> Matrix {
    from_fn(|a| {
        from_fn(|b| {
            if a == b { 1.0 } else { ((matrix[a][b] + (target - matrix[a][b]) * share) * 1e3).round() / 1e3 }
        })
    })
}

/// How often every engine passes a nominal threshold at once.
struct Agreement {
    /// In the rows that have every score.
    seen: f64,
    /// For each threshold, the latent value from which each engine passes it.
    cuts: [[f64; 5]; NOMINAL.len()],
    draws: Vec<[f64; 5]>,
}

impl Agreement {
    /// `None` if too few rows agree for their count to say anything.
    fn of(columns: &[Vec<Option<Score>>]) -> Option<Self> {
        let present = columns.iter().filter(|scores| scores.iter().any(Option::is_some)).collect_vec();
        let least = (0..columns[0].len())
            .filter_map(|row| present.iter().map(|scores| scores[row]).min()?)
            .collect_vec();
        let passing = |scores: &mut dyn Iterator<Item = Score>, threshold| {
            scores.filter(|score| *score >= Score::clamped(threshold)).count()
        };
        let together: usize =
            NOMINAL.iter().map(|threshold| passing(&mut least.iter().copied(), *threshold)).sum();
        let cut = |scores: &Vec<Option<Score>>, threshold| {
            let share = share(
                passing(&mut scores.iter().flatten().copied(), threshold) as u64,
                scores.iter().flatten().count() as u64,
            );
            normal::quantile((1.0 - share.unwrap_or(1.0)).clamp(1e-9, 1.0 - 1e-9))
        };
        let dice = Dice::new(0, Worlds::Fitting);
        let draw = |index| {
            from_fn(|engine| {
                f64::from(*NORMAL.at(dice.rare(Purpose::Split, [index, engine as u64, 0]) as u16))
            })
        };
        (present.len() > 1 && together >= ROWS_OF_EACH_TRUTH_MIN * NOMINAL.len()).then(|| Self {
            seen: together as f64 / least.len() as f64,
            cuts: NOMINAL.map(|threshold| from_fn(|engine| cut(&columns[engine], threshold))),
            draws: (0..AGREEMENT_DRAWS).map(draw).collect(),
        })
    }

    fn simulated(&self, lower: &Matrix) -> f64 {
        let thresholds_passed = |errors: &[f64; 5]| {
            let latent =
                lower.map(|row| row.iter().zip(errors).map(|(loading, error)| loading * error).sum::<f64>());
            self.cuts
                .iter()
                .filter(|cuts| latent.iter().zip(*cuts).fold(true, |all, (value, cut)| all & (value >= cut)))
                .count()
        };
        self.draws.iter().map(thresholds_passed).sum::<usize>() as f64 / self.draws.len() as f64
    }
}

/// Each score's rank as a standard normal value. Tied scores share their middle rank.
fn normal_scores(scores: &[Option<Score>]) -> Vec<Option<f64>> {
    let ranked = scores
        .iter()
        .enumerate()
        .filter_map(|(row, score)| Some(((*score)?, row)))
        .sorted_unstable()
        .collect_vec();
    let (mut latent, mut below) = (vec![None; scores.len()], 0.0);
    for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
        let value = normal::quantile((below + tied.len() as f64 / 2.0) / ranked.len() as f64);
        tied.iter().for_each(|(_, row)| latent[*row] = Some(value));
        below += tied.len() as f64;
    }
    latent
}

/// Over the rows that have both. Zero if either is constant.
fn pearson(a: &[Option<f64>], b: &[Option<f64>]) -> f64 {
    use statrs::statistics::Statistics;
    let (a, b): (Vec<f64>, Vec<f64>) = a.iter().zip(b).filter_map(|(a, b)| a.zip(*b)).unzip();
    Some(a.iter().covariance(b.iter()) / (a.iter().std_dev() * b.iter().std_dev()))
        .filter(|correlation| correlation.is_finite())
        .unwrap_or(0.0)
}
