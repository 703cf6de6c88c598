//! From the main pass to the result: certify each scope, propose a policy, and try it.

use super::evidence::ScopeEvidence;
use super::measure::basis;
use super::plan::{ClaimPlan, Nature};
use super::real_rows::RealLimits;
use super::supply::{Pass, RealRows, Supply};
use super::weights;
use crate::calibrate::calibration::Calibration;
use crate::calibrate::claim::{Claim, Conclusion, LabelPattern};
use crate::calibrate::options::Options;
use crate::calibrate::proposal::{Choice, lower_unsafe_gates, propose};
use crate::calibrate::result::{Detail, MeasuredBar, ScopeResult, Stress, TierDetail};
use crate::calibrate::subject::ClaimSubject;
use crate::certificate::{Combiner, ScoringRule};
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::protocol::{Name, Score, Tier};
use crate::sim::Worlds;
use itertools::Itertools;
use rayon::prelude::*;

/// A calibration whose claims are fixed and whose labels are still unread.
pub(crate) struct Study<'a> {
    supplies: &'a [&'a dyn Supply],
    options: &'a Options,
    current: &'a Policy,
    /// The current policy, with any fitted weights.
    pub candidate: Policy,
    pub plan: ClaimPlan,
}

/// What is the same for every claim of a study.
struct SharedTerms {
    /// The scopes that something is claimed of, other than the publish gate.
    scopes: Vec<usize>,
    delta_each: f64,
    limits: RealLimits,
    labelling: LabelPattern,
}

impl<'a> Study<'a> {
    /// The thresholds must hold in every supply. There is at least one, and it is the one shown.
    pub fn new(supplies: &'a [&'a dyn Supply], current: &'a Policy, options: &'a Options) -> Result<Self> {
        let outlines = supplies.iter().map(|supply| supply.outline(current)).collect_vec();
        let plan = ClaimPlan::new(&outlines, current, options)?;
        let rests_on_rows = supplies.iter().any(|supply| !matches!(supply.real_rows(), RealRows::None));
        let mut candidate = match (options.fit_weights, rests_on_rows) {
            (false, _) => current.clone(),
            (true, false) => weights::fit(supplies[0], &plan, current)?,
            (true, true) => {
                return Err(Error::new(
                    "the weights would be fitted on the very rows that must certify them",
                )
                .fix("use --fit-weights on the table itself, which keeps the two apart"));
            }
        };
        candidate.hardening.review_downgrade |= rests_on_rows;
        Ok(Self { supplies, options, current, candidate, plan })
    }

    pub fn run(self) -> Result<Calibration> {
        let main = self.gather(&self.plan, &self.candidate, Worlds::Main)?;
        self.conclude(main)
    }

    pub(super) fn gather(&self, plan: &ClaimPlan, policy: &Policy, worlds: Worlds) -> Result<Vec<Pass>> {
        self.supplies.iter().map(|supply| supply.gather(plan, policy, worlds)).collect()
    }

    fn try_out(&self, policy: &Policy) -> Result<Vec<Pass>> {
        self.gather(&self.plan.without_curves(), policy, Worlds::Fresh)
    }

    /// What `calibrate` gives on the table behind each scenario, under this policy.
    pub fn real_limits(&self, policy: &Policy) -> Result<RealLimits> {
        // The rows have no domains, so they speak for every domain of their tier.
        let mut policy = policy.clone();
        policy.gate.domains.0.clear();
        policy.tiers.values_mut().for_each(|rules| rules.domains.0.clear());
        let mut limits = Vec::new();
        for supply in self.supplies {
            match supply.real_rows() {
                RealRows::None => {}
                RealRows::Missing => limits.push(None),
                RealRows::Table(rows) if rows.tiers(&policy).is_empty() => limits.push(Some(Vec::new())),
                RealRows::Table(rows) => {
                    let alphas = rows
                        .tiers(&policy)
                        .into_iter()
                        .map(|tier| (Some(tier), self.options.alpha(Some(tier))));
                    let options =
                        Options { alphas: alphas.collect(), delta: self.options.delta, ..Options::default() };
                    limits.push(Some(Study::new(&[&**rows], &policy, &options)?.run()?.results));
                }
            }
        }
        Ok(RealLimits(limits))
    }

    /// Delta is split over the claims. In recorded data, which scopes have rows does not depend on labels.
    fn terms(&self, main: &Pass) -> Result<SharedTerms> {
        let is_simulated = self.plan.nature == Nature::Simulated;
        let has_labels = |scope: usize| is_simulated || main.all.scopes[scope].performance.cases > 0;
        let has_cases = |scope: usize| has_labels(scope) || main.all.scopes[scope].unlabelled.cases > 0;
        let is_claimed = |scope: &usize| match &self.plan.scopes[*scope].subject {
            ClaimSubject::PublishGate => false,
            ClaimSubject::Tier { domain: None, .. } => !self.options.per_domain,
            ClaimSubject::Tier { .. } => has_cases(*scope),
        };
        let scopes = (0..self.plan.scopes.len()).filter(is_claimed).collect_vec();
        let tested = scopes.iter().filter(|scope| has_labels(**scope));
        let claims = tested.count() + usize::from(self.plan.certifies_gate);
        let total = |count: fn(&ScopeEvidence) -> u64| main.all.scopes.iter().map(count).sum::<u64>();
        let (labels, wrong) =
            (total(|scope| scope.performance.cases), total(|scope| scope.performance.wrong_cases));
        let blanks = total(|scope| scope.unlabelled.cases);
        Ok(SharedTerms {
            scopes,
            delta_each: self.options.delta / claims.max(1) as f64,
            labelling: self.supplies[0].labelling().with_totals(labels - wrong, wrong, blanks),
            limits: self.real_limits(&self.candidate)?,
        })
    }

    pub(super) fn claim(&self, passes: &[Pass], scope: usize, delta: f64) -> Claim {
        Claim { basis: basis(passes, &self.plan, scope), alpha: self.plan.scopes[scope].alpha, delta }
    }

    /// How a policy did in these passes, which were made under it.
    fn in_force(&self, policy: &Policy, passes: &[Pass], scope: usize) -> MeasuredBar {
        let (plan, alpha) = (&self.plan, self.plan.scopes[scope].alpha);
        let is_unsafe =
            |pass: &Pass| pass.measured(plan, scope).tested.shows_above(alpha, self.options.delta);
        MeasuredBar {
            bar: plan.scopes[scope].subject.bar(policy),
            measured: passes[0].measured(plan, scope),
            is_shown_unsafe: passes.iter().any(is_unsafe),
        }
    }

    /// Until there is a proposal, the current policy stands in for it.
    fn result(
        &self,
        terms: &SharedTerms,
        passes: &[Pass],
        current: MeasuredBar,
        scope: usize,
    ) -> ScopeResult {
        let (subject, counts) = (&self.plan.scopes[scope].subject, passes[0].counts(&self.plan, scope));
        let claim = self.claim(passes, scope, terms.delta_each);
        let (conclusion, smallest_alpha) = match counts.doubt(&terms.labelling, terms.scopes.len()) {
            Some(doubt) => (Conclusion::Withheld(doubt), None),
            None if counts.tested().cases == 0 && counts.all.cases > 0 => (claim.with_no_labels(), None),
            None if counts.all.cases == 0 && self.supplies.len() == 1 => (Conclusion::NotApplicable, None),
            None => (terms.limits.conclusion(subject, &claim), terms.limits.smallest_alpha(subject, &claim)),
        };
        ScopeResult {
            subject: subject.clone(),
            alpha: claim.alpha,
            conclusion,
            smallest_alpha,
            counts,
            current: Some(current),
            proposed: current,
            approved_unfitted: None,
        }
    }

    /// Everything that follows the main pass, of which there is one for each supply.
    pub fn conclude(self, main: Vec<Pass>) -> Result<Calibration> {
        let terms = self.terms(&main[0])?;
        let own_passes = match self.options.fit_weights {
            true => Some(self.gather(&self.plan, self.current, Worlds::Main)?),
            false => (self.candidate != *self.current).then(|| self.try_out(self.current)).transpose()?,
        };
        let before = own_passes.as_ref().unwrap_or(&main);
        let result = |&scope: &usize| {
            let unfitted = self.options.fit_weights.then(|| {
                let threshold = self.claim(before, scope, terms.delta_each).conclusion().threshold();
                threshold.map_or(0, |threshold| {
                    before[0].all.scopes[scope].candidates.curve().at(threshold).approved
                })
            });
            let current = self.in_force(self.current, before, scope);
            (scope, ScopeResult { approved_unfitted: unfitted, ..self.result(&terms, &main, current, scope) })
        };
        let mut results: Vec<_> = terms.scopes.par_iter().map(result).collect();
        results.retain(|(_, result)| {
            result.conclusion != Conclusion::NotApplicable || result.subject.domain().is_none()
        });

        let (mut proposal, mut notes, mut checks) = self.settle_tiers(&terms, &results)?;
        let mut gate_counts = None;
        if let Some(scope) = self.plan.gate_scope {
            let opened = self.open_gate(&proposal)?;
            gate_counts = Some(opened[0].counts(&self.plan, scope));
            if self.plan.certifies_gate {
                let result = self.result(&terms, &opened, self.in_force(self.current, before, scope), scope);
                notes.extend(settle_gate(&result, self.in_force(&proposal, &checks, scope), &mut proposal));
                checks = self.try_out(&proposal)?;
                results.push((scope, result));
            }
        }
        for (scope, result) in &mut results {
            result.proposed = self.in_force(&proposal, &checks, *scope);
        }

        let (scopes, results): (Vec<_>, _) = results.into_iter().unzip();
        let has_no_slot = |tier: &Tier| self.plan.slot(None).or(self.plan.slot(Some(*tier))).is_none();
        let detail = TierDetail {
            is_simulated: self.plan.nature == Nature::Simulated,
            tiers: main[0].tier_curves(&self.plan, self.current),
            not_applicable: Tier::ALL.iter().copied().filter(has_no_slot).collect(),
            gate: gate_counts,
            stresses: self.stresses(&proposal, &checks, &scopes)?,
        };
        Ok(Calibration {
            options: self.options.clone(),
            unit: self.plan.unit,
            method: self.plan.unit.method(),
            delta_each: terms.delta_each,
            sources: self.supplies.iter().map(|supply| supply.provenance()).collect(),
            rule: ScoringRule::new(self.supplies[0].judges(), Combiner::Policy(Box::new(proposal.clone())))?,
            results,
            groups: checks[0].groups(&self.plan, self.options),
            rankings: self.supplies[0].rankings(&self.candidate),
            proposal: Some(proposal),
            notes,
            overrides: Vec::new(),
            command: None,
            inputs: Vec::new(),
            detail: Detail::Tiers(Box::new(detail)),
        })
    }

    /// The proposal, what a reader should know about it, and how it does on fresh cases.
    fn settle_tiers(
        &self,
        terms: &SharedTerms,
        results: &[(usize, ScopeResult)],
    ) -> Result<(Policy, Vec<String>, Vec<Pass>)> {
        // With thresholds by domain, whatever was not certified must not pass under another domain's claim.
        let unclaimed = if self.options.per_domain { Choice::Review } else { Choice::Keep };
        let mut choices = vec![unclaimed; self.plan.scopes.len()];
        for (scope, result) in results {
            let is_unsafe = result.is_current_shown_unsafe() || terms.limits.speak_against(&result.subject);
            choices[*scope] = Choice::of(&result.conclusion, !is_unsafe && !self.options.per_domain);
        }
        let (base, notes) = self.base_of_proposal(results);
        loop {
            let subjects = self.plan.scopes.iter().map(|scope| &scope.subject);
            let (mut proposal, mut more_notes) = propose(&base, subjects.zip(choices.iter().copied()));
            // Whole cases met the gates on their way here. Rows and bare scores did not.
            if matches!(self.plan.nature, Nature::Table | Nature::BareScores) {
                let results = results.iter().map(|(_, result)| result).collect_vec();
                more_notes.extend(lower_unsafe_gates(&mut proposal, &results, self.options.delta));
            }
            let checks = self.try_out(&proposal)?;
            // A threshold that was kept can approve other cases than before, as the rules around it have moved.
            let now_unsafe = (terms.scopes.iter().copied())
                .filter(|scope| {
                    choices[*scope] == Choice::Keep
                        && self.in_force(&proposal, &checks, *scope).is_shown_unsafe
                })
                .collect_vec();
            if now_unsafe.is_empty() {
                return Ok((proposal, [notes, more_notes].concat(), checks));
            }
            now_unsafe.into_iter().for_each(|scope| choices[scope] = Choice::Review);
        }
    }

    /// The candidate, less any rule that would approve cases outside the claims.
    fn base_of_proposal(&self, results: &[(usize, ScopeResult)]) -> (Policy, Vec<String>) {
        let (mut base, mut notes) = (self.candidate.clone(), Vec::new());
        let is_fulls = |result: &ScopeResult| {
            result.conclusion.threshold().is_some()
                && result.subject.tier().is_none_or(|tier| tier == Tier::Full)
        };
        let has_discount = base.consensus.degraded_discount > Score::ZERO;
        if self.plan.nature == Nature::BareScores
            && has_discount
            && results.iter().any(|(_, result)| is_fulls(result))
        {
            base.consensus.degraded_discount = Score::ZERO;
            notes.push("FULL lowers its threshold when its first engine fails. That would approve scores under the certified one, so the proposal switches it off.".into());
        }
        base.hardening.review_downgrade |= self.plan.nature == Nature::Table;
        let can_fall =
            self.plan.slot(Some(Tier::Full)).is_some() || self.plan.slot(Some(Tier::One)).is_some();
        if can_fall && base.hardening.review_downgrade && !self.current.hardening.review_downgrade {
            notes.push("When too few engines answer, a FULL request falls to ONE. ONE's guarantee does not cover such requests, so the proposal sends them to review.".into());
        }
        if self.options.per_domain {
            notes.push("A domain that is not certified here, or was not seen, goes to review. Cases with no domain count as the domain `none`.".into());
        }
        if self.options.fit_weights {
            notes.push("The fitted dissent gap applies at every tier, certified or not. A gap of 1 means that no engine is ever counted as disagreeing.".into());
        }
        if let [first, _, ..] = self.supplies {
            let first = first.provenance().name;
            notes.push(format!("The thresholds hold in every scenario. The other figures are for {first}; the report's robustness table has the rest."));
        }
        (base, notes)
    }

    /// The gate's curve comes from worlds of its own, with the tiers' thresholds fixed and the gate open.
    fn open_gate(&self, proposal: &Policy) -> Result<Vec<Pass>> {
        let mut open = proposal.clone();
        open.gate.publish = Score::ZERO;
        let plan = if self.plan.certifies_gate { &self.plan } else { &self.plan.for_measuring() };
        self.gather(plan, &open, Worlds::Gate)
    }

    /// The proposal in each further supply, and in worse worlds.
    fn stresses(&self, proposal: &Policy, checks: &[Pass], scopes: &[usize]) -> Result<Vec<Stress>> {
        let stress = |name: String, pass: &Pass| Stress {
            name,
            scopes: scopes.iter().map(|scope| pass.measured(&self.plan, *scope)).collect(),
        };
        let others = self.supplies.iter().zip(checks).skip(1);
        let mut stresses = others.map(|(supply, pass)| stress(supply.provenance().name, pass)).collect_vec();
        for (name, world) in self.supplies[0].worse_worlds() {
            stresses.push(stress(name, &world.gather(&self.plan.without_curves(), proposal, Worlds::Fresh)?));
        }
        Ok(stresses)
    }
}

/// Sets the publish gate, given how the one in force does under the tiers' new thresholds.
fn settle_gate(result: &ScopeResult, kept: MeasuredBar, proposal: &mut Policy) -> Vec<String> {
    let mut notes = vec!["Answers that are published fall under the publish gate's guarantee, so the tiers' guarantees cover research and code only.".to_owned()];
    match result.conclusion.threshold() {
        Some(threshold) => proposal.gate.publish = threshold,
        None if kept.is_shown_unsafe => {
            notes.push(format!("No publish gate is certified, and the gate of {} is shown to be unsafe. The proposal raises it to 1, as high as it goes.", kept.bar));
            proposal.gate.publish = Score::ONE;
        }
        None => notes.push(format!("No publish gate is certified, so it stays at {}.", kept.bar)),
    }
    notes
}
