//! What the search found, key by key.

use super::edits::{Difference, Edit, EditScope};
use super::hunt::hunt;
use super::judge::approves;
use super::keys::dotted;
use super::prompts::prompts;
use super::sentence::sentence;
use super::witness::{Direction, Witness, Witnesses};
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
pub struct KeyReport {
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
pub(crate) struct KeySearch {
    pub changes: Vec<KeyReport>,
    pub cases: u64,
    pub was_cut_short: bool,
}

impl Difference {
    /// `exercised` has a flag for each edit, from a workload.
    pub(crate) fn search(&self, exercised: Option<&[bool]>, watch: &Watch) -> Result<KeySearch> {
        let prompts = prompts(self);
        let trials = hunt(self, &prompts, watch)?;
        let was_cut_short = trials.is_over_budget();
        let mut found = trials.plainest;
        self.drop_whole_where_accounted_for(&mut found);
        let changes = (0..self.keys.len()).map(|key| self.change(key, &found, exercised)).collect();
        Ok(KeySearch { changes, cases: trials.cases, was_cut_short })
    }

    fn drop_whole_where_accounted_for(&self, found: &mut [Witnesses]) {
        let (Some(Edit { is_whole: true, .. }), [steps @ .., whole]) = (self.edits.last(), found) else {
            return;
        };
        for direction in [Direction::Laxer, Direction::Stricter] {
            whole[direction].take_if(|_| steps.iter().any(|step| step[direction].is_some()));
        }
        for direction in [Direction::LessGuarded, Direction::Other] {
            whole[direction].take_if(|_| steps.iter().any(|step| step.values().any(Option::is_some)));
        }
    }

    fn change(&self, key: usize, found: &[Witnesses], exercised: Option<&[bool]>) -> KeyReport {
        let own = self.edits.iter().positions(|edit| edit.keys.contains(&key)).collect_vec();
        let is_exercised = |edit: usize| exercised.is_some_and(|exercised| exercised[edit]);
        let (mut cases, mut examples) = (BTreeMap::new(), BTreeMap::new());
        for &direction in Direction::ALL {
            // The best example is one that the workload says nothing about, in whole words.
            let rank = |(edit, witness): &(usize, Witness)| {
                let is_half_a_word =
                    matches!(self.edits[*edit].subject, EditScope::Word { is_whole: false, .. });
                (is_exercised(*edit), is_half_a_word, witness.complexity)
            };
            let witnesses = own.iter().filter_map(|&edit| Some((edit, found[edit][direction]?)));
            if let Some((edit, witness)) = witnesses.min_by_key(rank)
                && (direction.flips_approval() || cases.is_empty())
            {
                let (case, example) = self.example(key, &self.edits[edit], direction, witness);
                cases.insert(direction, case);
                examples.insert(direction, example);
            }
        }
        let laxer = own.iter().filter(|edit| found[**edit][Direction::Laxer].is_some()).collect_vec();
        let was_exercised = if laxer.is_empty() {
            own.iter().any(|edit| !self.edits[*edit].is_whole && is_exercised(*edit))
        } else {
            laxer.into_iter().all(|edit| is_exercised(*edit))
        };
        let [from, to] = self.keys[key].values.clone();
        KeyReport {
            key: dotted(&self.keys[key].path),
            from,
            to,
            summary: self.keys[key].summary(),
            exercised: exercised.map(|_| was_exercised),
            laxer: cases.remove(&Direction::Laxer),
            stricter: cases.remove(&Direction::Stricter),
            other: cases.into_values().next(),
            examples,
        }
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

impl KeyReport {
    /// The key, its change, and the change's effect, on one line.
    pub(crate) fn headline(&self) -> String {
        format!("{}: {} ({})", self.key, self.summary, self.effect())
    }

    pub(crate) fn effect(&self) -> &'static str {
        match (&self.laxer, &self.stricter, &self.other) {
            (Some(_), Some(_), _) => "LAXER for some cases, stricter for others",
            (Some(_), None, _) => "LAXER",
            (None, Some(_), _) => "stricter",
            _ if self.is_less_guarded() => "LESS GUARDED",
            (None, None, Some(_)) => "the same approvals, handled differently",
            (None, None, None) => "no effect on any case that was tried",
        }
    }

    pub(crate) fn is_less_guarded(&self) -> bool {
        self.examples.contains_key(&Direction::LessGuarded)
    }

    /// For putting the changes that most need a reviewer first.
    pub(crate) fn urgency(&self) -> impl Ord + use<> {
        (
            self.laxer.is_none(),
            !self.is_less_guarded(),
            self.exercised,
            self.stricter.is_none(),
            self.other.is_none(),
        )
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
