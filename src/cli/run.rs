//! `dvasim run`.

use super::Status;
use super::options::{Global, LedgerOptions};
use super::output::{self, list, with_fields, with_progress};
use crate::error::{Error, InFile, Result};
use crate::files::{Staged, one_line};
use crate::ledger::{Header, RunRecorder};
use crate::parallel::map_in_order;
use crate::policy::Override;
use crate::report::decisions::{Parquet, RowGroup, Rows};
use crate::report::numbers::{count, percent_of};
use crate::report::{Sheet, row};
use crate::scenario::Scenario;
use crate::scenario::values::Millis;
use crate::sim::shard::{Job, Partial, Shard};
use crate::sim::{DECISIONS_DEFAULT, History, Merge, Simulation, Summary, Tally, TaskId};
use crate::trace;
use itertools::Itertools;
use serde_json::{Value, json};
use std::path::PathBuf;

/// A ledger's batch fits in the processor's cache. A Parquet row group is better large.
const LEDGER_BATCH_DECISIONS: u64 = 500;
const PARQUET_BATCH_DECISIONS: u64 = 20_000;
const LOG_LINES_MAX: usize = 30;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario file [default: the built-in one]
    scenario: Option<PathBuf>,
    #[command(flatten)]
    ledger: LedgerOptions,
    /// Write one row for each decision
    #[arg(long, value_name = "FILE")]
    parquet: Option<PathBuf>,
    /// Show one task's eleven steps, and its run's timeline
    #[arg(long, conflicts_with_all = ["ledger", "parquet", "shard"])]
    trace: bool,
    /// The run to trace
    #[arg(long, value_name = "N", default_value_t = 1, requires = "trace", value_parser = clap::value_parser!(u64).range(1..=1_000_000_000_000))]
    run: u64,
    /// The step to trace
    #[arg(long, value_name = "N", default_value_t = 1, requires = "trace", value_parser = clap::value_parser!(u32).range(1..))]
    step: u32,
    /// Simulate only this part, for `dvasim merge`
    #[arg(long, value_name = "I/N", requires = "out")]
    shard: Option<Shard>,
    /// The shard's file
    #[arg(long, value_name = "FILE", requires = "shard")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let scenario = global.scenario(args.scenario.as_deref())?;
    if args.trace {
        return show_trace(&scenario, TaskId { run: args.run - 1, step: args.step, is_rerun: false }, global);
    }
    let simulation = Simulation::of(&scenario, DECISIONS_DEFAULT);
    let runs = args.shard.map_or(simulation.runs(), |shard| shard.of(simulation.runs()));
    let total = simulation.decisions.min((runs.end - runs.start) * u64::from(scenario.steps_per_run()));
    let (tally, tip) =
        with_progress(&scenario, Some(total), || match (&args.ledger.ledger, &args.parquet) {
            (None, None) => Ok((simulation.gather(runs, || Tally::new(&scenario)), None)),
            _ => record(args, global, &simulation, runs),
        })?;
    let seed = scenario.spec.seed.0.to_string();
    match args.shard.zip(args.out.as_ref()) {
        Some((shard, out)) => super::merge::write_shard(
            &Partial::new("run", shard, Job::new(&scenario, seed), &tally),
            out,
            global,
        ),
        None => show(&tally.summary(), &seed, &scenario.overrides(), tip, global),
    }
}

/// Also returns the ledger's last hash.
fn record<'a>(
    args: &Args,
    global: &Global,
    simulation: &'a Simulation<'a>,
    runs: std::ops::Range<u64>,
) -> Result<(Tally, Option<String>)> {
    let (scenario, table_path) = (simulation.world.scenario, args.parquet.clone().unwrap_or_default());
    let mut file = args.parquet.as_deref().map(Staged::new).transpose()?;
    let mut table = file.as_mut().map(|file| Parquet::new(scenario.policy(), file)).transpose()?;
    let mut ledger = args.ledger.open(&global.guard(), scenario, Header::for_runs)?;
    let (has_table, has_ledger, mut all) = (table.is_some(), ledger.is_some(), Tally::new(scenario));
    let size = if has_table { PARQUET_BATCH_DECISIONS } else { LEDGER_BATCH_DECISIONS };
    let play = |runs: std::ops::Range<u64>| {
        let mut heard = (
            Tally::new(scenario),
            (
                has_ledger.then(|| RunRecorder::new(scenario.policy(), runs.start, size as usize)),
                has_table.then(|| Rows::new(scenario.policy())),
            ),
        );
        simulation.play(runs, &mut heard);
        let (tally, (recorder, rows)) = heard;
        Ok((tally, recorder, rows.map(|rows| RowGroup::new(scenario.policy(), &rows.rows))))
    };
    map_in_order(simulation.batches(runs, size), play, |(tally, recorder, rows)| {
        all.merge(tally);
        ledger.as_mut().zip(recorder).map_or(Ok(()), |(ledger, recorder)| ledger.append(&recorder.batch))?;
        table.as_mut().zip(rows).map_or(Ok(()), |(table, rows)| table.write(&rows)).in_file(&table_path)
    })?;
    table.map_or(Ok(()), Parquet::finish).in_file(&table_path)?;
    file.map_or(Ok(()), Staged::finish)?;
    Ok((all, ledger.as_mut().map(|ledger| ledger.seal()).transpose()?))
}

pub(super) fn show(
    summary: &Summary,
    seed: &str,
    overrides: &[Override],
    tip: Option<String>,
    global: &Global,
) -> Result<Status> {
    let json = with_fields(
        summary,
        json!({"version": crate::VERSION, "seed": seed, "overrides": overrides, "ledger_tip": tip}),
    );
    let text = || {
        let tiers = summary.tiers.iter().map(|(name, tier)| {
            row![
                name,
                count(tier.decisions),
                count(tier.approved),
                percent_of(tier.approved, tier.decisions),
                count(tier.wrong_approved),
                percent_of(tier.wrong_approved, tier.approved)
            ]
        });
        let most_first = |counts: Vec<(String, u64)>| {
            counts
                .into_iter()
                .filter(|(_, total)| *total > 0)
                .sorted_by_key(|(_, total)| std::cmp::Reverse(*total))
                .map(|(name, total)| row![name, count(total), percent_of(total, summary.decisions)])
        };
        let reasons = Sheet::new(
            &["Reason", "Count", "Share"],
            most_first(
                summary
                    .reasons
                    .iter()
                    .map(|(reason, total)| (format!("{reason} ({})", reason.rule()), *total))
                    .collect(),
            ),
        );
        let reviews = [
            summary.reviewed,
            summary.released_by_review,
            summary.wrong_released_by_review,
            summary.unanswered,
        ]
        .map(count);
        vec![
            format!("{} decisions, seed {seed}, digest {}", count(summary.decisions), summary.digest),
            Sheet::new(&["Tier", "Decisions", "Approved", "Share", "Wrong", "Error rate"], tiers).to_string(),
            Sheet::new(
                &["Decision", "Count", "Share"],
                most_first(
                    summary.outcomes.iter().map(|(outcome, total)| (outcome.to_string(), *total)).collect(),
                ),
            )
            .to_string(),
            if reasons.is_empty() { String::new() } else { reasons.to_string() },
            format!(
                "The reviewer answered {} and released {}, of which {} were wrong; {} got no answer.\nOn the virtual clock a decision took {} on average, and a review {}.",
                reviews[0],
                reviews[1],
                reviews[2],
                reviews[3],
                Millis(summary.mean_latency_ms),
                Millis(summary.mean_review_wait_ms / 1000 * 1000)
            ),
            output::overrides(overrides),
            tip.as_ref().map(|tip| format!("The ledger is sealed. Its tip is {tip}")).unwrap_or_default(),
        ]
    };
    global.show(&json, text).map(|()| Status::Fine)
}

fn show_trace(scenario: &Scenario, id: TaskId, global: &Global) -> Result<Status> {
    let steps = u64::from(scenario.steps_per_run());
    let simulation =
        Simulation::new(scenario, scenario.policy(), crate::sim::Worlds::Main, (id.run + 1) * steps);
    let history = History::of(&simulation, id.run);
    let played = history.find(id).ok_or_else(|| {
        Error::new(format!("a run has {steps} steps, so there is no step {}", id.step))
            .in_file(&scenario.name)
    })?;
    let (loop_steps, timeline) =
        (trace::eleven_steps(&simulation, played), trace::timeline(scenario.policy(), &history));
    let text = || {
        let step = |step: &Value| {
            format!("{}. {}{}", step["step"], plain(&step["title"]), outline(&step["records"], 1))
        };
        let log = |(name, lines): (&String, &Value)| {
            let lines = lines.as_array().map_or(&[][..], Vec::as_slice);
            let more = (lines.len() > LOG_LINES_MAX)
                .then(|| format!("and {} more, which --json has", lines.len() - LOG_LINES_MAX));
            list(
                &format!("{name}:"),
                lines
                    .iter()
                    .take(LOG_LINES_MAX)
                    .map(plain)
                    .chain(more)
                    .chain(lines.is_empty().then(|| "nothing".into())),
            )
        };
        let head = [
            format!("{id}: {}", trace::headline(scenario.policy(), &played.task.case, &played.seen.decision)),
            output::overrides(&scenario.overrides()),
        ];
        let (steps, logs) = (
            loop_steps.as_array().into_iter().flatten().map(step),
            timeline.as_object().into_iter().flatten().map(log),
        );
        head.into_iter()
            .chain(steps)
            .chain([format!("The whole of run {}", id.run + 1)])
            .chain(logs)
            .collect()
    };
    global.show(&json!({"task": id.text(), "steps": loop_steps, "timeline": timeline, "overrides": scenario.overrides()}), text).map(|()| Status::Fine)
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
