//! What the search found, key by key.

use super::edits::{Difference, Edit, Subject};
use super::hunt::hunt;
use super::judge::approves;
use super::keys::dotted;
use super::prompts::prompts;
use super::sentence::sentence;
use super::witness::{Direction, Witness};
use crate::error::Result;
use crate::job::Watch;
use crate::protocol::Name;
use enumset::EnumSet;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// One key in which the policies differ, and what that does. Each case is one that `dvasim decide` reads.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The dotted key, such as `gate.domains.hr`.
    pub key: String,
    /// Its value under A, if A has the key.
    pub from: Option<toml::Value>,
    /// Its value under B, if B has the key.
    pub to: Option<toml::Value>,
    /// The change in a few words.
    pub summary: String,
    /// Whether the change altered a decision of the workload, or a number in one. For a list, every entry that
    /// makes it laxer must have. `None` where that was not looked at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exercised: Option<bool>,
    /// A case that is held under A and approved under B.
    pub laxer: Option<Value>,
    /// A case that is approved under A and held under B.
    pub stricter: Option<Value>,
    /// Where there is neither: a case that is handled differently in some other way, such as its channels.
    pub other: Option<Value>,
    /// Those cases in words.
    pub examples: BTreeMap<Direction, Example>,
}

/// A case that shows what a change does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Example {
    /// The case and its two decisions.
    pub sentence: String,
    /// Other keys that had to change as well.
    pub together_with: Vec<String>,
    /// The case with A's names, where A cannot read it with B's engines.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case_under_a: Option<Value>,
}

/// The changes, with how many cases were tried to find their examples.
pub(crate) struct Searched {
    pub changes: Vec<Change>,
    pub cases: u64,
}

impl Difference {
    /// `exercised` has a flag for each edit, from a workload.
    pub(crate) fn search(&self, exercised: Option<&[bool]>, watch: &Watch) -> Result<Searched> {
        let prompts = prompts(self);
        let trials = hunt(self, &prompts, watch)?;
        let mut found = trials.plainest;
        for &direction in Direction::ALL {
            let steps = || self.edits.iter().zip(&found).filter(|(edit, _)| !edit.is_whole);
            let is_accounted_for = steps().any(|(_, found)| {
                found[direction].is_some()
                    || direction == Direction::Other && found.values().any(Option::is_some)
            });
            if is_accounted_for && let Some(whole) = self.edits.iter().position(|edit| edit.is_whole) {
                found[whole][direction] = None;
            }
        }
        let change = |key: usize| {
            let own =
                (0..self.edits.len()).filter(|edit| self.edits[*edit].keys.contains(&key)).collect_vec();
            let is_exercised = |edit: usize| exercised.is_some_and(|exercised| exercised[edit]);
            // The example to show is one that the workload says nothing about.
            let plainest = |direction: Direction| {
                let witnesses = own.iter().filter_map(|&edit| Some((edit, found[edit][direction]?)));
                let (edit, witness) = witnesses.min_by_key(|(edit, witness)| {
                    let is_half_a_word =
                        matches!(self.edits[*edit].subject, Subject::Word { is_whole: false, .. });
                    (is_exercised(*edit), is_half_a_word, witness.complexity)
                })?;
                Some(self.example(key, &self.edits[edit], direction, witness))
            };
            let (laxer, stricter) = (plainest(Direction::Laxer), plainest(Direction::Stricter));
            let other = if laxer.is_none() && stricter.is_none() { plainest(Direction::Other) } else { None };
            let was_exercised = if laxer.is_some() {
                own.iter()
                    .filter(|edit| found[**edit][Direction::Laxer].is_some())
                    .all(|edit| is_exercised(*edit))
            } else {
                own.iter().any(|edit| !self.edits[*edit].is_whole && is_exercised(*edit))
            };
            let case = |found: &Option<(Value, Example)>| found.as_ref().map(|(case, _)| case.clone());
            let [from, to] = self.keys[key].values.clone();
            Change {
                key: dotted(&self.keys[key].path),
                from,
                to,
                summary: self.keys[key].summary(),
                exercised: exercised.map(|_| was_exercised),
                laxer: case(&laxer),
                stricter: case(&stricter),
                other: case(&other),
                examples: [
                    (Direction::Laxer, laxer),
                    (Direction::Stricter, stricter),
                    (Direction::Other, other),
                ]
                .into_iter()
                .filter_map(|(direction, found)| Some((direction, found?.1)))
                .collect(),
            }
        };
        Ok(Searched { changes: (0..self.keys.len()).map(change).collect(), cases: trials.cases })
    }

    fn example(&self, key: usize, edit: &Edit, direction: Direction, witness: Witness) -> (Value, Example) {
        let witness = self.shrunk(edit, direction, witness);
        let Witness { task, case, .. } = &witness;
        let rulings = self.rulings(task, case);
        let mut together = edit.keys.clone();
        let [is_enough, _] = edit.at(task.start).blame(case, &rulings);
        if !is_enough && approves(&rulings[0]) != approves(&rulings[1]) {
            let steps =
                self.edits.iter().filter(|step| !step.is_whole && step.subject.covers_domain(case.domain));
            let needed = steps.filter(|step| step.at(task.start).blame(case, &rulings) == [false, true]);
            together.extend(needed.flat_map(|step| &step.keys));
        }
        let others = together.into_iter().filter(|other| *other != key).sorted().dedup();

        let asked = rulings.iter().flatten().flat_map(|ruling| ruling.handling.asked);
        let shared = self.judges[0].taken_seats() & self.judges[1].taken_seats();
        let seats: EnumSet<_> =
            asked.filter(|seat| shared.contains(*seat) || case.engines[*seat].is_some()).collect();
        let [under_a, under_b] = self.judges.each_ref().map(|judge| judge.case_json(task.start, case, seats));
        let example = Example {
            sentence: sentence(self, &witness),
            together_with: others.map(|other| dotted(&self.keys[other].path)).collect(),
            case_under_a: under_a.clone().filter(|_| under_b.is_some() && under_a != under_b),
        };
        (under_b.or(under_a).expect("one of the policies has the case's kind"), example)
    }
}

impl Change {
    /// The key, its change, and the change's effect, on one line.
    pub(crate) fn headline(&self) -> String {
        format!("{}: {} ({})", self.key, self.summary, self.effect())
    }

    pub(crate) fn effect(&self) -> &'static str {
        match (&self.laxer, &self.stricter, &self.other) {
            (Some(_), Some(_), _) => "LAXER for some cases, stricter for others",
            (Some(_), None, _) => "LAXER",
            (None, Some(_), _) => "stricter",
            (None, None, Some(_)) => "the same approvals, handled differently",
            (None, None, None) => "no effect on any case that was tried",
        }
    }

    /// For putting the changes that most need a reviewer first.
    pub(crate) fn urgency(&self) -> impl Ord + use<> {
        (self.laxer.is_none(), self.exercised, self.stricter.is_none(), self.other.is_none())
    }
}

impl std::fmt::Display for Example {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.sentence)?;
        match &self.together_with[..] {
            [] => Ok(()),
            few @ ([_] | [_, _]) => write!(f, " That also takes the change to {}.", few.join(" and ")),
            many => write!(f, " That also takes the changes to {} other keys.", many.len()),
        }
    }
}
