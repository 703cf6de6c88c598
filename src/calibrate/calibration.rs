//! The whole result of a calibration, and what follows from it.

use super::claim::{Conclusion, Unit};
use super::options::Options;
use super::result::{
    Detail, GroupResult, Measured, Provenance, Ranking, ScopeCounts, ScopeResult, TierDetail, chosen_alpha,
};
use crate::certificate::{Grid, Method, ScoringRule};
use crate::policy::{Override, Policy};
use crate::protocol::Score;
use crate::stats::{self, Interval};
use std::path::PathBuf;

/// The result of [`calibrate`](super::calibrate). It serialises as the command's `--json`.
pub struct Calibration {
    pub(crate) options: Options,
    pub(crate) unit: Unit,
    pub(crate) method: Method,
    /// Each claim's part of delta.
    pub(crate) delta_each: f64,
    /// The first is the one that the figures are for.
    pub(crate) sources: Vec<Provenance>,
    /// The certificate's rule. For tiers it holds the proposal.
    pub(crate) rule: ScoringRule,
    pub(crate) results: Vec<ScopeResult>,
    pub(crate) groups: Vec<GroupResult>,
    pub(crate) rankings: Vec<Ranking>,
    /// `None` for scores on no fixed scale, which a policy cannot hold.
    pub(crate) proposal: Option<Policy>,
    pub(crate) notes: Vec<String>,
    pub(crate) overrides: Vec<Override>,
    pub(crate) detail: Detail,
    /// The command that gives this result, for the report.
    pub(crate) command: Option<String>,
    pub(crate) inputs: Vec<PathBuf>,
}

impl Calibration {
    /// Whether every threshold is certified, and within any cap on reviews.
    pub fn is_complete(&self) -> bool {
        let met = |result: &ScopeResult| {
            result.conclusion.threshold().is_some()
                && self.options.review_cap.is_none_or(|cap| result.meets_cap(cap))
        };
        self.claims().next().is_some() && self.claims().all(met)
    }

    /// The policy under which the certified thresholds hold. Scores on no fixed scale have none.
    pub fn proposal(&self) -> Option<&Policy> {
        self.proposal.as_ref()
    }

    /// Names the command that gives this result, for the report to show.
    #[must_use]
    pub fn with_command(self, command: String) -> Self {
        Self { command: Some(command), ..self }
    }

    /// A threshold as it is put to the user: for coarse scores, at the lowest value that passes it.
    pub(crate) fn stated(&self, threshold: Score) -> Score {
        let Detail::Judges { coarse_values: Some(values), .. } = &self.detail else { return threshold };
        values.iter().copied().find(|value| *value >= threshold).unwrap_or(threshold)
    }

    /// A threshold in the table's own units.
    pub(crate) fn cutoff(&self, threshold: Score) -> f64 {
        self.rule.cutoff(self.stated(threshold))
    }

    /// A threshold from 0 to 1, or in its own units if the score has no range.
    pub(crate) fn threshold_number(&self, threshold: Score) -> f64 {
        if self.rule.grid() == Grid::Unit { threshold.to_f64() } else { self.cutoff(threshold) }
    }

    /// Whether the labelled rows stand for all the rows, whatever their score.
    pub(crate) fn has_fair_labels(&self) -> bool {
        self.method != Method::Walk && !self.has_biased_labels()
    }

    pub(crate) fn has_biased_labels(&self) -> bool {
        self.results.iter().any(
            |result| matches!(&result.conclusion, Conclusion::Withheld(doubt) if doubt.is_about_labels()),
        )
    }

    /// The results that have cases.
    pub(crate) fn claims(&self) -> impl Iterator<Item = &ScopeResult> + Clone {
        self.results.iter().filter(|result| result.conclusion != Conclusion::NotApplicable)
    }

    /// The results that the proposal and the certificate hold: with several alphas, those of the first that is certified.
    pub(crate) fn chosen(&self) -> impl Iterator<Item = &ScopeResult> + Clone {
        let alpha = self.tiers().is_none().then(|| chosen_alpha(&self.results));
        self.claims().filter(move |result| alpha.is_none_or(|alpha| result.alpha == alpha))
    }

    pub(crate) fn tiers(&self) -> Option<&TierDetail> {
        if let Detail::Tiers(detail) = &self.detail { Some(detail) } else { None }
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.tiers().is_some_and(|detail| detail.is_simulated)
    }

    /// Whether a group's error rate is shown above alpha, allowing for the number of groups looked at.
    pub(crate) fn is_flagged(&self, group: &GroupResult) -> bool {
        group.measured.tested.shows_above(group.alpha, self.options.delta / self.groups.len() as f64)
    }

    /// Whether a bound on these cases is a bound on real ones. A scenario that was made from a table
    /// can be simulated until its bounds are as tight as one likes, and knows no more for it.
    fn has_bounds(&self) -> bool {
        self.has_fair_labels() && self.sources.iter().all(|source| source.real_rows.is_none())
    }

    pub(crate) fn limits(&self, measured: &Measured) -> Option<Interval> {
        measured.tested.limits().filter(|_| self.has_bounds())
    }

    /// The pointwise Clopper-Pearson bound, which only independent rows that are a fair sample have.
    pub(crate) fn pointwise_bound(&self, counts: &ScopeCounts, threshold: Score) -> Option<f64> {
        let passed = counts.tested().curve.at(threshold);
        let has_bound = !matches!(self.unit, Unit::Run { .. }) && self.has_bounds();
        has_bound.then(|| stats::upper_bound(passed.wrong, passed.approved, 0.95))?
    }
}
