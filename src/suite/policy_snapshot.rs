//! A policy's snapshot: the accepted value of every key.
//!
//! A scenario's snapshot sees only the keys that its tasks happen to touch. This one holds the whole policy, so any
//! change fails. And since the accepted policy can be run again, a failure can show what the change does.

use super::DECISIONS_DEFAULT;
use super::stored::StoredSnapshot;
use crate::compare::{self, Difference, KeyChange, KeyReport, Metric, WorkloadResult, dotted, verdict};
use crate::error::{Error, Result};
use crate::files::one_line;
use crate::job::Watch;
use crate::policy::Policy;
use crate::protocol::Outcome;
use crate::scenario::Scenario;
use crate::sim::TaskId;
use crate::words::{count, counted};
use itertools::Itertools;
use std::path::Path;
use toml::{Table, Value};

const KEYS_SHOWN_MAX: usize = 6;

/// One key a line, so that a reviewer's diff names each key that changed.
pub(super) fn text(policy: &Policy) -> String {
    let mut text = "# The policy as accepted, with its defaults filled in.\n".to_owned();
    write_keys(&[], &policy.tree(), &mut text);
    text
}

fn write_keys(parent: &[String], table: &Table, text: &mut String) {
    for (name, value) in table {
        let path = [parent, std::slice::from_ref(name)].concat();
        match value {
            Value::Table(table) if !table.is_empty() => write_keys(&path, table, text),
            value => *text += &format!("{} = {value}\n", dotted(&path)),
        }
    }
}

pub(super) fn accepted(stored: &StoredSnapshot, path: &Path) -> Result<Policy> {
    Policy::parse(&stored.body).map_err(|error| {
        Error::new(format!("the snapshot {} does not hold a policy ({})", path.display(), error.cause()))
    })
}

/// How a policy differs from the one that was accepted.
pub(super) struct PolicyChange {
    keys: Vec<KeyChange>,
    pub changes: Vec<KeyReport>,
    /// What that does in each scenario that uses the policy.
    workloads: Vec<(String, WorkloadResult)>,
}

impl PolicyChange {
    pub fn new(accepted: &Policy, now: &Policy, watch: &Watch) -> Result<Self> {
        let difference = Difference::new([accepted, now]);
        let changes = difference.search(None, watch)?.changes;
        Ok(Self { keys: difference.keys, changes, workloads: Vec::new() })
    }

    /// Measures the change on a scenario, and returns the scenario as it was before it.
    pub fn measure(&mut self, scenario: &Scenario) -> Result<Option<Scenario>> {
        let mut tree = scenario.policy().tree();
        for key in &self.keys {
            // A key that the scenario sets for itself did not change there.
            if key.value_in(&tree) == key.values[1].as_ref() {
                key.set_in(&mut tree, key.values[0].clone());
            }
        }
        let Ok(before) = scenario.with_values([("policy", tree.into())]) else { return Ok(None) };
        let decisions = scenario.decisions_or(DECISIONS_DEFAULT);
        let (workload, _) = compare::play([before.clone(), scenario.clone()], decisions, None)?;
        self.workloads.push((scenario.name.clone(), workload));
        Ok(Some(before))
    }

    /// The keys, the decisions that flipped and what they cost, and one example or all of them.
    pub fn lines(&self, in_full: bool) -> Vec<String> {
        let changes = self.changes.iter().sorted_by_key(|change| change.urgency()).collect_vec();
        let shown = if in_full { changes.len() } else { KEYS_SHOWN_MAX.min(changes.len()) };
        let mut lines = vec![verdict(&self.changes)];
        for change in &changes[..shown] {
            lines.push(format!("  {}", one_line(&change.headline())));
            let examples = change.examples.values().filter(|_| in_full);
            lines.extend(examples.map(|example| format!("    {}", one_line(&example.to_string()))));
        }
        if shown < changes.len() {
            let laxer = changes[shown..].iter().filter(|change| change.laxer.is_some()).count();
            lines.push(format!("  and {} more, of which {laxer} laxer", changes.len() - shown));
        }
        lines.extend(self.cost());
        let example = changes.first().and_then(|change| change.examples.values().next()).filter(|_| !in_full);
        lines.extend(example.map(|example| format!("For example: {}", one_line(&example.sentence))));
        lines
    }

    fn cost(&self) -> Vec<String> {
        if self.workloads.is_empty() {
            return Vec::new();
        }
        let sum = |pair: &dyn Fn(&WorkloadResult) -> [u64; 2]| {
            [0, 1].map(|side| self.workloads.iter().map(|(_, workload)| pair(workload)[side]).sum::<u64>())
        };
        let [decisions, flipped] = sum(&|workload| [workload.decisions, workload.flipped]);
        let among = format!(
            "the {} of {}",
            counted(decisions, "decision"),
            counted(self.workloads.len(), "scenario")
        );
        if flipped == 0 {
            return vec![format!("None of {among} flipped, so they do not show what this costs.")];
        }
        let [approved, held] = sum(&WorkloadResult::approvals_flipped);
        let otherwise = match flipped - approved - held {
            0 => String::new(),
            rest => format!(", {} held in another way", count(rest)),
        };
        let change = |metric| {
            let [before, now] = sum(&|workload| workload.totals(metric));
            format!("{} -> {} ({:+})", count(before), count(now), now as i64 - before as i64)
        };
        vec![
            format!("Of {among}: {} newly approved, {} newly held{otherwise}.", count(approved), count(held)),
            format!(
                "Wrong approvals {}. Reviews {}.",
                change(Metric::WrongApprovals),
                change(Metric::Reviews)
            ),
        ]
    }

    /// A scenario and a task of it whose decision flipped, to an approval if there is one.
    pub fn flipped_task(&self) -> Option<(&str, TaskId)> {
        let flips = self
            .workloads
            .iter()
            .flat_map(|(name, workload)| workload.flips.iter().map(move |flip| (name, flip)));
        flips.min_by_key(|(_, flip)| flip.to != Outcome::Ok).map(|(name, flip)| (name.as_str(), flip.first))
    }
}
