//! The parts of a calibration's result.

use super::claim::{
    CaseCurve, Conclusion, Curve, CurveStep, Doubt, LabelPattern, Passed, Unit, labels_follow_score,
    ranks_backwards,
};
use super::scored::Ranked;
use super::subject::ClaimSubject;
use crate::certificate::{Grid, Judge, PanelStudy};
use crate::policy::Bar;
use crate::protocol::{Reason, Score, Tier};
use crate::stats::{Interval, Ratio};
use crate::table::UsedColumns;
use serde::Serialize;
use std::collections::BTreeMap;

pub(crate) enum Detail {
    Judges {
        panels: Option<PanelStudy>,
        /// The scores that occur, lowest first, if they are coarse.
        coarse_values: Option<Vec<Score>>,
        /// What the proposed policy changes besides thresholds. Only its own file says so, as a score has no tiers.
        policy_notes: Vec<String>,
    },
    Tiers(Box<TierDetail>),
}

pub(crate) struct TierDetail {
    pub is_simulated: bool,
    pub tiers: Vec<TierCurves>,
    pub not_applicable: Vec<Tier>,
    /// The publish gate's curve, whether or not it is among the claims.
    pub gate: Option<ScopeCounts>,
    pub stresses: Vec<Stress>,
}

/// What explains one tier's result.
pub(crate) struct TierCurves {
    pub tier: Option<Tier>,
    pub cases: u64,
    pub gi: Curve,
    pub consensus: Curve,
    pub engines: Vec<(String, Curve)>,
    pub healthy: CaseCurve,
    pub degraded: CaseCurve,
    pub reasons: BTreeMap<Reason, u64>,
}

/// The proposal in another world, for each result.
pub(crate) struct Stress {
    pub name: String,
    pub scopes: Vec<Measured>,
}

/// What a reader needs to find the same cases again.
#[derive(Clone, Default, Serialize)]
pub(crate) struct Provenance {
    pub name: String,
    pub sha256: String,
    pub seed: String,
    /// For a table, its labelled rows and the wrong ones among them.
    pub labelled: Option<u64>,
    pub wrong: Option<u64>,
    /// Rows that had no label, and so took no part in any test.
    pub unlabelled: u64,
    /// For a scenario that was made from a table, that table's labelled rows.
    pub real_rows: Option<u64>,
    pub columns: Option<UsedColumns>,
    /// What the guarantee assumes of this source.
    pub assumptions: Vec<String>,
    /// How its file was read.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// How well one score tells right answers from wrong ones.
#[derive(Clone, Serialize)]
pub(crate) struct Ranking {
    pub name: String,
    pub auroc: Option<f64>,
    pub brier: Option<f64>,
    /// Wrong answers score better than right ones, beyond chance.
    pub backwards: bool,
    /// Set if the score is one column of a table.
    #[serde(skip)]
    pub judge: Option<Judge>,
    #[serde(skip)]
    pub labelled: CaseCurve,
}

impl Ranking {
    pub fn of(name: String, rows: &Ranked, grid: Grid) -> Self {
        let labelled = rows.labelled(grid);
        let brier = rows.brier().filter(|_| grid == Grid::Unit);
        Self {
            name,
            auroc: rows.auroc(),
            brier,
            backwards: ranks_backwards(&labelled.curve),
            judge: None,
            labelled,
        }
    }
}

/// How one threshold did on some cases.
#[derive(Clone, Copy, Default)]
pub(crate) struct Measured {
    /// The labelled cases, and what became of them.
    pub cases: u64,
    pub wrong_cases: u64,
    pub passed: Passed,
    pub reviews: u64,
    /// Among all cases, labelled or not.
    pub share_approved: Option<f64>,
    pub share_reviewed: Option<f64>,
    /// Wrong approvals among approvals, in independent units only.
    pub tested: Tested,
}

/// An error rate in independent units.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tested {
    pub errors: Ratio,
    pub unit: Unit,
}

impl Tested {
    pub fn limits(&self) -> Option<Interval> {
        self.unit.limits(&self.errors)
    }

    pub fn shows_above(&self, alpha: f64, delta: f64) -> bool {
        self.unit.shows_above(&self.errors, alpha, delta)
    }

    /// Whether a check leaves the error rate under alpha, over it, or unclear.
    pub fn standing(&self, alpha: f64) -> &'static str {
        match self.limits() {
            None => "approves nothing",
            Some(limits) if limits.high <= alpha => "holds",
            Some(limits) if limits.low > alpha => "breaks",
            Some(_) => "unclear",
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct MeasuredBar {
    pub bar: Bar,
    pub measured: Measured,
    pub is_shown_unsafe: bool,
}

/// One scope's cases.
#[derive(Clone)]
pub(crate) struct ScopeCounts {
    pub labelled: CaseCurve,
    pub wrong_cases: u64,
    /// Labelled or not, so it tells how much is approved and nothing of errors.
    pub all: CaseCurve,
    /// Where one row stands for each cluster, those rows.
    pub one_each: Option<CaseCurve>,
}

impl ScopeCounts {
    /// `scopes` is how many are checked in this way.
    pub fn doubt(&self, labelling: &LabelPattern, scopes: usize) -> Option<Doubt> {
        let by_score = labels_follow_score(&self.labelled.curve, &self.all.curve, labelling.clump, scopes);
        labelling.doubt.clone().or(by_score)
    }

    /// The rows that were tested.
    pub fn tested(&self) -> &CaseCurve {
        self.one_each.as_ref().unwrap_or(&self.labelled)
    }
}

pub(crate) struct ScopeResult {
    pub subject: ClaimSubject,
    pub alpha: f64,
    pub conclusion: Conclusion,
    pub smallest_alpha: Option<f64>,
    pub counts: ScopeCounts,
    /// `None` if the user named no threshold for their score.
    pub current: Option<MeasuredBar>,
    /// On fresh seeds for a simulation, and on the same rows otherwise.
    pub proposed: MeasuredBar,
    /// What the weights in force would have certified, where others were fitted.
    pub approved_unfitted: Option<u64>,
}

/// One group's rows under the proposal.
pub(crate) struct GroupResult {
    pub name: String,
    pub tier: Option<Tier>,
    pub alpha: f64,
    pub measured: Measured,
}

impl ScopeResult {
    pub fn is_current_shown_unsafe(&self) -> bool {
        self.current.is_some_and(|current| current.is_shown_unsafe)
    }

    /// The labelled rows that the certified threshold approves.
    pub fn certified(&self) -> Passed {
        self.conclusion
            .threshold()
            .map_or(Passed::default(), |threshold| self.counts.labelled.curve.at(threshold))
    }

    /// The share of all rows that it approves.
    pub fn share_certified(&self) -> f64 {
        self.conclusion
            .threshold()
            .and_then(|threshold| self.counts.all.share_approved(threshold))
            .unwrap_or(0.0)
    }

    /// The cost per case, in reviews: whatever is not approved, and each wrong approval.
    pub fn cost(&self, Passed { approved, wrong }: Passed, wrong_cost: f64) -> f64 {
        let cases = self.counts.labelled.cases;
        ((cases - approved) as f64 + wrong_cost * wrong as f64) / cases.max(1) as f64
    }

    /// `None` if it is cheapest to review everything.
    pub fn cheapest(&self, wrong_cost: f64) -> Option<CurveStep> {
        let cost = |step: &CurveStep| self.cost(step.passed, wrong_cost);
        let steps = self.counts.labelled.curve.steps().iter().copied();
        steps.min_by(|a, b| cost(a).total_cmp(&cost(b))).filter(|step| cost(step) < 1.0)
    }

    /// The strictest threshold that leaves no more than this share unapproved.
    pub fn strictest_within(&self, cap: f64) -> Option<Score> {
        let all = &self.counts.all;
        let unapproved_max = (cap * all.cases as f64 + 1e-9) as u64;
        all.curve.reaching(all.cases - unapproved_max).map(|step| step.threshold)
    }

    pub fn meets_cap(&self, cap: f64) -> bool {
        let needed = self.conclusion.threshold().zip(self.strictest_within(cap));
        needed.is_some_and(|(certified, needed)| certified <= needed)
    }
}

/// Among results for several alphas, the first alpha at which something is certified, or else the first.
pub(super) fn chosen_alpha(results: &[ScopeResult]) -> f64 {
    results.iter().find(|result| result.conclusion.threshold().is_some()).unwrap_or(&results[0]).alpha
}
