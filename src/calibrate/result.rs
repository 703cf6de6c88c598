//! What a calibration found, and the figures derived from it.

use super::Options;
use super::certify::Finding;
use super::evidence::{Diagnostics, Performance, ScopeEvidence};
use super::grid::{self, Passed};
use super::plan::{self, Plan, Scope, Subject, Unit};
use super::source::{Provenance, Ranking};
use crate::policy::{Bar, Policy};
use crate::protocol::{Score, Tier};
use crate::stats::{self, Interval};
use serde_json::{Value, json};

/// Thresholds that people reach for, the protocol's own among them.
pub(crate) const FAMILIAR: [f64; 6] = [0.5, 0.8, 0.9, 0.93, 0.95, 0.98];

pub(crate) struct Calibration {
    pub options: Options,
    pub plan: Plan,
    pub delta_each: f64,
    pub simulated: bool,
    pub sources: Vec<Provenance>,
    /// In the plan's order.
    pub results: Vec<ScopeResult>,
    pub not_applicable: Vec<Tier>,
    pub diagnostics: Vec<Diagnostics>,
    /// Under the proposal.
    pub groups: Vec<Vec<Performance>>,
    pub rankings: Vec<Ranking>,
    pub stresses: Vec<Stress>,
    pub proposal: Policy,
    pub notes: Vec<String>,
}

pub(crate) struct ScopeResult {
    pub subject: Subject,
    pub alpha: f64,
    pub finding: Finding,
    pub smallest_alpha: Option<f64>,
    pub rows: u64,
    pub wrong_rows: u64,
    pub curve: Vec<Passed>,
    pub current: (Bar, Performance),
    /// On fresh seeds for a simulation, and on the same rows otherwise.
    pub proposed: (Bar, Performance),
    /// What the weights in force would have certified, where others were fitted.
    pub approved_unfitted: Option<u64>,
}

/// The proposal in another world.
pub(crate) struct Stress {
    pub name: String,
    pub scopes: Vec<Performance>,
}

impl ScopeResult {
    pub(super) fn new(
        scope: &Scope,
        finding: Finding,
        smallest_alpha: Option<f64>,
        evidence: &ScopeEvidence,
    ) -> Self {
        let unknown = (Bar::Review, Performance::default());
        Self {
            subject: scope.subject.clone(),
            alpha: scope.alpha,
            finding,
            smallest_alpha,
            rows: evidence.performance.cases,
            wrong_rows: evidence.performance.wrong_cases,
            curve: evidence.candidates.curve(),
            current: unknown,
            proposed: unknown,
            approved_unfitted: None,
        }
    }

    pub fn certified(&self) -> Passed {
        self.finding.point().map_or(Passed::default(), |point| self.curve[point])
    }

    /// A point's cost per case, in reviews: whatever is not approved, and each wrong approval.
    pub fn cost(&self, point: usize, wrong_cost: f64) -> f64 {
        let Passed { approved, wrong } = self.curve[point];
        ((self.rows - approved) as f64 + wrong_cost * wrong as f64) / self.rows.max(1) as f64
    }

    pub fn cheapest(&self, wrong_cost: f64) -> usize {
        (0..grid::POINTS)
            .min_by(|a, b| self.cost(*a, wrong_cost).total_cmp(&self.cost(*b, wrong_cost)))
            .unwrap_or_default()
    }

    /// The strictest point that leaves no more than this share unapproved.
    pub fn strictest_within(&self, cap: f64) -> Option<usize> {
        self.curve.iter().position(|passed| (self.rows - passed.approved) as f64 <= cap * self.rows as f64)
    }

    pub fn meets_cap(&self, cap: f64) -> bool {
        self.finding
            .point()
            .zip(self.strictest_within(cap))
            .is_some_and(|(certified, needed)| certified >= needed)
    }
}

impl Calibration {
    /// The scopes that something is claimed of, with their place in the plan.
    pub fn claims(&self) -> impl Iterator<Item = (usize, &ScopeResult)> {
        self.results.iter().enumerate().filter(|(_, result)| match &result.subject {
            Subject::PublishGate => self.plan.certifies_gate,
            Subject::Tier { .. } => {
                result.finding != Finding::NotApplicable || self.results.len() <= self.plan.tiers.len() + 1
            }
        })
    }

    pub fn is_complete(&self) -> bool {
        let met = |result: &ScopeResult| {
            result.finding.point().is_some()
                && self.options.review_cap.is_none_or(|cap| result.meets_cap(cap))
        };
        let mut claims =
            self.claims().filter(|(_, result)| result.finding != Finding::NotApplicable).peekable();
        claims.peek().is_some() && claims.all(|(_, result)| met(result))
    }

    /// One-sided 95% limits on an error rate: exact for independent rows, approximate for runs.
    pub fn limits(&self, performance: &Performance) -> Option<Interval> {
        let (wrong, approved) = (performance.errors.part as u64, performance.errors.whole as u64);
        match self.plan.unit {
            Unit::Row => Some(Interval {
                low: 1.0 - stats::upper_bound(approved - wrong, approved, 0.95)?,
                high: stats::upper_bound(wrong, approved, 0.95)?,
            }),
            Unit::Run { .. } => performance.errors.share_interval(0.90),
        }
    }

    /// Whether a check leaves an error rate under alpha, over it, or unclear.
    pub fn standing(&self, performance: &Performance, alpha: f64) -> &'static str {
        match self.limits(performance) {
            None => "approves nothing",
            Some(limits) if limits.high <= alpha => "holds",
            Some(limits) if limits.low > alpha => "breaks",
            Some(_) => "unclear",
        }
    }

    /// The pointwise Clopper-Pearson bound, which only independent rows have.
    pub fn pointwise_bound(&self, passed: Passed) -> Option<f64> {
        (self.plan.unit == Unit::Row).then(|| stats::upper_bound(passed.wrong, passed.approved, 0.95))?
    }

    pub fn warnings(&self) -> Vec<String> {
        let unlabelled = self.sources.iter().filter(|source| source.unlabelled > 0);
        let warn = |source: &Provenance| {
            format!(
                "{} rows have no label and took no part. If labels come from human review alone, they are a biased sample and the guarantee does not hold.",
                source.unlabelled
            )
        };
        unlabelled.map(warn).collect()
    }

    pub fn to_json(&self) -> Value {
        let absent = |tier: &Tier| {
            json!({"scope": tier, "verdict": Finding::NotApplicable.name(), "rows": 0, "threshold": null, "approved": 0,
                   "wrong_approved": 0, "alpha": plan::alpha(&self.options, Some(*tier))})
        };
        let mut results: Vec<_> =
            self.claims().map(|(_, result)| (result.subject.tier(), self.result_json(result))).collect();
        results.extend(self.not_applicable.iter().map(|tier| (Some(*tier), absent(tier))));
        results.sort_by_key(|(tier, _)| (tier.is_none(), *tier));
        let stress = |stress: &Stress| {
            let scope = |(scope, result): (usize, &ScopeResult)| {
                let performance = &stress.scopes[scope];
                json!({"scope": result.subject.to_string(), "error_rate": performance.errors.rate(), "standing": self.standing(performance, result.alpha)})
            };
            json!({"world": stress.name, "results": self.claims().map(scope).collect::<Vec<_>>()})
        };
        let groups = self.plan.groups.iter().zip(&self.groups).flat_map(|(group, tiers)| {
            self.plan.tiers.iter().zip(tiers).map(move |(tier, performance)| {
                let scope = Subject::Tier { tier: *tier, domain: None }.to_string();
                json!({"group": group, "scope": scope, "rows": performance.cases, "approved": performance.errors.whole, "wrong_approved": performance.errors.part})
            })
        });
        json!({
            "results": results.into_iter().map(|(_, result)| result).collect::<Vec<_>>(),
            "delta": self.options.delta,
            "method": if self.plan.unit == Unit::Row { "ladder" } else { "betting" },
            "sources": self.sources,
            "unlabelled": self.sources[0].unlabelled,
            "rankings": self.rankings,
            "groups": groups.collect::<Vec<_>>(),
            "robustness": self.stresses.iter().map(stress).collect::<Vec<_>>(),
            "gi_floor": self.proposal.safe_stop.gi_floor,
            "publish_gate": self.proposal.gate.publish,
            "weights": self.proposal.consensus.weights,
            "dissent_gap": self.proposal.consensus.dissent_gap,
            "notes": self.notes,
            "warnings": self.warnings(),
        })
    }

    fn result_json(&self, result: &ScopeResult) -> Value {
        let in_force = |(bar, performance): &(Bar, Performance)| {
            json!({"threshold": bar, "rows": performance.cases, "approved": performance.errors.whole, "wrong_approved": performance.errors.part,
                   "error_upper_95": self.limits(performance).map(|limits| limits.high), "reviews": performance.reviews})
        };
        let at_point = |point: usize| {
            let passed = result.curve[point];
            json!({"threshold": grid::threshold(point), "approved": passed.approved, "wrong_approved": passed.wrong,
                   "cp95_upper": self.pointwise_bound(passed), "cost": result.cost(point, self.options.wrong_cost)})
        };
        let whole = result.subject == Subject::Tier { tier: None, domain: None } && self.results.len() == 1;
        let ranking = self.rankings.first().filter(|_| whole);
        json!({
            "scope": result.subject.to_string(),
            "verdict": result.finding.name(),
            "rows": result.rows,
            "threshold": result.finding.threshold(),
            "approved": result.certified().approved,
            "wrong_approved": result.certified().wrong,
            "wrong": result.wrong_rows,
            "alpha": result.alpha,
            "delta": self.delta_each,
            "smallest_alpha": result.smallest_alpha,
            "more_rows": if let Finding::NeedsMoreRows(rows) = result.finding { Some(rows) } else { None },
            "auroc": ranking.and_then(|ranking| ranking.auroc),
            "brier": ranking.and_then(|ranking| ranking.brier),
            "current": in_force(&result.current),
            "proposed": in_force(&result.proposed),
            "approved_unfitted": result.approved_unfitted,
            "thresholds": FAMILIAR.map(|threshold| at_point(grid::point(Score::clamped(threshold)))),
            "cheapest": at_point(result.cheapest(self.options.wrong_cost)),
            "meets_review_cap": self.options.review_cap.map(|cap| result.meets_cap(cap)),
        })
    }
}
