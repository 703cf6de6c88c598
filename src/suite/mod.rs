//! Scenarios as tests: expectations, rates, properties and snapshots.

mod assertions;
pub(crate) mod safety;
mod snapshot;

pub(crate) use assertions::Failure;

use crate::error::{Error, Result};
use crate::files;
use crate::layers::Document;
use crate::protocol::Rule;
use crate::scenario::{self, Overlay, Scenario};
use crate::sim::{History, Simulation};
use assertions::{Assertions, plain};
use enumset::EnumSet;
use std::path::{Path, PathBuf};

/// What a test simulates when its scenario has neither steps nor `decisions`.
pub(crate) const DECISIONS_DEFAULT: u64 = 10_000;

impl Scenario {
    /// The scenario's behaviour as short, ordered text with reasons, for `insta::assert_snapshot!`.
    pub fn snapshot(&self) -> String {
        snapshot::text(&self.snapshot_entries())
    }

    /// Holds the scenario to its own expectations, rates and properties, and to the built-in ones.
    pub fn check(&self) -> Result<()> {
        match self.assert().0 {
            failures if failures.is_empty() => Ok(()),
            failures => {
                Err(Error::new(itertools::join(failures.iter().map(|failure| &failure.message), "\n"))
                    .in_file(&self.name))
            }
        }
    }

    fn snapshot_entries(&self) -> Vec<snapshot::Entry> {
        let simulation = Simulation::of(self, DECISIONS_DEFAULT);
        snapshot::entries(&simulation, &History::of(&simulation, 0), &simulation.summary())
    }

    fn assert(&self) -> (Vec<Failure>, EnumSet<Rule>) {
        let simulation = Simulation::of(self, DECISIONS_DEFAULT);
        let add_runs = |all: &mut Assertions, runs: std::ops::Range<u64>| {
            runs.for_each(|run| all.add_run(&simulation, &History::of(&simulation, run)))
        };
        let all = simulation.fold(simulation.runs(), || Assertions::new(&self.spec), add_runs);
        (all.failures(&simulation), all.exercised.0)
    }
}

/// The scenario files among some paths. In a folder, policies, schemas and names that start with `_` are not tests.
pub(crate) fn discover(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let is_test = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        ["toml", "json"].contains(&&*files::extension(path))
            && !name.starts_with('_')
            && !name.ends_with(".schema.json")
            && !Document::read(path).is_ok_and(|document| scenario::is_policy(&document))
    };
    Ok(files::walk(paths)?
        .into_iter()
        .filter(|(path, is_named)| *is_named || is_test(path))
        .map(|(path, _)| path)
        .collect())
}

pub(crate) struct TestResult {
    pub scenario: Scenario,
    pub failures: Vec<Failure>,
    pub exercised: EnumSet<Rule>,
    pub updated: bool,
}

/// Without `update`, nothing is written.
pub(crate) fn run_test(path: &Path, overlay: &Overlay, update: bool) -> Result<TestResult> {
    let scenario = Scenario::open(Some(path), overlay)?;
    let (mut failures, exercised) = scenario.assert();
    let (spec, stored_at, mut updated) = (&scenario.spec, path.with_extension("snap"), false);
    if spec.snapshot.unwrap_or(true) {
        let entries = scenario.snapshot_entries();
        let difference = match stored_at.exists().then(|| files::read_text(&stored_at)).transpose()? {
            Some(stored) => {
                snapshot::first_difference(&stored, &entries).map(|(message, task)| Failure { message, task })
            }
            None => Some(plain(format!(
                "there is no snapshot {}: accept one with --update, or set `snapshot = false`",
                stored_at.display()
            ))),
        };
        match difference {
            Some(_) if update => {
                updated = files::write_whole(&stored_at, snapshot::file(&snapshot::text(&entries)))
                    .map(|()| true)?
            }
            difference => failures.extend(difference),
        }
    } else if spec.rates.is_empty()
        && spec.properties.is_empty()
        && spec.steps.iter().all(|step| step.expect.is_none())
    {
        failures.push(plain(
            "the scenario asserts nothing: give it an `expect`, a rate, a property or a snapshot",
        ));
    }
    Ok(TestResult { scenario, failures, exercised, updated })
}
