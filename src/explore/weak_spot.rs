//! A finding, with the scenario that reproduces it.

use crate::files::json::ToJson;
use crate::pipeline::{self, RunState};
use crate::policy::Policy;
use crate::protocol::*;
use crate::scenario::condition::Observed;
use crate::sim::{Played, Simulation};
use enumset::EnumSet;
use itertools::Itertools;
use serde::Serialize;
use toml::{Table, Value};

/// One way in which a policy lets the wrong thing through.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WeakSpot {
    /// Names the cause, so it stays the same when the example changes.
    pub id: String,
    /// The promise that is broken.
    pub property: String,
    /// The flaw in a sentence.
    pub message: String,
    /// The rules that decided its cases.
    pub rules: EnumSet<Rule>,
    /// One case, or a pair with the held one first. A finding that needs state has none.
    pub cases: Vec<serde_json::Value>,
    /// Whether it shows only in a run over time.
    pub needs_state: bool,
    /// A scenario that passes for as long as the flaw is there.
    #[serde(skip)]
    pub scenario: Option<String>,
}

fn expectation(seen: &Observed) -> Table {
    let (decision, released) = (seen.decision.outcome.name(), seen.released);
    let (reasons, channels) = (
        seen.decision.reasons.iter().map(Name::name).collect_vec(),
        seen.channels.iter().map(Name::name).collect_vec(),
    );
    toml::toml! { decision = decision reasons = reasons released = released channels = channels }
}

fn file(message: &str, mut table: Table) -> String {
    table.extend([("description".into(), message.into()), ("snapshot".into(), false.into())]);
    table.retain(|_, value| !value.as_table().is_some_and(Table::is_empty));
    let (steps, inline) = (table.remove("steps"), |table: &Table| {
        table.iter().map(|(key, value)| format!("{key} = {value}\n")).join("")
    });
    let steps = steps
        .iter()
        .filter_map(Value::as_array)
        .flatten()
        .filter_map(Value::as_table)
        .map(|step| format!("\n[[steps]]\n{}", inline(step)));
    format!(
        "# Found by `dvasim explore`. This passes for as long as the flaw is there.\nformat = 1\n{}{}",
        inline(&table),
        steps.format("")
    )
}

impl WeakSpot {
    pub(super) fn of_cases(
        policy: &Policy,
        id: String,
        property: String,
        message: String,
        rule: Option<Rule>,
        cases: &[Case],
    ) -> Self {
        let seen = cases
            .iter()
            .map(|case| Observed::alone(policy, *case, pipeline::decide(policy, case, &RunState::NONE)))
            .collect_vec();
        let notes = seen.iter().flat_map(|seen| pipeline::explain(policy, &seen.case, &RunState::NONE).notes);
        let case_json = |case: &Case| case.json(policy, policy.engines.set()).to_value();
        let json = |(index, case): (usize, &Case)| {
            let mut json = serde_json::json!({"id": format!("{id}-{}", index + 1)});
            json.as_object_mut()
                .zip(case_json(case).as_object())
                .into_iter()
                .for_each(|(json, case)| json.extend(case.clone()));
            json
        };
        let step = |seen: &Observed| {
            let (case, expect) =
                (Value::try_from(case_json(&seen.case)).expect("a case has no null"), expectation(seen));
            Value::Table(toml::toml! { resume = true case = case expect = expect })
        };
        let (steps, changes) = (seen.iter().map(step).collect_vec(), policy.changes());
        let scenario =
            Some(file(&message, toml::toml! { extends = "builtin:quiet" policy = changes steps = steps }));
        let rules = notes.map(|note| note.rule).chain(rule).collect();
        Self {
            cases: cases.iter().enumerate().map(json).collect(),
            id,
            property,
            message,
            rules,
            needs_state: false,
            scenario,
        }
    }

    /// `scenario` is the file of the run in which `played` happened.
    pub(super) fn of_run(
        mut scenario: Table,
        id: String,
        property: String,
        message: String,
        simulation: &Simulation,
        played: &Played,
    ) -> Self {
        let mut witness = expectation(&played.seen);
        witness.extend([
            ("state".into(), played.seen.state.name().into()),
            ("truth".into(), played.seen.right.into()),
        ]);
        witness.extend(played.seen.human.map(|verdict| ("human".into(), verdict.name().into())));
        let name = format!("{} breaks: {property}", played.task.id);
        scenario.insert("properties".into(), vec![toml::toml! { name = name sometimes = witness }].into());
        let steps = scenario.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten();
        steps.filter_map(Value::as_table_mut).for_each(|step| drop(step.remove("expect")));
        let rules = played.explain(simulation).notes.iter().map(|note| note.rule).collect();
        Self {
            scenario: Some(file(&message, scenario)),
            id,
            property,
            message,
            rules,
            cases: Vec::new(),
            needs_state: true,
        }
    }
}
