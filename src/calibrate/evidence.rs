//! What one pass over the cases leaves behind: counts that give every threshold's curve.

use super::betting::{Game, RunSums};
use super::grid::{self, Histogram};
use super::plan::{Plan, Unit};
use crate::pipeline::routing::is_outward;
use crate::policy::Policy;
use crate::protocol::*;
use crate::sim::{Merge, SetCounts, merge_fields};
use crate::stats::Ratio;
use enum_map::EnumMap;
use serde::{Deserialize, Serialize};

/// How the policy in force did on some cases.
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
    /// The cases that some threshold would approve.
    pub candidates: Histogram,
    pub performance: Performance,
    /// For the pilot and the test, where rows come in runs.
    pub runs: Vec<[RunSums; 2]>,
}

merge_fields!(ScopeEvidence: candidates, performance, runs);

/// What explains one tier's curve.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Diagnostics {
    pub cases: u64,
    pub gi: Histogram,
    pub consensus: Histogram,
    pub engines: EnumMap<Engine, Histogram>,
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

/// One case, as calibration sees it.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub right: bool,
    pub ok_up_to: Option<Score>,
    pub approved: bool,
    pub reviewed: bool,
}

impl Sighting {
    /// A bare score against a threshold, with no other rule.
    #[inline]
    pub fn of_score(score: Option<Score>, threshold: Option<Score>, right: bool) -> Self {
        let approved = threshold.is_some() & (score >= threshold);
        Self { right, ok_up_to: score, approved, reviewed: !approved }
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
struct Open {
    candidates: Vec<(u16, bool)>,
    approved: i64,
    wrong: i64,
}

pub(crate) struct Gatherer<'a> {
    plan: &'a Plan,
    policy: &'a Policy,
    evidence: Evidence,
    open: Vec<Open>,
}

impl Merge for Gatherer<'_> {
    fn merge(&mut self, other: Self) {
        self.open.iter_mut().zip(other.open).for_each(|(mine, theirs)| {
            (mine.approved, mine.wrong) = (mine.approved + theirs.approved, mine.wrong + theirs.wrong);
        });
        self.evidence.merge(other.evidence);
    }
}

impl<'a> Gatherer<'a> {
    pub fn new(plan: &'a Plan, policy: &'a Policy) -> Self {
        let runs = if plan.unit == Unit::Row { Vec::new() } else { vec![Default::default()] };
        let evidence = Evidence {
            scopes: vec![ScopeEvidence { runs, ..Default::default() }; plan.scopes.len()],
            tiers: vec![Diagnostics::default(); plan.tiers.len()],
            groups: vec![vec![Performance::default(); plan.tiers.len()]; plan.groups.len()],
        };
        Self { plan, policy, evidence, open: vec![Open::default(); plan.scopes.len()] }
    }

    /// Adds a case to `tier`. One that fell to another tier is approved, if at all, by that tier's threshold.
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
        let here = decision.tier == Some(tier);
        let (approved, reviewed) = (decision.is_approved() & here, decision.awaits_review());
        let sighting = Sighting { right, ok_up_to: decision.ok_up_to.filter(|_| here), approved, reviewed };
        let published = is_outward(self.policy, route.intent) & (route.intent != Intent::Code);
        if let Some(gate) = self.plan.gate_scope.filter(|_| published) {
            self.add_to_scope(gate, Sighting { ok_up_to: decision.gi().filter(|_| approved), ..sighting });
            if self.plan.certifies_gate {
                return;
            }
        }
        self.add(slot, case.domain, sighting, group);

        let diagnostics = &mut self.evidence.tiers[slot];
        diagnostics.reasons.add(decision.reasons);
        let (candidates, cases) = &mut diagnostics.by_health[usize::from(decision.is_degraded())];
        *cases += 1;
        sighting.ok_up_to.iter().for_each(|score| candidates.add(*score, right));
        let Some(scoring) = decision.scoring.filter(|_| here) else { return };
        diagnostics.gi.add(scoring.gi, right);
        if tier >= Tier::Full {
            diagnostics.consensus.add(scoring.consensus, right);
            for engine in decision.panel.counted {
                diagnostics.engines[engine].add(case.engines[engine].unwrap_or_default(), right);
            }
        }
    }

    /// Adds a score that went through no pipeline.
    #[inline]
    pub fn add_score(
        &mut self,
        tier: Option<Tier>,
        domain: Option<&str>,
        score: Option<Score>,
        right: bool,
        group: Option<u32>,
    ) {
        let Some(slot) = self.plan.slot(tier) else { return };
        let sighting = Sighting::of_score(score, super::plan::bar(self.policy, tier, domain).score(), right);
        self.add(slot, domain, sighting, group);
        score.iter().for_each(|score| self.evidence.tiers[slot].gi.add(*score, right));
    }

    #[inline]
    fn add(&mut self, slot: usize, domain: Option<&str>, sighting: Sighting, group: Option<u32>) {
        self.evidence.tiers[slot].cases += 1;
        self.add_to_scope(self.plan.scope_of(slot, domain), sighting);
        if let Some(group) = group {
            let performance = &mut self.evidence.groups[group as usize][slot];
            sighting.count(performance);
            performance.errors +=
                Ratio::unit((sighting.approved & !sighting.right).into(), sighting.approved.into());
        }
    }

    #[inline]
    fn add_to_scope(&mut self, scope: usize, sighting: Sighting) {
        let (evidence, open) = (&mut self.evidence.scopes[scope], &mut self.open[scope]);
        sighting.count(&mut evidence.performance);
        open.approved += i64::from(sighting.approved);
        open.wrong += i64::from(sighting.approved & !sighting.right);
        if let Some(score) = sighting.ok_up_to {
            evidence.candidates.add(score, sighting.right);
            if self.plan.unit != Unit::Row {
                open.candidates.push((grid::point(score) as u16, sighting.right));
            }
        }
    }

    pub fn end_run(&mut self, is_pilot: bool) {
        for ((evidence, open), scope) in
            self.evidence.scopes.iter_mut().zip(&mut self.open).zip(&self.plan.scopes)
        {
            evidence.performance.errors +=
                Ratio::unit(std::mem::take(&mut open.wrong), std::mem::take(&mut open.approved));
            if let (Unit::Run { rows_max }, Some(runs)) = (self.plan.unit, evidence.runs.first_mut()) {
                runs[usize::from(!is_pilot)]
                    .add_run(Game { alpha: scope.alpha, rows_max }, &mut open.candidates);
                open.candidates.clear();
            }
        }
    }

    pub fn finish(mut self) -> Evidence {
        self.end_run(false);
        self.evidence
    }
}
