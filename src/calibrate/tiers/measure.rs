//! Reads a pass's counts as the figures of a result.

use super::evidence::{Performance, ScopeEvidence};
use super::plan::ClaimPlan;
use super::supply::Pass;
use crate::calibrate::claim::{Basis, CaseCurve, Histogram, Unit};
use crate::calibrate::options::Options;
use crate::calibrate::result::{GroupResult, Measured, ScopeCounts, Tested, TierCurves};
use crate::policy::Policy;
use crate::protocol::{Listed, Reason};
use crate::stats::share;

impl Pass {
    /// The cases that a claim about this scope is tested on.
    fn tested(&self, plan: &ClaimPlan, scope: usize) -> &ScopeEvidence {
        &self.one_each.as_ref().filter(|_| plan.unit == Unit::Cluster).unwrap_or(&self.all).scopes[scope]
    }

    pub(super) fn counts(&self, plan: &ClaimPlan, scope: usize) -> ScopeCounts {
        let evidence = &self.all.scopes[scope];
        ScopeCounts {
            labelled: evidence.labelled(),
            wrong_cases: evidence.performance.wrong_cases,
            all: evidence.all(),
            one_each: (plan.unit == Unit::Cluster).then(|| self.tested(plan, scope).labelled()),
        }
    }

    pub(super) fn measured(&self, plan: &ClaimPlan, scope: usize) -> Measured {
        let ScopeEvidence { performance, unlabelled, .. } = &self.all.scopes[scope];
        measured(
            performance,
            unlabelled,
            Tested { errors: self.tested(plan, scope).performance.errors, unit: plan.unit },
        )
    }

    pub(super) fn groups(&self, plan: &ClaimPlan, options: &Options) -> Vec<GroupResult> {
        let independent = self.one_each.as_ref().unwrap_or(&self.all);
        let places = itertools::iproduct!(plan.groups.iter().enumerate(), plan.tiers.iter().enumerate());
        let result = |((group, name), (slot, &tier)): ((usize, &String), (usize, _))| {
            let tested = Tested { errors: independent.groups[group][slot].errors, unit: Unit::Row };
            let measured = measured(&self.all.groups[group][slot], &Performance::default(), tested);
            GroupResult { name: name.clone(), tier, alpha: options.alpha(tier), measured }
        };
        places.map(result).collect()
    }

    pub(super) fn tier_curves(&self, plan: &ClaimPlan, policy: &Policy) -> Vec<TierCurves> {
        let of_health =
            |(candidates, cases): &(Histogram, u64)| CaseCurve { curve: candidates.curve(), cases: *cases };
        let tiers = plan.tiers.iter().zip(&self.all.tiers).map(|(tier, found)| TierCurves {
            tier: *tier,
            cases: found.cases,
            gi: found.gi.curve(),
            consensus: found.consensus.curve(),
            engines: (policy.engines.iter())
                .map(|engine| (policy.engines.name(engine).into(), found.engines[engine.index()].curve()))
                .collect(),
            healthy: of_health(&found.by_health[0]),
            degraded: of_health(&found.by_health[1]),
            reasons: found.reasons.by_member::<Reason>(),
        });
        tiers.collect()
    }
}

/// What a claim about one scope is tested on, with one pass for each supply.
pub(super) fn basis(passes: &[Pass], plan: &ClaimPlan, scope: usize) -> Basis {
    let Unit::Run { rows_max } = plan.unit else {
        return Basis::Rows { sample: passes[0].tested(plan, scope).labelled(), seed: plan.seed };
    };
    let with_cases =
        passes.iter().map(|pass| &pass.all.scopes[scope]).filter(|each| each.performance.cases > 0);
    let (samples, totals) = with_cases.map(|each| (each.labelled(), each.runs.totals())).unzip();
    Basis::Runs { samples, totals, rows_max }
}

fn measured(labelled: &Performance, unlabelled: &Performance, tested: Tested) -> Measured {
    let share_of_all = |part: u64| share(part, labelled.cases + unlabelled.cases);
    Measured {
        cases: labelled.cases,
        wrong_cases: labelled.wrong_cases,
        passed: (&labelled.errors).into(),
        reviews: labelled.reviews,
        share_approved: share_of_all((labelled.errors.whole + unlabelled.errors.whole) as u64),
        share_reviewed: share_of_all(labelled.reviews + unlabelled.reviews),
        tested,
    }
}
