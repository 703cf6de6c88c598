//! One task's eleven steps, and the timeline of its run.

use crate::error::{Error, Result};
use crate::files::one_line;
use crate::job::JobResult;
use crate::policy::Override;
use crate::scenario::Scenario;
use crate::sim::{History, Simulation, TaskId, Worlds, headline};
use crate::trace::{eleven_steps, timeline};
use crate::words::{self, list};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

const LOG_LINES_MAX: usize = 30;

/// The result of [`trace`].
#[derive(Clone, Debug, Serialize)]
pub struct Story {
    /// The task's id, as ledgers write it.
    pub task: String,
    /// The eleven steps of the runtime loop, each with its records.
    pub steps: Value,
    /// The run's logs and channel inboxes, each a list of lines.
    pub timeline: Value,
    /// Where the policy departs from the documented protocol.
    pub overrides: Vec<Override>,
    #[serde(skip)]
    headline: String,
    #[serde(skip)]
    run: NonZeroU64,
    #[serde(skip)]
    inputs: Vec<PathBuf>,
}

/// Plays one run, and follows one of its tasks. Both count from 1.
pub fn trace(scenario: &Scenario, run: NonZeroU64, step: NonZeroU32) -> Result<Story> {
    let (id, steps) =
        (TaskId { run: run.get() - 1, step: step.get(), is_rerun: false }, scenario.steps_per_run());
    let simulation =
        Simulation::new(scenario, scenario.policy(), Worlds::Main, run.get().saturating_mul(steps.into()));
    let history = History::of(&simulation, id.run);
    let played = history.find(id).ok_or_else(|| {
        Error::new(format!("a run has {steps} steps, so there is no step {step}")).in_file(&scenario.name)
    })?;
    Ok(Story {
        task: id.text(),
        steps: eleven_steps(&simulation, played),
        timeline: timeline(scenario.policy(), &history),
        overrides: scenario.overrides(),
        headline: format!("{id}: {}", headline(scenario.policy(), &played.task.case, &played.seen.decision)),
        run,
        inputs: scenario.files(),
    })
}

impl JobResult for Story {
    fn job(&self) -> &'static str {
        "run"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        let step = |step: &Value| {
            format!("{}. {}{}", step["step"], plain(&step["title"]), outline(&step["records"], 1))
        };
        let mut paragraphs = vec![self.headline.clone(), words::overrides(&self.overrides)];
        paragraphs.extend(self.steps.as_array().into_iter().flatten().map(step));
        paragraphs.push(format!("The whole of run {}", self.run));
        paragraphs
            .extend(self.timeline.as_object().into_iter().flatten().map(|(name, lines)| log(name, lines)));
        paragraphs
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}

fn log(name: &str, lines: &Value) -> String {
    let lines = lines.as_array().map_or(&[][..], Vec::as_slice);
    let mut shown = lines.iter().take(LOG_LINES_MAX).map(plain).collect_vec();
    if lines.is_empty() {
        shown.push("nothing".into());
    } else if lines.len() > LOG_LINES_MAX {
        shown.push(format!("and {} more, which --json has", lines.len() - LOG_LINES_MAX));
    }
    list(&format!("{name}:"), shown)
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| one_line(text).into())
}

/// Nested records as an indented outline, with anything short kept on one line.
fn outline(value: &Value, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    match value {
        Value::Object(fields) if depth < 3 => fields
            .iter()
            .map(|(key, value)| format!("\n{indent}{key}:{}", outline(value, depth + 1)))
            .join(""),
        Value::Array(items) if depth < 3 && !items.is_empty() => {
            items.iter().map(|item| format!("\n{indent}{}", plain(item))).join("")
        }
        Value::Object(fields) if value.to_string().len() > 200 => {
            fields.iter().map(|(key, value)| format!("\n{indent}{key}: {}", plain(value))).join("")
        }
        _ => format!(" {}", plain(value)),
    }
}
