//! The `run` job: simulate a scenario, in whole or in shards, or follow one task through it.

mod recording;
mod result;
mod story;

pub use crate::sim::shard::{Shard, ShardFile};
pub use result::RunResult;
pub use story::{Story, trace};

use crate::error::Result;
use crate::files::Guard;
use crate::job::Watch;
use crate::ledger::LedgerFile;
use crate::scenario::Scenario;
use crate::sim::shard::{Job, Partial};
use crate::sim::{DECISIONS_DEFAULT, Simulation, Tally};
use std::path::{Path, PathBuf};

/// What to write as the simulation goes.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A ledger of every decision.
    pub ledger: Option<LedgerFile>,
    /// A Parquet file with one row for each decision.
    pub parquet: Option<PathBuf>,
    /// Decides whether those files may be written.
    pub guard: Guard,
}

/// Simulates a scenario on rayon's threads.
pub fn run(scenario: &Scenario, options: &Options, watch: &Watch) -> Result<RunResult> {
    let scenario = &scenario.watched(watch);
    let simulation = Simulation::of(scenario, DECISIONS_DEFAULT);
    watch.expect(simulation.decisions);
    let (tally, ledger_tip) = match (&options.ledger, &options.parquet) {
        (None, None) => (simulation.gather(simulation.runs(), || Tally::new(scenario)), None),
        _ => recording::record(&simulation, options)?,
    };
    watch.check()?;
    Ok(RunResult {
        summary: tally.summary(),
        version: crate::VERSION,
        seed: scenario.spec.seed.0.to_string(),
        overrides: scenario.overrides(),
        ledger_tip,
        warning: options.ledger.as_ref().and_then(|ledger| ledger.warning(scenario)),
        inputs: scenario.files(),
    })
}

/// Simulates one part of a scenario, and writes it to `file` for [`merge`](crate::merge::merge).
pub fn shard(
    scenario: &Scenario,
    part: Shard,
    file: &Path,
    guard: &Guard,
    watch: &Watch,
) -> Result<ShardFile> {
    let (scenario, guard) = (&scenario.watched(watch), guard.clone().reading(scenario.files()));
    guard.check(file)?;
    let simulation = Simulation::of(scenario, DECISIONS_DEFAULT);
    let runs = part.of(simulation.runs());
    watch.expect(simulation.decisions.min((runs.end - runs.start) * u64::from(scenario.steps_per_run())));
    let tally = simulation.gather(runs, || Tally::new(scenario));
    watch.check()?;
    Partial::new("run", part, Job::new(scenario, scenario.spec.seed.0.to_string()), &tally)
        .write(file, &guard)
}

/// What the whole simulation would have given.
pub(crate) fn merge(first: &PathBuf, others: &[PathBuf]) -> Result<RunResult> {
    let (job, tally) = Partial::<String, Tally>::join(first, others)?;
    Ok(RunResult {
        summary: tally.summary(),
        version: crate::VERSION,
        seed: job.options,
        overrides: job.overrides,
        ledger_tip: None,
        warning: None,
        inputs: [first].into_iter().chain(others).cloned().collect(),
    })
}
