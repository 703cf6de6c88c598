//! Which judges are worth asking: what each adds, and the best panel of each size.
//!
//! Everything here is chosen and measured on the fitting rows, so it costs the certificate nothing.

use super::logistic::{Design, PanelFit};
use super::rule::{Combiner, Judge, ScoringRule};
use crate::error::Result;
use crate::stats::{auroc, share};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;

/// With up to this many judges every panel is tried. With more, the best panel grows by one judge at a time.
const EXHAUSTIVE_JUDGES_MAX: usize = 6;
/// Panels larger than this are not listed, but for the whole one.
const SIZE_MAX: usize = 8;
/// Leaving out each of k judges costs k³ a row. Rows are thinned to keep that within this budget.
const WORK_MAX: usize = 100_000_000;

/// What the fitting rows say about a table's judges.
#[derive(Clone, Debug, Serialize)]
pub struct PanelStudy {
    /// How many fitting rows the figures rest on.
    pub rows: usize,
    /// In the judges' own order.
    pub gains: Vec<JudgeGain>,
    /// The best panel of each size, smallest first. The last has every judge.
    pub best: Vec<JudgePanel>,
}

/// What one judge is worth.
#[derive(Clone, Debug, Serialize)]
pub struct JudgeGain {
    /// The judge's column.
    pub judge: String,
    /// Its weight in the whole panel, for one standard deviation of its score.
    pub weight: f64,
    /// How well it ranks right answers above wrong ones when alone: 0.5 is chance, and 1 is perfect.
    pub auroc_alone: Option<f64>,
    /// How much lower the whole panel's AUROC is without it.
    pub auroc_added: Option<f64>,
    /// How much smaller a share of rows the whole panel approves without it.
    pub approved_share_added: f64,
}

/// Some of the judges, combined by a logistic model.
#[derive(Clone, Debug, Serialize)]
pub struct JudgePanel {
    /// The judges' columns.
    pub judges: Vec<String>,
    /// How well the panel ranks right answers above wrong ones.
    pub auroc: Option<f64>,
    /// The largest share of the fitting rows that it approves with at most alpha wrong. No guarantee.
    pub approved_share: f64,
    /// The sum of its judges' prices, if they were given.
    pub price: Option<f64>,
    /// The judges' places among all the judges.
    #[serde(skip)]
    pub places: Vec<usize>,
    /// The fitted rule, which reads those judges' columns only.
    #[serde(skip)]
    pub rule: ScoringRule,
}

/// Studies the judges on the fitting rows, each given as its index and whether it was right.
/// `prices` has one price for each judge, or is empty.
pub fn study_panels(
    judges: &[Judge],
    columns: &[Vec<f64>],
    rows: &[(usize, bool)],
    alpha: f64,
    prices: &[f64],
) -> Result<PanelStudy> {
    let rows_max = (WORK_MAX / judges.len().max(1).pow(3)).clamp(300, 5000);
    let design = Design::new(judges, columns, rows, rows_max)?;
    let measure = |places: Vec<usize>| -> Result<JudgePanel> {
        let members = places.iter().map(|place| judges[*place].clone()).collect_vec();
        let values = |place: &usize| design.rows.iter().map(|(row, _)| columns[*place][*row]).collect();
        let rule = ScoringRule::new(members, Combiner::Logistic(design.fit(&places).model))?;
        let scores = rule.scores(&places.iter().map(values).collect_vec());
        let scored =
            scores.iter().zip(&design.rows).filter_map(|(score, (_, right))| Some(((*score)?, *right)));
        let best_first = scored.sorted_by_key(|(score, _)| Reverse(*score)).collect_vec();
        let (mut passed, mut wrong, mut approved) = (0, 0, 0);
        let ties = best_first.chunk_by(|a, b| a.0 == b.0);
        for tied in ties.clone() {
            passed += tied.len() as u64;
            wrong += tied.iter().filter(|(_, right)| !right).count();
            if wrong as f64 <= alpha * passed as f64 {
                approved = passed;
            }
        }
        Ok(JudgePanel {
            judges: rule.judges().iter().map(|judge| judge.column.clone()).collect(),
            auroc: auroc(ties.map(|tied| {
                [false, true].map(|truth| tied.iter().filter(|row| row.1 == truth).count() as u64)
            })),
            approved_share: share(approved, design.rows.len() as u64).unwrap_or(0.0),
            price: places.iter().map(|place| prices.get(*place)).sum(),
            places,
            rule,
        })
    };
    let everyone = (0..judges.len()).collect_vec();
    let whole = measure(everyone.clone())?;
    let gain = |(place, term): (usize, &super::LogisticTerm)| -> Result<JudgeGain> {
        let others = everyone.iter().copied().filter(|other| *other != place).collect_vec();
        let without = (!others.is_empty()).then(|| measure(others)).transpose()?;
        let auroc_without = without.as_ref().map_or(Some(0.5), |panel| panel.auroc);
        Ok(JudgeGain {
            judge: judges[place].column.clone(),
            weight: term.weight,
            auroc_alone: measure(vec![place])?.auroc,
            auroc_added: whole.auroc.zip(auroc_without).map(|(with, without)| with - without),
            approved_share_added: whole.approved_share - without.map_or(0.0, |panel| panel.approved_share),
        })
    };
    let gains = design.fit(&everyone).model.terms.par_iter().enumerate().map(gain).collect::<Result<_>>()?;
    let smaller = best_of_each_size(&design, judges.len()).into_iter().map(measure);
    let best = smaller.chain([Ok(whole.clone())]).try_collect()?;
    Ok(PanelStudy { rows: design.rows.len(), gains, best })
}

/// Best by likelihood, which is steadier on few rows than the share approved. The whole panel is left out.
fn best_of_each_size(design: &Design, judges: usize) -> Vec<Vec<usize>> {
    let mut best: Vec<Vec<usize>> = Vec::new();
    for size in 1..judges.min(SIZE_MAX + 1) {
        let candidates: Vec<Vec<usize>> = match best.last() {
            Some(smaller) if judges > EXHAUSTIVE_JUDGES_MAX => (0..judges)
                .filter(|judge| !smaller.contains(judge))
                .map(|judge| smaller.iter().copied().chain([judge]).sorted().collect())
                .collect(),
            _ => (0..judges).combinations(size).collect(),
        };
        let fitted: Vec<PanelFit> = candidates.par_iter().map(|panel| design.fit(panel)).collect();
        let winner = fitted.iter().position_max_by(|a, b| a.merit.total_cmp(&b.merit));
        best.extend(winner.map(|winner| candidates[winner].clone()));
    }
    best
}
