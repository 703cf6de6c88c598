//! What `replay` asks of our own ledger beyond its soundness: who signed it, what it holds in the period,
//! and what another policy would change.

use super::what_if::{self, DecidedAgain, WhatIf};
use super::{Context, Decided, Entry, Ledger};
use crate::error::Result;
use crate::files::json::ToJson;
use crate::job::Watch;
use crate::ledger::line::Hash;
use crate::pipeline::{self, Note};
use crate::policy::Policy;
use crate::replay::finding::{Damage, Finding, Intactness};
use crate::replay::source::{Conformance, Signer, SigningKeyId, Source};
use crate::replay::survey::{DecisionIdentity, LoggedOutcome, Observation, RecordKind, Survey};
use crate::replay::terms::AuditTerms;
use crate::scenario::{Overlay, Scenario};
use serde_json::Value;

/// What is asked of all our own ledgers in one audit, and what they have answered so far.
pub(crate) struct OwnLedgers<'a> {
    terms: &'a AuditTerms,
    overlay: &'a Overlay,
    tip: Option<Hash>,
    /// The record to describe.
    record: Option<u64>,
    pub holds_tip: bool,
    pub what_if: Option<WhatIf>,
    pub shown: Option<ShownDecision>,
}

/// One decision, made again from its record.
pub(crate) struct ShownDecision {
    pub headline: String,
    pub case: Value,
    pub result: Value,
    pub notes: Vec<Note>,
}

/// What a worker makes of a decision or a review.
struct Replayed {
    observation: Observation,
    redecided: Option<Box<DecidedAgain>>,
    shown: Option<Box<ShownDecision>>,
}

/// On the simulated clock, as the exports write it.
fn time_ms(at_ms: Option<u64>) -> Option<i64> {
    at_ms.map(|at_ms| crate::trace::timestamp(at_ms).as_millisecond())
}

impl<'a> OwnLedgers<'a> {
    pub fn new(terms: &'a AuditTerms, overlay: &'a Overlay, tip: Option<Hash>, record: Option<u64>) -> Self {
        Self { terms, overlay, tip, record, holds_tip: false, what_if: None, shown: None }
    }

    /// `--policy` is laid over the documented protocol, so that nothing of the ledger's own shows through.
    /// `--set` alone is laid over the ledger's own.
    fn other_policy(&mut self, context: &Context) -> Result<Option<Policy>> {
        let is_required = !self.overlay.policies.is_empty();
        let other = if is_required {
            Scenario::open(None, self.overlay)?
        } else if self.overlay.settings.is_empty() {
            return Ok(None);
        } else {
            Scenario::over(
                context.layers.clone(),
                &Overlay { variables: Vec::new(), ..self.overlay.clone() },
            )?
        };
        let what_if = self.what_if.get_or_insert_default();
        what_if.begin_ledger(is_required, other.overrides());
        Ok(Some(other.policy().clone()))
    }

    pub fn audit(&mut self, ledger: &Ledger, survey: &mut Survey, watch: &Watch) -> Result<Source> {
        let context = ledger.context.as_ref().ok();
        let other = context.map(|context| self.other_policy(context)).transpose()?.flatten();
        let (terms, shown_record, mut decisions) = (self.terms, self.record, 0);
        let replay = |record, entry: &Entry| match entry {
            Entry::Decided(decided) => {
                let policy = &context?.policy;
                Some(Replayed {
                    observation: observe(record, decided, terms.keeps_ids),
                    redecided: other
                        .as_ref()
                        .map(|other| Box::new(what_if::redecide(policy, other, record, decided))),
                    shown: (shown_record == Some(record)).then(|| Box::new(show(policy, decided))),
                })
            }
            Entry::Reviewed { at_ms, .. } if terms.period.is_narrowed() => {
                let observation = Observation { record, time_ms: time_ms(*at_ms), ..Observation::default() };
                Some(Replayed { observation, redecided: None, shown: None })
            }
            _ => None,
        };
        let mut last_hash = None;
        let mut source = ledger.audit_blocks(replay, |sequence, checked, replayed| {
            watch.check()?;
            watch.advance(checked.lines.len() as u64);
            for link in checked.lines.iter().filter_map(|(link, _)| link.as_ref()) {
                sequence.source.hashes.count(Some(link.sound));
                self.holds_tip |= self.tip == Some(link.hash);
                last_hash = Some(link.hash);
            }
            let outside = replayed
                .iter()
                .map(|each| &each.observation)
                .filter(|each| !terms.period.holds(each.time_ms));
            sequence.source.outside_period = outside.map(|each| each.record).collect();
            let known = sequence.source.findings.len();
            sequence.follow(checked);

            let source = &mut sequence.source;
            let mut breaches: Vec<_> = source.findings[known..]
                .iter()
                .filter(|found| found.breach.is_some())
                .map(|found| found.record)
                .collect();
            breaches.sort_unstable();
            let mut observations = Vec::with_capacity(replayed.len());
            for Replayed { mut observation, redecided, shown } in
                replayed.into_iter().filter(|each| each.observation.outcome.is_some())
            {
                let is_in_period = terms.period.holds(observation.time_ms);
                decisions += u64::from(is_in_period);
                observation.is_breach = breaches.binary_search(&observation.record).is_ok();
                observations.push(observation);
                if let Some((what_if, redecided)) = self.what_if.as_mut().zip(redecided) {
                    what_if.add(&source.file, *redecided, is_in_period);
                }
                if let Some(shown) = shown {
                    self.shown = Some(*shown);
                }
            }
            survey.add(
                source,
                RecordKind::Own,
                context.map_or(&terms.policy, |context| &context.policy),
                observations,
            );
            Ok(())
        })?;
        source.tip = last_hash.map(const_hex::encode);
        if decisions == 0 && source.conformance == Conformance::Conforms {
            source.conformance = Conformance::Unverifiable;
        }
        if !source.overrides.is_empty() && self.overlay.policies.is_empty() {
            source.cannot_prove.insert("A ledger was decided under a policy that is not the documented protocol, and is judged by its own. Pass --policy builtin:default to see what that changed.");
        }
        context.into_iter().for_each(|context| self.check_signer(context, &mut source));
        Ok(source)
    }

    fn check_signer(&self, context: &Context, source: &mut Source) {
        let trusted = &self.terms.trusted;
        source.keys.extend(context.key.map(|key| SigningKeyId::new(&key, trusted)));
        if trusted.is_empty() {
            source.cannot_prove.insert("A ledger names its own key, so anyone could have rewritten it whole with another. Get the public key by another route, and pass it with --trust.");
        } else if !source.keys.iter().any(|key| key.trusted) {
            source.report(
                Finding::damage(Damage::Signature, "the ledger is signed by another key than a trusted one")
                    .at(1, None),
            );
        } else if source.signer == Signer::Unchecked && source.integrity != Intactness::Broken {
            source.signer = Signer::Trusted;
        }
    }
}

#[inline]
fn observe(record: u64, decided: &Decided, keeps_id: bool) -> Observation {
    let identity =
        || DecisionIdentity { id: Some(decided.id_text()), domain: decided.case.domain.map(Into::into) };
    Observation {
        record,
        time_ms: time_ms(decided.at_ms),
        gi: decided.decision.gi().map(|gi| gi.to_f64()),
        tier: decided.decision.tier,
        outcome: Some(LoggedOutcome::Decided(decided.decision.outcome)),
        identity: keeps_id.then(|| Box::new(identity())),
        ..Observation::default()
    }
}

fn show(policy: &Policy, decided: &Decided) -> ShownDecision {
    let Decided { case, met, decision, .. } = decided;
    ShownDecision {
        headline: format!("{}: {}", decided.id_text(), crate::sim::headline(policy, case, decision)),
        case: case.json(policy, decision.panel.asked).to_value(),
        result: decision.to_json(policy, None),
        notes: pipeline::explain(policy, case, met).notes,
    }
}
