//! One claim, that at most alpha of what a threshold approves is wrong, and what the evidence makes of it.

mod betting;
mod curve;
mod ladder;
mod premises;
#[cfg(test)]
mod tests;

pub(crate) use betting::{Game, RunTotals, Runs};
pub(crate) use curve::{CaseCurve, Curve, CurveStep, Histogram, Passed};
pub(crate) use premises::{
    Doubt, LabelPattern, LabelledShare, labels_follow_group, labels_follow_score, ranks_backwards,
};

use crate::certificate::Method;
use crate::protocol::Score;
use crate::protocol::name::names;
use crate::stats::{self, Interval, Ratio, bisect};
use serde::Serialize;

/// "Unattainable" speaks of the thresholds that approve at least one row in this many.
const USEFUL_ONE_IN: u64 = 20;

/// What is independent of what.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Unit {
    #[default]
    Row,
    /// A table's cluster, for which one of its rows stands.
    Cluster,
    /// A simulation's run, or a cluster whose largest size is known.
    Run { rows_max: u64 },
}

impl Unit {
    pub fn of_runs(rows_max: u64) -> Self {
        if rows_max > 1 { Self::Run { rows_max } } else { Self::Row }
    }

    pub fn method(self) -> Method {
        if matches!(self, Self::Run { .. }) { Method::Betting } else { Method::Ladder }
    }

    /// One-sided 95% limits on an error rate: exact for independent rows, approximate for runs.
    pub fn limits(self, errors: &Ratio) -> Option<Interval> {
        match self {
            Self::Row | Self::Cluster => stats::exact_limits(errors.part as u64, errors.whole as u64, 0.95),
            Self::Run { .. } => errors.share_interval(0.90),
        }
    }

    /// Whether these units show, at level delta, that the true error rate is above alpha.
    pub fn shows_above(self, errors: &Ratio, alpha: f64, delta: f64) -> bool {
        match self {
            Self::Row | Self::Cluster => Passed::from(errors).is_shown_above(alpha, delta),
            Self::Run { rows_max } => Game { alpha, rows_max }.shows_above(errors, delta),
        }
    }
}

impl From<&Ratio> for Passed {
    fn from(errors: &Ratio) -> Self {
        Self { approved: errors.whole as u64, wrong: errors.part as u64 }
    }
}

/// An estimate of how many more labelled rows would certify a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MoreRows {
    /// If the true error rates are somewhat under those seen.
    pub low: u64,
    /// If they are as seen. `None` if no number would then do.
    pub likely: Option<u64>,
    /// If they are somewhat above. `None` if no number would then do.
    pub high: Option<u64>,
}

impl MoreRows {
    fn new(cases: u64, low: Option<f64>, likely: Option<f64>, high: Option<f64>) -> Self {
        let rounded = |more: f64| two_digits_up(more.max(cases as f64 / 10.0).max(1.0));
        // With nothing promising in sight, it takes as many again to learn anything new.
        let low = rounded(low.unwrap_or(cases as f64));
        let likely = likely.map(rounded);
        Self { low, likely, high: high.map(|high| rounded(high.max(2.0 * low as f64))) }
    }
}

fn two_digits_up(value: f64) -> u64 {
    let value = value.min(1e15).ceil() as u64;
    value.next_multiple_of(10u64.pow(value.ilog10().saturating_sub(1)))
}

names! {
    /// The verdict on one threshold.
    pub Certification "verdict" {
        /// The guarantee holds.
        Certified = "certified",
        /// There are too few labels to tell.
        NeedsMoreRows = "needs_more_rows",
        /// Every useful threshold is shown to be over alpha.
        Unattainable = "unattainable",
        /// The input speaks against an assumption of the guarantee.
        Withheld = "withheld",
        /// `label` certified nothing, and more labels would not help.
        Stalled = "stalled",
        /// There are no cases.
        NotApplicable = "not_applicable",
    }
}

/// A verdict, with what it rests on.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Conclusion {
    /// Every certified threshold at which more rows pass, strictest first. There is at least one.
    Certified(Vec<Score>),
    NeedsMoreRows(MoreRows),
    Unattainable,
    Withheld(Doubt),
    Stalled,
    NotApplicable,
}

impl Conclusion {
    pub fn verdict(&self) -> Certification {
        match self {
            Self::Certified(_) => Certification::Certified,
            Self::NeedsMoreRows(_) => Certification::NeedsMoreRows,
            Self::Unattainable => Certification::Unattainable,
            Self::Withheld(_) => Certification::Withheld,
            Self::Stalled => Certification::Stalled,
            Self::NotApplicable => Certification::NotApplicable,
        }
    }

    /// The laxest certified threshold.
    pub fn threshold(&self) -> Option<Score> {
        if let Self::Certified(thresholds) = self { thresholds.last().copied() } else { None }
    }

    /// Whether a threshold approves the same rows of the curve as a certified one, and is not under them all.
    pub fn covers(&self, curve: &Curve, threshold: Score) -> bool {
        let Self::Certified(certified) = self else { return false };
        let same_rows =
            curve.steps()[..curve.steps().partition_point(|step| step.threshold >= threshold)].last();
        let is_certified =
            |step: &CurveStep| certified.binary_search_by(|each| step.threshold.cmp(each)).is_ok();
        Some(threshold) >= self.threshold() && same_rows.is_some_and(is_certified)
    }
}

/// What a claim is tested on.
pub(crate) enum Basis {
    /// Independent rows. The seed orders those that tie.
    Rows { sample: CaseCurve, seed: u64 },
    /// Independent runs, added with the claim's alpha, from each source in which the claim must hold.
    Runs { samples: Vec<CaseCurve>, totals: Vec<RunTotals>, rows_max: u64 },
}

pub(crate) struct Claim {
    pub basis: Basis,
    pub alpha: f64,
    pub delta: f64,
}

impl Claim {
    pub fn conclusion(&self) -> Conclusion {
        self.conclusion_among(&|_| true)
    }

    /// The conclusion, if only some thresholds may be certified. Which ones must not depend on this evidence.
    pub fn conclusion_among(&self, is_allowed: &dyn Fn(Score) -> bool) -> Conclusion {
        if self.samples().iter().all(|sample| sample.cases == 0) {
            return Conclusion::NotApplicable;
        }
        let certified: Vec<_> =
            self.certified(self.alpha, is_allowed).filter(|each| is_allowed(*each)).collect();
        if !certified.is_empty() {
            Conclusion::Certified(certified)
        } else if self.is_unattainable() {
            Conclusion::Unattainable
        } else {
            Conclusion::NeedsMoreRows(self.more_rows())
        }
    }

    /// The conclusion for a scope that has cases, of which none is labelled.
    pub fn with_no_labels(&self) -> Conclusion {
        let low = ladder::rows_min(self.alpha, self.delta) as u64 + 1;
        Conclusion::NeedsMoreRows(MoreRows { low, likely: None, high: None })
    }

    /// The smallest alpha, to four places, at which this data would certify some threshold.
    pub fn smallest_alpha(&self) -> Option<f64> {
        let certifies = |alpha: f64| self.certified(alpha, &|_| true).next().is_some();
        let certifies_at_step = |steps: f64| certifies(steps.ceil() / 1e4);
        // A bet that is bold for a very large alpha fails, so the search climbs and does not start from the top.
        let climb =
            std::iter::successors(Some(1.0), |steps| Some(steps * 2.0)).take_while(|steps| *steps < 1e4);
        let enough = climb.chain([9000.0, 9900.0]).find(|steps| certifies_at_step(*steps));
        let halvings = |enough: f64| (enough as u32).ilog2();
        let found = enough
            .map(|enough| bisect(enough / 2.0, enough, halvings(enough), certifies_at_step).ceil() / 1e4);
        found.into_iter().chain(certifies(self.alpha).then_some(self.alpha)).reduce(f64::min)
    }

    fn samples(&self) -> &[CaseCurve] {
        match &self.basis {
            Basis::Rows { sample, .. } => std::slice::from_ref(sample),
            Basis::Runs { samples, .. } => samples,
        }
    }

    fn certified(
        &self,
        alpha: f64,
        may_start: &dyn Fn(Score) -> bool,
    ) -> Box<dyn Iterator<Item = Score> + '_> {
        match &self.basis {
            Basis::Rows { sample, seed } => {
                Box::new(ladder::certified(&sample.curve, alpha, self.delta, *seed))
            }
            Basis::Runs { totals, rows_max, .. } => {
                let played = Game { alpha: self.alpha, rows_max: *rows_max };
                Box::new(betting::certified(totals, played, alpha, self.delta, may_start))
            }
        }
    }

    /// Whether every threshold that approves a useful share is shown above alpha, in some source.
    /// All the tests must agree, so they need no split of delta.
    fn is_unattainable(&self) -> bool {
        let delta = self.delta / self.samples().len() as f64;
        self.samples().iter().enumerate().any(|(source, CaseCurve { curve, .. })| {
            let is_shown_above = |step: &CurveStep| match &self.basis {
                Basis::Rows { .. } => step.passed.is_shown_above(self.alpha, delta),
                Basis::Runs { totals, rows_max, .. } => Game { alpha: self.alpha, rows_max: *rows_max }
                    .shows_above(&totals[source].errors_at(step.threshold), delta),
            };
            let rows = curve.all().approved;
            let mut useful = curve.steps().iter().filter(|step| step.passed.approved * USEFUL_ONE_IN >= rows);
            rows > 0 && useful.all(is_shown_above)
        })
    }

    fn more_rows(&self) -> MoreRows {
        match &self.basis {
            Basis::Rows { sample, .. } => {
                ladder::more_rows(&sample.curve, sample.cases, self.alpha, self.delta)
            }
            Basis::Runs { samples, totals, .. } => (samples.iter().zip(totals))
                .map(|(sample, totals)| totals.more_rows(sample.cases, self.delta))
                .max_by_key(|more| more.likely.unwrap_or(u64::MAX))
                .expect("a claim with cases has a source"),
        }
    }
}
