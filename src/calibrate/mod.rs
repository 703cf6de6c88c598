//! The main job: the lowest thresholds whose error rate is at most alpha, with confidence 1 - delta.
//!
//! A [`Plan`] fixes the claims, one pass over a [`Source`] gathers [`Evidence`], the ladder or the
//! betting test certifies, and the proposal is then tried on fresh cases.

mod betting;
pub(crate) mod certify;
pub(crate) mod evidence;
pub(crate) mod grid;
mod ladder;
pub(crate) mod plan;
pub(crate) mod proposal;
pub(crate) mod result;
pub(crate) mod source;
mod weights;

use crate::error::Result;
use crate::policy::Policy;
use crate::protocol::{Name, Score, Tier};
use crate::sim::Worlds;
use certify::Claim;
use evidence::{Evidence, ScopeEvidence};
use plan::Plan;
use rayon::prelude::*;
use result::{Calibration, ScopeResult, Stress};
use serde::{Deserialize, Serialize};
use source::Source;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Options {
    /// For one tier, or for all. The last that fits wins.
    pub alphas: Vec<(Option<Tier>, f64)>,
    pub delta: f64,
    pub per_domain: bool,
    pub publish_alpha: Option<f64>,
    pub fit_weights: bool,
    /// What one wrong approval costs, in reviews.
    pub wrong_cost: f64,
    /// The largest share of a scope's cases that may go without approval.
    pub review_cap: Option<f64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            alphas: Vec::new(),
            delta: 0.05,
            per_domain: false,
            publish_alpha: None,
            fit_weights: false,
            wrong_cost: 10.0,
            review_cap: None,
        }
    }
}

/// A calibration whose claims are fixed and whose labels are still unread.
pub(crate) struct Study<'a> {
    sources: &'a [&'a dyn Source],
    options: &'a Options,
    current: &'a Policy,
    /// The current policy, with any fitted weights.
    pub candidate: Policy,
    pub plan: Plan,
}

impl<'a> Study<'a> {
    /// The thresholds must hold in every source. There is at least one, and it is the one shown.
    pub fn new(sources: &'a [&'a dyn Source], current: &'a Policy, options: &'a Options) -> Result<Self> {
        let plan = Plan::new(sources, current, options)?;
        let candidate =
            if options.fit_weights { weights::fit(sources[0], &plan, current)? } else { current.clone() };
        Ok(Self { sources, options, current, candidate, plan })
    }

    pub fn run(self) -> Result<Calibration> {
        let evidence = self.gather(&self.candidate, Worlds::Main)?;
        self.conclude(evidence)
    }

    fn gather(&self, policy: &Policy, worlds: Worlds) -> Result<Vec<Evidence>> {
        self.sources.iter().map(|source| source.gather(&self.plan, policy, worlds)).collect()
    }

    /// Delta is split over the claims. In recorded data, which scopes have rows does not depend on labels.
    fn delta_each(&self, evidence: &[Evidence]) -> f64 {
        let claimed = |(index, scope): &(usize, &ScopeEvidence)| {
            if Some(*index) == self.plan.gate_scope {
                self.plan.certifies_gate
            } else {
                self.sources[0].is_simulated() || scope.performance.cases > 0
            }
        };
        self.options.delta / evidence[0].scopes.iter().enumerate().filter(claimed).count().max(1) as f64
    }

    fn claim<'e>(&self, evidence: &'e [Evidence], scope: usize, delta: f64) -> Claim<'e> {
        let evidence = evidence
            .iter()
            .map(|each| &each.scopes[scope])
            .filter(|each| each.performance.cases > 0)
            .collect();
        Claim { evidence, unit: self.plan.unit, alpha: self.plan.scopes[scope].alpha, delta }
    }

    fn result(&self, evidence: &[Evidence], scope: usize, delta: f64) -> ScopeResult {
        let claim = self.claim(evidence, scope, delta);
        ScopeResult::new(
            &self.plan.scopes[scope],
            claim.finding(),
            claim.smallest_alpha(),
            &evidence[0].scopes[scope],
        )
    }

    /// Everything that follows the main pass, which has one piece of evidence for each source.
    pub fn conclude(self, mut evidence: Vec<Evidence>) -> Result<Calibration> {
        let (plan, shown, delta) = (&self.plan, self.sources[0], self.delta_each(&evidence));
        let tier_scopes = plan.gate_scope.unwrap_or(plan.scopes.len());
        let mut results: Vec<_> =
            (0..tier_scopes).into_par_iter().map(|scope| self.result(&evidence, scope, delta)).collect();
        let (mut proposal, mut notes) = self.propose(&results);
        if let Some(scope) = plan.gate_scope {
            results.push(self.study_gate(scope, delta, &mut proposal, &mut notes)?);
        }

        let unfitted =
            self.options.fit_weights.then(|| self.gather(self.current, Worlds::Main)).transpose()?;
        let checks = self.gather(&proposal, Worlds::Fresh)?;
        for (scope, result) in results.iter_mut().enumerate() {
            result.current = (
                result.subject.bar(self.current),
                unfitted.as_ref().unwrap_or(&evidence)[0].scopes[scope].performance,
            );
            result.proposed = (result.subject.bar(&proposal), checks[0].scopes[scope].performance);
            let point = unfitted
                .as_ref()
                .map(|unfitted| (self.claim(unfitted, scope, delta).finding().point(), &unfitted[0]));
            result.approved_unfitted = point.map(|(point, unfitted)| {
                point.map_or(0, |point| unfitted.scopes[scope].candidates.curve()[point].approved)
            });
        }
        let stress = |name: String, evidence: &Evidence| Stress {
            name,
            scopes: evidence.scopes.iter().map(|scope| scope.performance).collect(),
        };
        let mut stresses: Vec<_> = self
            .sources
            .iter()
            .zip(&checks)
            .skip(1)
            .map(|(source, check)| stress(source.provenance().name, check))
            .collect();
        for (name, world) in shown.worse_worlds() {
            stresses.push(stress(name, &world.gather(plan, &proposal, Worlds::Fresh)?));
        }
        Ok(Calibration {
            simulated: shown.is_simulated(),
            sources: self.sources.iter().map(|source| source.provenance()).collect(),
            rankings: shown.rankings(&self.candidate),
            not_applicable: Tier::ALL
                .iter()
                .copied()
                .filter(|tier| plan.slot(None).or(plan.slot(Some(*tier))).is_none())
                .collect(),
            groups: checks.into_iter().next().map(|check| check.groups).unwrap_or_default(),
            diagnostics: evidence.swap_remove(0).tiers,
            options: self.options.clone(),
            delta_each: delta,
            plan: self.plan,
            results,
            stresses,
            proposal,
            notes,
        })
    }

    /// The proposed policy, and what a reader should know about it.
    fn propose(&self, results: &[ScopeResult]) -> (Policy, Vec<String>) {
        let (mut base, mut notes) = (self.candidate.clone(), Vec::new());
        let is_fulls = |result: &ScopeResult| {
            result.finding.point().is_some() && result.subject.tier().is_none_or(|tier| tier == Tier::Full)
        };
        if self.sources[0].has_bare_scores()
            && base.consensus.degraded_discount > Score::ZERO
            && results.iter().any(is_fulls)
        {
            base.consensus.degraded_discount = Score::ZERO;
            notes.push("FULL's degraded discount would approve scores under the certified one, so the proposal removes it.".into());
        }
        if self.options.fit_weights {
            notes.push("The fitted dissent gap applies at every tier, certified or not. A gap of 1 means that nobody ever dissents.".into());
        }
        if self.sources.len() > 1 {
            let first = self.sources[0].provenance().name;
            notes.push(format!("The thresholds hold in every scenario. The other figures are for {first}; the report's robustness table has the rest."));
        }
        let (proposal, more) =
            proposal::propose(&base, results.iter().map(|result| (&result.subject, &result.finding)));
        (proposal, [notes, more].concat())
    }

    /// The gate's curve comes from worlds of its own, with the tiers' thresholds fixed and the gate open.
    fn study_gate(
        &self,
        scope: usize,
        delta: f64,
        proposal: &mut Policy,
        notes: &mut Vec<String>,
    ) -> Result<ScopeResult> {
        let mut open = proposal.clone();
        open.gate.publish = Score::ZERO;
        let result = self.result(&self.gather(&open, Worlds::Gate)?, scope, delta);
        if self.plan.certifies_gate {
            notes.push("Published cases are the publish gate's claim, so the tiers' claims cover research and code only.".into());
            match result.finding.threshold() {
                Some(threshold) => proposal.gate.publish = threshold,
                None => notes
                    .push(format!("No publish gate is certified, so it stays at {}.", proposal.gate.publish)),
            }
        }
        Ok(result)
    }
}

#[cfg(test)]
mod tests;
