//! A logistic model of whether an answer is right, fitted on rows that the certificate never sees.

use super::rule::Judge;
use crate::error::{Error, Result};
use crate::table::Scale;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// More rows than this would change no weight by much.
const FITTING_ROWS_MAX: usize = 20_000;
/// Each weight costs this much of the log-likelihood, times its square.
const PENALTY: f64 = 1.5;
const NEWTON_STEPS_MAX: usize = 25;
/// Keeps a probability of 0 or 1 from having infinite log-odds.
const CLIP: f64 = 1e-6;

/// The chance of being right is 1 / (1 + exp(-z)), where z is the intercept plus each judge's term.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Logistic {
    /// z where every judge gives its typical score.
    pub intercept: f64,
    /// One for each judge, in order.
    pub terms: Vec<LogisticTerm>,
}

/// One judge's term: weight × (x - centre) / spread, or 0 for a blank. Here x is the judge's score, turned
/// so that higher is better and mapped onto 0..1 if it has a range, or the log-odds of that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LogisticTerm {
    /// Whether x is the log-odds.
    pub log_odds: bool,
    /// The mean of x on the fitting rows.
    pub centre: f64,
    /// Its standard deviation there, or 1 if it never varied.
    pub spread: f64,
    /// What one standard deviation adds to z.
    pub weight: f64,
}

impl Logistic {
    /// Fits to labelled rows of these columns, each given as its index and whether it was right.
    pub fn fit(judges: &[Judge], columns: &[Vec<f64>], rows: &[(usize, bool)]) -> Result<Self> {
        let design = Design::new(judges, columns, rows, FITTING_ROWS_MAX)?;
        Ok(design.fit(&(0..judges.len()).collect_vec()).model)
    }

    /// The model before any label: every row that a judge answered has an even chance.
    pub(crate) fn unfitted(judges: usize) -> Self {
        let term = LogisticTerm { log_odds: false, centre: 0.0, spread: 1.0, weight: 0.0 };
        Self { intercept: 0.0, terms: vec![term; judges] }
    }

    pub(super) fn formula(&self, judges: &[Judge]) -> String {
        let term = |(term, judge): (&LogisticTerm, &Judge)| {
            let column = &judge.column;
            let merit = match (judge.scale, judge.lower_is_better) {
                (Scale::Any, false) | (Scale::UNIT, false) => column.clone(),
                (Scale::Any, true) => format!("-{column}"),
                (Scale::Range { low, high }, false) => format!("({column} - {low}) / {}", high - low),
                (Scale::Range { low, high }, true) => format!("({high} - {column}) / {}", high - low),
            };
            let x = if term.log_odds { format!("logit({merit})") } else { merit };
            format!(" {:+} × ({x} {:+}) / {}", term.weight, 0.0 - term.centre, term.spread)
        };
        let terms = self.terms.iter().zip(judges).map(term).join("");
        let logit = match self.terms.iter().any(|term| term.log_odds) {
            true => " Here logit(s) = ln(s / (1 - s)), with s kept between 0.000001 and 0.999999.",
            false => "",
        };
        format!(
            "1 / (1 + exp(-z)), where z = {}{terms}.{logit} A blank score adds nothing to z.",
            self.intercept
        )
    }

    /// `None` if no judge answered.
    #[inline]
    pub(super) fn chance_right(&self, judges: &[Judge], columns: &[Vec<f64>], row: usize) -> Option<f64> {
        let parts = self.terms.iter().zip(judges).zip(columns);
        let answered =
            parts.filter_map(|((term, judge), column)| Some(term.weight * term.scaled(judge, column[row])?));
        Some(sigmoid(self.intercept + answered.reduce(|sum, part| sum + part)?))
    }
}

impl LogisticTerm {
    /// Centred and scaled on these values, with no weight yet.
    fn unweighted(judge: &Judge, values: impl Iterator<Item = f64>) -> Self {
        // Probabilities and percentages bunch at their ends, which log-odds spread out. Ratings do not.
        let log_odds = matches!(judge.scale, Scale::Range { low: 0.0, high: 1.0 | 100.0 });
        let plain = Self { log_odds, centre: 0.0, spread: 1.0, weight: 0.0 };
        let xs =
            values.filter_map(|value| plain.scaled(judge, value)).filter(|x| x.is_finite()).collect_vec();
        let count = xs.len().max(1) as f64;
        let centre = xs.iter().sum::<f64>() / count;
        let spread = (xs.iter().map(|x| (x - centre) * (x - centre)).sum::<f64>() / count).sqrt();
        let varies = !xs.iter().all_equal() && spread.is_normal();
        Self { centre: shortened(centre), spread: if varies { shortened(spread) } else { 1.0 }, ..plain }
    }

    #[inline]
    fn scaled(&self, judge: &Judge, value: f64) -> Option<f64> {
        let merit = judge.merit(value);
        let clipped = merit.clamp(CLIP, 1.0 - CLIP);
        let x = if self.log_odds { libm::log(clipped / (1.0 - clipped)) } else { merit };
        // One wild score, such as a log-probability of minus infinity, must not make the sum undefined.
        (!x.is_nan()).then(|| ((x - self.centre) / self.spread).clamp(-1e3, 1e3))
    }
}

/// The fitting rows, scaled once for every panel that is fitted to them.
pub(super) struct Design {
    terms: Vec<LogisticTerm>,
    /// By row, then judge.
    inputs: Vec<Vec<f64>>,
    pub rows: Vec<(usize, bool)>,
}

pub(super) struct PanelFit {
    pub model: Logistic,
    /// The log-likelihood, less the penalty.
    pub merit: f64,
}

impl Design {
    pub fn new(
        judges: &[Judge],
        columns: &[Vec<f64>],
        rows: &[(usize, bool)],
        rows_max: usize,
    ) -> Result<Self> {
        // An order by content, so that sums of floats do not depend on the table's own order.
        let content = |(row, right): &(usize, bool)| {
            let mix = |hash, column: &Vec<f64>| xxh3_64_with_seed(&column[*row].to_le_bytes(), hash);
            columns.iter().fold(u64::from(*right), mix)
        };
        let in_order = rows.iter().copied().sorted_by_cached_key(content);
        let rows = in_order.step_by(rows.len().div_ceil(rows_max).max(1)).collect_vec();
        if rows.iter().map(|(_, right)| right).all_equal() {
            let cause = format!(
                "the {} rows set aside for fitting need both right and wrong answers among them",
                rows.len()
            );
            return Err(Error::new(cause).fix("label more rows, or use --combine mean, which fits nothing"));
        }
        let terms = (judges.iter().zip(columns))
            .map(|(judge, column)| LogisticTerm::unweighted(judge, rows.iter().map(|(row, _)| column[*row])))
            .collect_vec();
        let inputs_of = |(row, _): &(usize, bool)| {
            let parts = terms.iter().zip(judges).zip(columns);
            parts.map(|((term, judge), column)| term.scaled(judge, column[*row]).unwrap_or(0.0)).collect()
        };
        Ok(Self { inputs: rows.iter().map(inputs_of).collect(), terms, rows })
    }

    /// Fits the judges with these indexes, by Newton's method.
    pub fn fit(&self, panel: &[usize]) -> PanelFit {
        let with_intercept =
            |inputs: &Vec<f64>| panel.iter().map(|judge| inputs[*judge]).chain([1.0]).collect();
        let inputs: Vec<Vec<f64>> = self.inputs.iter().map(with_intercept).collect();
        let mut weights = vec![0.0; panel.len() + 1];
        let mut merit = self.merit(&inputs, &weights);
        for _ in 0..NEWTON_STEPS_MAX {
            let step = self.newton_step(&inputs, &weights);
            // A full step can overshoot where a judge has outliers.
            let tried = [1.0, 0.25, 0.05].into_iter().map(|length| {
                let moved =
                    weights.iter().zip(&step).map(|(weight, step)| weight + length * step).collect_vec();
                (self.merit(&inputs, &moved), moved)
            });
            let Some(better) = { tried }.find(|(moved_merit, _)| *moved_merit > merit) else { break };
            let gain = better.0 - merit;
            (merit, weights) = better;
            if gain < 1e-6 {
                break;
            }
        }
        let term = |(judge, weight): (&usize, &f64)| LogisticTerm {
            weight: shortened(*weight),
            ..self.terms[*judge]
        };
        let terms = panel.iter().zip(&weights).map(term).collect();
        PanelFit { model: Logistic { intercept: shortened(weights[panel.len()]), terms }, merit }
    }

    fn merit(&self, inputs: &[Vec<f64>], weights: &[f64]) -> f64 {
        let log_chance = |(inputs, (_, right)): (&Vec<f64>, &(usize, bool))| {
            let against = if *right { -dot(inputs, weights) } else { dot(inputs, weights) };
            -against.max(0.0) - libm::log1p(libm::exp(-against.abs()))
        };
        let slopes = &weights[..weights.len() - 1];
        inputs.iter().zip(&self.rows).map(log_chance).sum::<f64>() - PENALTY * dot(slopes, slopes)
    }

    fn newton_step(&self, inputs: &[Vec<f64>], weights: &[f64]) -> Vec<f64> {
        let size = weights.len();
        let (mut curvature, mut gradient) = (vec![vec![0.0; size]; size], vec![0.0; size]);
        for judge in 0..size - 1 {
            curvature[judge][judge] = 2.0 * PENALTY;
            gradient[judge] = -2.0 * PENALTY * weights[judge];
        }
        for (inputs, (_, right)) in inputs.iter().zip(&self.rows) {
            let chance = sigmoid(dot(inputs, weights));
            for (index, input) in inputs.iter().enumerate() {
                gradient[index] += (f64::from(*right) - chance) * input;
                for (cell, other) in curvature[index].iter_mut().zip(inputs) {
                    *cell += chance * (1.0 - chance) * input * other;
                }
            }
        }
        solve(curvature, gradient)
    }
}

/// Gauss-Jordan elimination. The matrix is positive definite, so no rows need be swapped.
fn solve(mut matrix: Vec<Vec<f64>>, mut values: Vec<f64>) -> Vec<f64> {
    for pivot in 0..values.len() {
        let pivot_row = matrix[pivot].clone();
        for row in (0..values.len()).filter(|row| *row != pivot) {
            let factor = matrix[row][pivot] / pivot_row[pivot];
            matrix[row].iter_mut().zip(&pivot_row).for_each(|(cell, other)| *cell -= factor * other);
            values[row] -= factor * values[pivot];
        }
    }
    values.iter().enumerate().map(|(row, value)| value / matrix[row][row]).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[inline]
pub(crate) fn sigmoid(z: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-z))
}

/// Nine significant digits, so that a stored rule is short, and is the very rule that was certified.
fn shortened(value: f64) -> f64 {
    format!("{value:.8e}").parse().unwrap_or(value)
}
