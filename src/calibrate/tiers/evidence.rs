//! What one pass over the cases leaves behind: counts that give every threshold's curve.

use super::plan::ClaimPlan;
use crate::calibrate::claim::{CaseCurve, Game, Histogram, Runs, Unit};
use crate::calibrate::subject;
use crate::certificate::Grid;
use crate::pipeline::routing::is_outward;
use crate::policy::Policy;
use crate::protocol::*;
use crate::sim::{Merge, SetCounts, merge_fields};
use crate::stats::Ratio;
use serde::{Deserialize, Serialize};

/// How the policy in force did on some labelled cases.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Performance {
    pub cases: u64,
    pub wrong_cases: u64,
    pub reviews: u64,
    /// Wrong approvals among approvals.
    pub errors: Ratio,
}

merge_fields!(Performance: cases, wrong_cases, reviews, errors);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ScopeEvidence {
    /// The labelled cases that some threshold would approve.
    pub candidates: Histogram,
    pub performance: Performance,
    /// Empty unless the plan's unit is a run.
    pub runs: Runs,
    /// The same for cases with no label, which are all counted as right.
    pub unlabelled_candidates: Histogram,
    pub unlabelled: Performance,
}

merge_fields!(ScopeEvidence: candidates, performance, runs, unlabelled_candidates, unlabelled);

impl ScopeEvidence {
    pub fn labelled(&self) -> CaseCurve {
        CaseCurve { curve: self.candidates.curve(), cases: self.performance.cases }
    }

    pub fn all(&self) -> CaseCurve {
        let curve = self.candidates.curve().joined(&self.unlabelled_candidates.curve());
        CaseCurve { curve, cases: self.performance.cases + self.unlabelled.cases }
    }
}

/// What explains one tier's curve.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Diagnostics {
    pub cases: u64,
    pub gi: Histogram,
    pub consensus: Histogram,
    /// By the engine's place in the policy.
    pub engines: [Histogram; Engine::MOST],
    /// Healthy, then degraded: the candidates, and the number of cases.
    pub by_health: [(Histogram, u64); 2],
    pub reasons: SetCounts,
}

merge_fields!(Diagnostics: cases, gi, consensus, engines, by_health, reasons);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// In the plan's order.
    pub scopes: Vec<ScopeEvidence>,
    /// In the order of the plan's tiers.
    pub tiers: Vec<Diagnostics>,
    /// By group, then in the order of the plan's tiers.
    pub groups: Vec<Vec<Performance>>,
}

merge_fields!(Evidence: scopes, tiers, groups);

/// What the policy made of one case.
#[derive(Clone, Copy)]
struct CaseOutcome {
    right: bool,
    ok_up_to: Option<Score>,
    approved: bool,
    reviewed: bool,
}

impl CaseOutcome {
    /// A case that fell to another tier is approved, if at all, by that tier's threshold.
    #[inline]
    fn at(tier: Tier, decision: &Decision, right: bool) -> Self {
        let here = decision.tier == Some(tier);
        let ok_up_to = decision.ok_up_to.filter(|_| here);
        Self { right, ok_up_to, approved: decision.is_approved() & here, reviewed: decision.awaits_review() }
    }

    /// Counts it as a unit by itself.
    #[inline]
    fn count_alone(self, performance: &mut Performance) {
        self.count(performance);
        performance.errors += Ratio::unit((self.approved & !self.right).into(), self.approved.into());
    }

    #[inline]
    fn count(self, performance: &mut Performance) {
        performance.cases += 1;
        performance.wrong_cases += u64::from(!self.right);
        performance.reviews += u64::from(self.reviewed);
    }
}

/// A scope's part of the run in hand.
#[derive(Clone, Default)]
struct OpenRun {
    has_cases: bool,
    candidates: Vec<(Score, bool)>,
    approved: i64,
    wrong: i64,
}

/// Adds up cases. Where they come in runs, call [`Self::end_run`] after each.
pub(crate) struct EvidenceBuilder<'a> {
    plan: &'a ClaimPlan,
    policy: &'a Policy,
    evidence: Evidence,
    open: Vec<OpenRun>,
    /// The scopes that the run in hand has cases in, so that ending it does not cost every domain.
    open_scopes: Vec<usize>,
}

impl Merge for EvidenceBuilder<'_> {
    fn merge(&mut self, other: Self) {
        self.evidence.merge(other.finish());
    }
}

impl<'a> EvidenceBuilder<'a> {
    pub fn new(plan: &'a ClaimPlan, policy: &'a Policy) -> Self {
        let evidence = Evidence {
            scopes: vec![ScopeEvidence::default(); plan.scopes.len()],
            tiers: vec![Diagnostics::default(); plan.tiers.len()],
            groups: vec![vec![Performance::default(); plan.tiers.len()]; plan.groups.len()],
        };
        Self {
            plan,
            policy,
            evidence,
            open: vec![OpenRun::default(); plan.scopes.len()],
            open_scopes: Vec::new(),
        }
    }

    /// Adds a labelled case to `tier`.
    #[inline]
    pub fn add_decision(
        &mut self,
        tier: Tier,
        case: &Case,
        decision: &Decision,
        right: bool,
        group: Option<u32>,
    ) {
        let (Some(slot), Some(route)) = (self.plan.slot(Some(tier)), decision.route) else { return };
        let judged = CaseOutcome::at(tier, decision, right);
        let published = is_outward(self.policy, route.intent) & (route.intent != Intent::Code);
        if let Some(gate) = self.plan.gate_scope.filter(|_| published) {
            self.add_to_scope(
                gate,
                CaseOutcome { ok_up_to: decision.gi().filter(|_| judged.approved), ..judged },
            );
            if self.plan.certifies_gate {
                return;
            }
        }
        self.add(slot, case.domain, judged, group);
        if !self.plan.keeps_curves {
            return;
        }

        let diagnostics = &mut self.evidence.tiers[slot];
        diagnostics.reasons.add(decision.reasons);
        let (candidates, cases) = &mut diagnostics.by_health[usize::from(decision.is_degraded())];
        *cases += 1;
        judged.ok_up_to.iter().for_each(|score| candidates.add(*score, right));
        let Some(scoring) = decision.scoring.filter(|_| decision.tier == Some(tier)) else { return };
        diagnostics.gi.add(scoring.gi, right);
        if matches!(tier, Tier::Full | Tier::Hive) {
            diagnostics.consensus.add(scoring.consensus, right);
            for engine in decision.panel.counted {
                diagnostics.engines[engine.index()].add(case.engines[engine].unwrap_or_default(), right);
            }
        }
    }

    /// As [`Self::add_decision`], for a recorded case that may have no label.
    #[inline]
    pub fn add_record(
        &mut self,
        tier: Tier,
        case: &Case,
        decision: &Decision,
        truth: Option<bool>,
        group: Option<u32>,
    ) {
        match (truth, self.plan.slot(Some(tier))) {
            (Some(right), _) => self.add_decision(tier, case, decision, right, group),
            (None, Some(slot)) => {
                self.add_unlabelled(slot, case.domain, CaseOutcome::at(tier, decision, true))
            }
            (None, None) => {}
        }
    }

    /// Adds a score that went through no pipeline.
    pub fn add_score(&mut self, tier: Option<Tier>, score: Option<Score>, truth: Option<bool>) {
        let Some(slot) = self.plan.slot(tier) else { return };
        let approved =
            subject::bar(self.policy, tier, None).score().is_some_and(|threshold| score >= Some(threshold));
        let judged =
            CaseOutcome { right: truth.unwrap_or(true), ok_up_to: score, approved, reviewed: !approved };
        if truth.is_none() {
            return self.add_unlabelled(slot, None, judged);
        }
        self.add(slot, None, judged, None);
        score.iter().for_each(|score| self.evidence.tiers[slot].gi.add(*score, judged.right));
    }

    fn add_unlabelled(&mut self, slot: usize, domain: Option<&str>, judged: CaseOutcome) {
        let evidence = &mut self.evidence.scopes[self.plan.scope_of(slot, domain)];
        judged.count_alone(&mut evidence.unlabelled);
        judged.ok_up_to.iter().for_each(|score| evidence.unlabelled_candidates.add(*score, true));
    }

    #[inline]
    fn add(&mut self, slot: usize, domain: Option<&str>, judged: CaseOutcome, group: Option<u32>) {
        self.evidence.tiers[slot].cases += 1;
        self.add_to_scope(self.plan.scope_of(slot, domain), judged);
        if let Some(group) = group {
            judged.count_alone(&mut self.evidence.groups[group as usize][slot]);
        }
    }

    #[inline]
    fn add_to_scope(&mut self, scope: usize, judged: CaseOutcome) {
        let (evidence, open) = (&mut self.evidence.scopes[scope], &mut self.open[scope]);
        if !std::mem::replace(&mut open.has_cases, true) {
            self.open_scopes.push(scope);
        }
        judged.count(&mut evidence.performance);
        open.approved += i64::from(judged.approved);
        open.wrong += i64::from(judged.approved & !judged.right);
        if let Some(score) = judged.ok_up_to.filter(|_| self.plan.keeps_curves) {
            evidence.candidates.add(score, judged.right);
            if matches!(self.plan.unit, Unit::Run { .. }) {
                open.candidates.push((Grid::Unit.floor(score), judged.right));
            }
        }
    }

    /// `number` tells this run from the others.
    pub fn end_run(&mut self, number: u64) {
        for scope in self.open_scopes.drain(..) {
            let (evidence, open) = (&mut self.evidence.scopes[scope], &mut self.open[scope]);
            evidence.performance.errors += Ratio::unit(open.wrong, open.approved);
            if let Unit::Run { rows_max } = self.plan.unit {
                let game = Game { alpha: self.plan.scopes[scope].alpha, rows_max };
                evidence.runs.add(number, game, &mut open.candidates);
            }
            open.candidates.clear();
            (open.has_cases, open.approved, open.wrong) = (false, 0, 0);
        }
    }

    /// Independent rows need no [`Self::end_run`]: their tests use the totals alone.
    pub fn finish(mut self) -> Evidence {
        self.end_run(0);
        self.evidence
    }
}
