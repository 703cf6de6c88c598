//! Which recorded decisions another policy would change.

use super::Decided;
use crate::pipeline;
use crate::policy::{Override, Policy};
use crate::protocol::*;
use crate::replay::finding::Direction;
use enum_map::EnumMap;
use serde::Serialize;
use std::collections::BTreeMap;

const LISTED_MAX: usize = 100_000;

#[derive(Default, Serialize)]
pub(crate) struct WhatIf {
    /// Whether the other policy is one that the auditor requires, and not a change to the ledger's own.
    pub required: bool,
    pub overrides: Vec<Override>,
    pub decisions: u64,
    pub changed: u64,
    pub undetermined: u64,
    /// Automatic approvals that the other policy would not have made.
    pub approvals_lost: u64,
    /// By direction, then by rule.
    pub by_rule: BTreeMap<&'static str, BTreeMap<Rule, u64>>,
    pub changes: Vec<ChangedDecision>,
    /// The run whose halts no longer match the record's.
    #[serde(skip)]
    diverged_run: Option<u64>,
}

#[derive(Serialize)]
pub(crate) struct ChangedDecision {
    pub file: String,
    pub record: u64,
    pub id: String,
    pub from: Outcome,
    /// `None` if it is undetermined.
    pub to: Option<Outcome>,
    /// "laxer", "stricter", "neither" or "undetermined".
    pub direction: &'static str,
    pub rule: Rule,
    pub why: String,
}

pub(super) struct DecidedAgain {
    record: u64,
    run: Option<u64>,
    from: Outcome,
    id: String,
    change: Option<(Option<Outcome>, Rule, String)>,
    halt_differs: bool,
}

/// The rule under which a new decision needs an answer that the recorded one never asked for.
fn unrecorded(old: &Decision, new: &Decision) -> Option<Rule> {
    if !new.panel.asked.is_subset(old.panel.asked) {
        return Some(Rule::E0);
    }
    (new.flags - old.flags).contains(Flag::Retried).then_some(Rule::E1)
}

/// A recorded case as another policy knows it, and that policy's decision. The two policies may list their
/// engines and kinds differently, so those are matched by name. The error says what the record lacks.
pub(crate) fn decide_again<'a>(
    recorded: &Policy,
    other: &Policy,
    old: &Decided<'a>,
) -> Result<(Case<'a>, Decision), (Rule, String)> {
    let (mut case, mut before) = (*old.case, *old.decision);
    if recorded.engines != other.engines {
        let seat_before = |engine| {
            other.engines.set().contains(engine).then(|| recorded.engines.find(other.engines.name(engine)))?
        };
        case.engines = EnumMap::from_fn(|engine| old.case.engines[seat_before(engine)?]);
        case.retries = EnumMap::from_fn(|engine| old.case.retries[seat_before(engine)?]);
        let was_asked = |engine: &Engine| {
            seat_before(*engine).is_some_and(|seat| old.decision.panel.asked.contains(seat))
        };
        before.panel.asked = other.engines.iter().filter(was_asked).collect();
    }
    if let Origin::Request(request) = &mut case.origin {
        let name = recorded.kinds.name(request.kind);
        request.kind = other
            .kinds
            .find(name)
            .ok_or_else(|| (Rule::R1, format!("the other policy has no kind {name}")))?;
    }
    let new = pipeline::decide(other, &case, &old.met);
    match unrecorded(&before, &new) {
        None => Ok((case, new)),
        Some(Rule::E1) => Err((Rule::E1, "it needs a retry that was never made".into())),
        Some(rule) => Err((
            rule,
            format!(
                "it needs {}, which was never asked",
                other.engines.listed(new.panel.asked - before.panel.asked)
            ),
        )),
    }
}

pub(super) fn redecide(recorded: &Policy, other: &Policy, record: u64, old: &Decided) -> DecidedAgain {
    let (again, from) = (decide_again(recorded, other, old), old.decision.outcome);
    // A halt comes before any engine is asked, so a case that lacks an answer did not halt.
    let halts = again.as_ref().is_ok_and(|(_, new)| new.outcome == Outcome::Halted);
    let change = match again {
        Err((rule, why)) => Some((None, rule, why)),
        Ok(_) if old.met.state == State::Halted && recorded.integrity != other.integrity => {
            Some((None, Rule::M5, "it met a halt that the other policy might not have made".into()))
        }
        Ok((_, new)) if new.outcome == from => None,
        Ok((case, new)) => {
            let before = pipeline::explain(recorded, old.case, &old.met).notes;
            let after = pipeline::explain(other, &case, &old.met).notes;
            let note =
                pipeline::deciding_note(&before, &after, new.outcome.strictness() >= from.strictness());
            Some((
                Some(new.outcome),
                note.map_or(Rule::H2, |note| note.rule),
                note.map(ToString::to_string).unwrap_or_default(),
            ))
        }
    };
    let may_be_listed = change.is_some() || recorded.integrity != other.integrity;
    let id = if may_be_listed { old.id_text() } else { String::new() };
    DecidedAgain { record, run: old.run, from, id, change, halt_differs: halts != (from == Outcome::Halted) }
}

impl WhatIf {
    pub(super) fn begin_ledger(&mut self, is_required: bool, overrides: Vec<Override>) {
        (self.required, self.diverged_run) = (is_required, None);
        for each in overrides {
            if !self.overrides.contains(&each) {
                self.overrides.push(each);
            }
        }
    }

    pub fn changes_anything(&self) -> bool {
        self.changed + self.undetermined > 0
    }

    pub fn change_at(&self, record: u64) -> Option<&ChangedDecision> {
        self.changes.iter().find(|change| change.record == record)
    }

    /// A decision outside the period is not counted, but its halt still reaches those after it.
    pub(super) fn add(
        &mut self,
        file: &str,
        DecidedAgain { record, run, from, id, mut change, halt_differs }: DecidedAgain,
        is_in_period: bool,
    ) {
        self.decisions += u64::from(is_in_period);
        if run.is_some() && run == self.diverged_run {
            change = Some((None, Rule::M5, "an earlier task of its run halts under one policy only".into()));
        } else if halt_differs {
            self.diverged_run = run;
        }
        let Some((to, rule, why)) = change.filter(|_| is_in_period) else { return };
        self.approvals_lost += u64::from(from == Outcome::Ok && to.is_some());
        *if to.is_some() { &mut self.changed } else { &mut self.undetermined } += 1;
        let direction =
            to.map_or("undetermined", |to| Direction::of(to.strictness(), from.strictness()).name());
        *self.by_rule.entry(direction).or_default().entry(rule).or_default() += 1;
        if self.changes.len() < LISTED_MAX {
            self.changes.push(ChangedDecision {
                file: file.into(),
                record,
                id,
                from,
                to,
                direction,
                rule,
                why,
            });
        }
    }
}
