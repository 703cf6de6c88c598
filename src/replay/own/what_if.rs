//! Which recorded decisions another policy would change.

use super::Decided;
use crate::pipeline;
use crate::policy::{Override, Policy};
use crate::protocol::*;
use crate::replay::finding::Direction;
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

pub(super) struct Redecided {
    record: u64,
    run: Option<u64>,
    from: Outcome,
    id: String,
    change: Option<(Option<Outcome>, Rule, String)>,
    halt_differs: bool,
}

/// What a new decision needs that the recorded one never asked for.
pub(crate) fn unrecorded(old: &Decision, new: &Decision) -> Option<(Rule, String)> {
    let unasked = new.panel.asked - old.panel.asked;
    if !unasked.is_empty() {
        return Some((Rule::E0, format!("it needs {}, which was never asked", name::listed(unasked))));
    }
    (new.flags - old.flags)
        .contains(Flag::Retried)
        .then(|| (Rule::E1, "it needs a retry that was never made".into()))
}

pub(super) fn redecide(recorded: &Policy, other: &Policy, record: u64, old: &Decided) -> Redecided {
    let new = pipeline::decide(other, old.case, &old.met);
    let change = if let Some((rule, why)) = unrecorded(old.decision, &new) {
        Some((None, rule, why))
    } else if old.met.state == State::Halted && recorded.integrity != other.integrity {
        Some((None, Rule::M5, "it met a halt that the other policy might not have made".into()))
    } else {
        (new.outcome != old.decision.outcome).then(|| {
            let sides = [(recorded, old.decision), (other, &new)]
                .map(|(policy, decision)| pipeline::explain(policy, old.case, &old.met, decision).notes);
            let note = pipeline::deciding_note(
                &sides[0],
                &sides[1],
                new.outcome.strictness() >= old.decision.outcome.strictness(),
            );
            (
                Some(new.outcome),
                note.map_or(Rule::H2, |note| note.rule),
                note.map(ToString::to_string).unwrap_or_default(),
            )
        })
    };
    let halt_differs = (new.outcome == Outcome::Halted) != (old.decision.outcome == Outcome::Halted);
    let id =
        if change.is_some() || recorded.integrity != other.integrity { old.id_text() } else { String::new() };
    Redecided { record, run: old.run, from: old.decision.outcome, id, change, halt_differs }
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
        Redecided { record, run, from, id, mut change, halt_differs }: Redecided,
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
