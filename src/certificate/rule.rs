//! How a row of judges' scores becomes one score, and a threshold on it a cutoff in the user's units.

use super::grid::{self, Grid};
use super::logistic::Logistic;
use crate::error::{Error, Result};
use crate::pipeline::{self, RunState};
use crate::policy::Policy;
use crate::protocol::*;
use crate::table::{Columns, Scale};
use crate::words::in_a_sentence;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Scores are coarse, as ratings are, if they take no more values than this, and each several times.
const COARSE_VALUES_MAX: usize = 101;
const COARSE_ROWS_A_VALUE_MIN: usize = 3;

/// One column of scores, and how to read it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Judge {
    /// The column's name.
    pub column: String,
    /// The range that it scores in.
    pub scale: Scale,
    /// Whether a lower score means a better answer.
    pub lower_is_better: bool,
    /// The engine of a policy that it stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<String>,
}

impl Judge {
    /// A column of scores from 0 to 1, in which higher is better.
    pub fn new(column: impl Into<String>) -> Self {
        Self { column: column.into(), scale: Scale::UNIT, lower_is_better: false, engine: None }
    }

    fn engine_name(&self) -> &str {
        self.engine.as_deref().unwrap_or(&self.column)
    }

    /// A value turned so that higher is better, and mapped onto 0..1 if the judge has a range.
    #[inline]
    pub(super) fn merit(&self, value: f64) -> f64 {
        match (self.scale, self.lower_is_better) {
            (Scale::Any, false) => value,
            (Scale::Any, true) => -value,
            (Scale::Range { low, high }, false) => (value - low) / (high - low),
            (Scale::Range { low, high }, true) => (high - value) / (high - low),
        }
    }

    fn value_of(&self, merit: f64) -> f64 {
        match (self.scale, self.lower_is_better) {
            (Scale::Any, false) => merit,
            (Scale::Any, true) => 0.0 - merit,
            (Scale::Range { low, high }, false) => low + (high - low) * merit,
            (Scale::Range { low, high }, true) => high - (high - low) * merit,
        }
    }
}

/// How several judges' scores become one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Combiner {
    /// The mean of the judges that answered. For one judge, that is its own score.
    Mean,
    /// The worst score among the judges that answered, which is the highest where lower is better.
    #[serde(rename = "worst")]
    Min,
    /// A fitted chance that the answer is right.
    Logistic(Logistic),
    /// The judges are a policy's engines. A row's score at a tier is the highest threshold of that tier
    /// at which the policy approves it.
    Policy(#[serde(with = "stored_policy")] Box<Policy>),
}

/// Which columns make a row's score, and how. A higher score is always better.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredRule")]
pub struct ScoringRule {
    judges: Vec<Judge>,
    combine: Combiner,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRule {
    judges: Vec<Judge>,
    combine: Combiner,
}

impl TryFrom<StoredRule> for ScoringRule {
    type Error = String;

    fn try_from(stored: StoredRule) -> Result<Self, String> {
        Self::new(stored.judges, stored.combine).map_err(|error| error.cause().to_owned())
    }
}

impl ScoringRule {
    /// Refuses judges that cannot be combined in this way.
    pub fn new(judges: Vec<Judge>, combine: Combiner) -> Result<Self> {
        let unbounded = judges.iter().find(|judge| judge.scale == Scale::Any);
        match (&combine, unbounded) {
            (Combiner::Policy(_), Some(judge)) => {
                return Err(Error::new(format!("`{}` has no range, and an engine needs one", judge.column))
                    .fix("give its range with --scale LOW..HIGH"));
            }
            (Combiner::Policy(policy), None) => {
                let engines: Vec<_> =
                    judges.iter().map(|judge| policy.engines.parse(judge.engine_name())).try_collect()?;
                if let Some(engine) = engines.into_iter().duplicates().next() {
                    return Err(Error::new(format!(
                        "engine `{}` is given twice",
                        policy.engines.name(engine)
                    )));
                }
            }
            _ if judges.is_empty() => {
                return Err(Error::new("no score column is named").fix("give --score COL"));
            }
            (Combiner::Logistic(fitted), _) if fitted.terms.len() != judges.len() => {
                return Err(Error::new("a logistic rule needs one term for each judge"));
            }
            (Combiner::Mean | Combiner::Min, Some(judge)) if !share_units(&judges) => {
                let cause =
                    format!("`{}` has no range, so it cannot be compared with the others", judge.column);
                return Err(Error::new(cause).fix("use --combine logistic, which puts judges on one scale"));
            }
            _ => {}
        }
        Ok(Self { judges, combine })
    }

    /// The columns that the rule reads, in the order in which its functions take them.
    pub fn judges(&self) -> &[Judge] {
        &self.judges
    }

    /// How their scores become one.
    pub fn combiner(&self) -> &Combiner {
        &self.combine
    }

    /// The same, for a table's reader.
    pub(crate) fn columns(&self) -> Columns {
        let (scores, scales) = self.judges.iter().map(|judge| (judge.column.clone(), judge.scale)).unzip();
        Columns { scores, scales, ..Columns::default() }
    }

    /// The judge in whose units cutoffs are stated. With none, they run from 0 to 1.
    fn units(&self) -> Option<&Judge> {
        let keeps_units = matches!(self.combine, Combiner::Mean | Combiner::Min) && share_units(&self.judges);
        self.judges.first().filter(|_| keeps_units)
    }

    /// Whether a row is approved at or under its cutoff, and not at or over it.
    pub fn lower_is_better(&self) -> bool {
        self.units().is_some_and(|judge| judge.lower_is_better)
    }

    /// The thresholds that this rule may be cut at.
    pub fn grid(&self) -> Grid {
        match self.units() {
            Some(Judge { scale: Scale::Any, .. }) => Grid::SixDigits,
            _ => Grid::Unit,
        }
    }

    /// Each row's score, from one column of values for each judge, in which NaN is a blank.
    /// A row that no judge answered has none. A policy's rule needs a tier, and no other takes one.
    pub fn score_rows(&self, columns: &[Vec<f64>], tier: Option<Tier>) -> Result<Vec<Option<Score>>> {
        if columns.len() != self.judges.len() || !columns.iter().map(Vec::len).all_equal() {
            return Err(Error::new(format!("the rule needs {} columns of equal length", self.judges.len())));
        }
        if tier.is_some() != matches!(self.combine, Combiner::Policy(_)) {
            return Err(Error::new("a policy's rule needs a tier, and no other rule takes one"));
        }
        Ok(self.scores_at(columns, tier, |_| None))
    }

    /// For columns that were read by this rule, and a rule that is no policy's.
    pub(crate) fn scores(&self, columns: &[Vec<f64>]) -> Vec<Option<Score>> {
        self.scores_at(columns, None, |_| None)
    }

    /// Only a policy heeds the tier and the domain: a row that it would hold at any threshold, or hand to
    /// another tier, has no score.
    pub(crate) fn scores_at<'d>(
        &self,
        columns: &[Vec<f64>],
        tier: Option<Tier>,
        domain_of: impl Fn(usize) -> Option<&'d str> + Sync,
    ) -> Vec<Option<Score>> {
        let (rows, grid) = (columns.first().map_or(0, Vec::len), self.grid());
        let score = |row| self.score_on(grid, columns, row, tier, domain_of(row));
        (0..rows).into_par_iter().map(score).collect()
    }

    #[inline]
    fn score_on(
        &self,
        grid: Grid,
        columns: &[Vec<f64>],
        row: usize,
        tier: Option<Tier>,
        domain: Option<&str>,
    ) -> Option<Score> {
        let merits = self.judges.iter().zip(columns).map(|(judge, column)| judge.merit(column[row]));
        let answered = merits.filter(|merit| !merit.is_nan());
        let merit = match &self.combine {
            Combiner::Mean => {
                let (sum, count) =
                    answered.fold((0.0, 0.0), |(sum, count), merit| (sum + merit, count + 1.0));
                sum / count
            }
            Combiner::Min => answered.reduce(f64::min)?,
            Combiner::Logistic(fitted) => fitted.chance_right(&self.judges, columns, row)?,
            Combiner::Policy(policy) => {
                let decision = decide_at(policy, &Case { domain, ..self.case(columns, row) }, tier?);
                return decision.ok_up_to.filter(|_| decision.tier == tier);
            }
        };
        match grid {
            _ if merit.is_nan() => None,
            Grid::Unit => Score::new(merit).ok(),
            Grid::SixDigits => Some(grid::place_of(merit)),
        }
    }

    /// A case with the row's scores as its engines' answers, and everything else neutral.
    pub(crate) fn case(&self, columns: &[Vec<f64>], row: usize) -> Case<'static> {
        let mut case = Case::NEUTRAL;
        let Combiner::Policy(policy) = &self.combine else { return case };
        for (judge, column) in self.judges.iter().zip(columns) {
            if let (Some(engine), false) = (policy.engines.find(judge.engine_name()), column[row].is_nan()) {
                case.engines[engine] = Score::new(judge.merit(column[row])).ok();
            }
        }
        case
    }

    /// The score of a value in the user's own units, such as a cutoff that they already use.
    pub fn threshold(&self, cutoff: f64) -> Result<Score> {
        let merit = self.units().map_or(cutoff, |judge| judge.merit(cutoff));
        let scale = self.units().map_or(Scale::UNIT, |judge| judge.scale);
        let score = match self.grid() {
            Grid::Unit => Score::new(merit).ok(),
            Grid::SixDigits => merit.is_finite().then(|| grid::place_of(merit)),
        };
        score.ok_or_else(|| Error::new(format!("{cutoff} is not a score on the scale {scale}")))
    }

    /// A threshold in the user's own units, with no more digits than it takes.
    pub fn cutoff(&self, threshold: Score) -> f64 {
        let Some(judge) = self.units() else { return threshold.to_f64() };
        if self.grid() == Grid::SixDigits {
            return judge.value_of(grid::number_of(threshold));
        }
        let exact = judge.value_of(threshold.to_f64());
        let mut shortest_first = (0..20).filter_map(|places| format!("{exact:.places$}").parse::<f64>().ok());
        // Adding 0 turns -0 into 0.
        shortest_first.find(|value| self.threshold(*value).ok() == Some(threshold)).unwrap_or(exact) + 0.0
    }

    /// Where scores are coarse, the lowest of them that passes the threshold, so that a rule on ratings
    /// reads "at least 4" and not "at least 3.004". Otherwise the threshold itself.
    pub fn stated(&self, threshold: Score, scores: &[Option<Score>]) -> Score {
        let values = coarse_values(scores.iter().flatten().copied()).unwrap_or_default();
        values.into_iter().find(|value| *value >= threshold).unwrap_or(threshold)
    }

    /// The score in words, such as "the mean of a and b".
    pub fn describe(&self) -> String {
        let columns = in_a_sentence(self.judges.iter().map(|judge| judge.column.as_str()));
        let rescaled =
            if self.units().is_some() { "" } else { " (each rescaled so that 0 is worst and 1 is best)" };
        match &self.combine {
            Combiner::Mean | Combiner::Min if self.judges.len() == 1 => columns,
            Combiner::Mean => format!("the mean of {columns}{rescaled}"),
            Combiner::Min if self.lower_is_better() => format!("the highest of {columns}"),
            Combiner::Min => format!("the lowest of {columns}{rescaled}"),
            Combiner::Logistic(_) => format!("the fitted chance of being right (from {columns})"),
            Combiner::Policy(_) => "the policy's score (GI)".into(),
        }
    }

    /// How to work a fitted score out by hand. Other rules need no more than [`Self::describe`].
    pub fn formula(&self) -> Option<String> {
        let Combiner::Logistic(fitted) = &self.combine else { return None };
        Some(fitted.formula(&self.judges))
    }

    /// When a row is approved, in words, such as "the mean of a and b is at least 0.999".
    pub fn condition(&self, threshold: Score) -> String {
        let side = if self.lower_is_better() { "at most" } else { "at least" };
        format!("{} is {side} {}", self.describe(), self.cutoff_text(threshold))
    }

    /// [`Self::cutoff`] as text, with an exponent where there would be a long run of zeros.
    pub fn cutoff_text(&self, threshold: Score) -> String {
        match self.cutoff(threshold) {
            cutoff if cutoff == 0.0 || (1e-9..1e12).contains(&cutoff.abs()) => cutoff.to_string(),
            cutoff => format!("{cutoff:e}"),
        }
    }
}

/// The values that occur, lowest first, if the scores are coarse.
pub(crate) fn coarse_values(scores: impl Iterator<Item = Score>) -> Option<Vec<Score>> {
    let (mut values, mut rows, mut last) = (BTreeSet::new(), 0, None);
    for score in scores {
        rows += 1;
        if last.replace(score) != Some(score) && values.insert(score) && values.len() > COARSE_VALUES_MAX {
            return None;
        }
    }
    (rows >= COARSE_ROWS_A_VALUE_MIN * values.len()).then(|| values.into_iter().collect())
}

/// A table's row goes through a tier as a low-risk research request.
pub(crate) fn decide_at(policy: &Policy, case: &Case, tier: Tier) -> Decision {
    pipeline::decide_routed(policy, case, &RunState::NONE, Route { tier, intent: Intent::Research })
}

fn share_units(judges: &[Judge]) -> bool {
    judges.iter().map(|judge| (judge.scale, judge.lower_is_better)).all_equal()
}

/// A policy is stored whole, and read as a policy file is, so that it outlives changes to the defaults.
mod stored_policy {
    use crate::policy::Policy;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    pub fn serialize<S: Serializer>(policy: &Policy, to: S) -> Result<S::Ok, S::Error> {
        policy.tree().serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Box<Policy>, D::Error> {
        let text = serde_json::Value::deserialize(from)?.to_string();
        Policy::parse(&text).map(Box::new).map_err(|error| de::Error::custom(error.cause()))
    }
}
