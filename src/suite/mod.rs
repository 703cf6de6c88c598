//! Scenarios as tests: expectations, rates, properties, and snapshots of scenarios and policies.
//!
//! ```
//! use dvasim::{JobResult, Watch, suite};
//!
//! let result = suite::test(&["scenarios/04-engines".into()], &suite::Options::default(), &Watch::default())?;
//! assert!(result.is_fine(), "{}", result.paragraphs().join("\n"));
//! # Ok::<(), dvasim::Error>(())
//! ```

mod assertions;
mod contents;
mod init;
mod policy_snapshot;
mod result;
mod runner;
pub(crate) mod safety;
mod snapshot;
mod stored;

pub(crate) use assertions::vacuity;
pub use init::{Starter, init};
pub use result::{PolicyResult, SuiteResult, TestResult};

use crate::error::{Error, Result};
use crate::job::Watch;
use crate::policy::Policy;
use crate::protocol::Rule;
use crate::protocol::name::listed;
use crate::scenario::{Overlay, Scenario};
use crate::sim::{History, Simulation};
use assertions::{Assertions, Failure};
use contents::Contents;
use enumset::EnumSet;
use itertools::Itertools;
use rayon::prelude::*;
use runner::{Runner, Tried};
use std::path::{Path, PathBuf};
use stored::{identity, place_of};

/// What a test simulates when its scenario has neither steps nor `decisions`.
pub(crate) const DECISIONS_DEFAULT: u64 = 10_000;

impl Scenario {
    /// The scenario's behaviour as short, ordered text with reasons, for `insta::assert_snapshot!`.
    pub fn snapshot(&self) -> String {
        snapshot::text(&self.snapshot_entries())
    }

    /// Holds the scenario to its own expectations, rates and properties, and to the built-in ones.
    pub fn check(&self) -> Result<()> {
        self.check_names()?;
        match self.assert().0 {
            failures if failures.is_empty() => Ok(()),
            failures => {
                Err(Error::new(itertools::join(failures.iter().map(|failure| &failure.message), "\n"))
                    .in_file(&self.name))
            }
        }
    }

    fn snapshot_entries(&self) -> Vec<snapshot::SnapshotEntry> {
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

/// How to run a suite.
#[derive(Clone, Default)]
pub struct Options {
    /// What is laid over every scenario.
    pub overlay: Overlay,
    /// Accept new and changed snapshots, and delete those that nothing uses. Without it, nothing is written.
    pub update: bool,
    /// Let `update` replace a file that is no snapshot of ours.
    pub force: bool,
    /// Run only the scenarios whose path contains this text.
    pub filter: Option<String>,
    /// Fail if some rule is never exercised.
    pub require_coverage: bool,
    /// Tell every difference, in place of a summary.
    pub diff: bool,
}

/// Tests these scenario files and folders. A scenario that does not load is a failed test with an `error`.
pub fn test(paths: &[PathBuf], options: &Options, watch: &Watch) -> Result<SuiteResult> {
    let mut contents = Contents::of(paths)?;
    let opened = contents.open_scenarios(&options.overlay);
    let is_chosen =
        |path: &PathBuf| options.filter.as_ref().is_none_or(|text| path.to_string_lossy().contains(text));
    let run = |(path, opened): (&PathBuf, Result<Scenario>)| {
        is_chosen(path).then(|| Tried::run(path, opened?.watched(watch)))
    };
    let outcomes: Vec<_> = contents.scenarios.par_iter().zip(opened).map(run).collect();
    watch.check()?;

    let mut runner = Runner { paths, options, watch, result: SuiteResult::default(), differences_shown: 0 };
    let (mut tried, mut not_run) = (Vec::new(), Vec::new());
    for (path, outcome) in contents.scenarios.iter().zip(outcomes) {
        match outcome {
            None => not_run.push(path),
            Some(Ok(scenario)) => tried.push(scenario),
            Some(Err(error)) => {
                runner.result.tests.push(TestResult::broken(path.display(), error));
                not_run.push(path);
            }
        }
    }
    let read = tried.iter().flat_map(|tried| tried.scenario.files());
    runner.result.inputs =
        read.chain(contents.scenarios.clone()).chain(contents.policies.clone()).unique().collect();

    // A policy that no scenario names any more is still held to the snapshot that it has.
    let named = tried.iter().flat_map(|tried| policy_files(&tried.scenario, &options.overlay));
    let kept = contents.policies.iter().filter(|path| not_run.is_empty() && place_of(path).exists());
    let policies = named.chain(kept).unique_by(|path| identity(path)).cloned().collect_vec();
    let keepers =
        tried.iter().filter(|tried| tried.keeps_snapshot()).map(|tried| tried.path.clone()).collect_vec();
    let owners = keepers.iter().chain(&policies).map(PathBuf::as_path).collect_vec();
    let sharing = runner.check_shared(&owners);

    for path in policies.iter().filter(|path| !sharing.contains(&path.as_path())) {
        let uses = |tried: &&mut Tried| {
            policy_files(&tried.scenario, &options.overlay)
                .iter()
                .any(|named| identity(named) == identity(path))
        };
        let users = tried.iter_mut().filter(uses).collect_vec();
        match policy_in(path, &options.overlay, users.first().map(|user| &user.scenario)) {
            Ok(policy) => runner.check_policy(path, &policy, users)?,
            Err(error) => runner.result.tests.push(TestResult::broken(path.display(), error)),
        }
    }
    for tried in &tried {
        runner.check_scenario(tried, !sharing.contains(&tried.path.as_path()))?;
    }
    let unchecked = not_run.iter().copied().chain(&contents.policies).map(PathBuf::as_path);
    for orphan in contents.orphans(owners.iter().copied().chain(unchecked)) {
        runner.check_orphan(orphan)?;
    }

    let mut result = runner.result;
    if not_run.is_empty() {
        let used = tried.iter().flat_map(|tried| tried.scenario.files());
        let used = used.map(|path| identity(&path)).collect_vec();
        let unused = contents.policies.iter().filter(|path| !used.contains(&identity(path)));
        result.unused_policies = unused.map(|path| path.display().to_string()).collect();
    }
    result.inputs.extend(owners.into_iter().map(place_of));
    Ok(concluded(result, &tried, contents.scenarios.len(), options))
}

/// The policy files under which a scenario runs. The caller's count where the scenario names none.
fn policy_files<'a>(scenario: &'a Scenario, overlay: &'a Overlay) -> Vec<&'a PathBuf> {
    let named = if scenario.policy_files.is_empty() { &overlay.policies } else { &scenario.policy_files };
    named.iter().filter(|path| path.is_file()).collect()
}

/// A policy file with the caller's changes. One that is valid only within its scenario is taken as it is there.
fn policy_in(path: &Path, overlay: &Overlay, user: Option<&Scenario>) -> Result<Policy> {
    let mut overlay = overlay.of_policy();
    overlay.policies.insert(0, path.into());
    match (Scenario::open(None, &overlay), user) {
        (Ok(alone), _) => Ok(alone.policy().clone()),
        (Err(_), Some(user)) => Ok(user.policy().clone()),
        (Err(error), None) => Err(error),
    }
}

/// Adds what concerns the suite as a whole: that it ran something, and the rules that it exercised.
fn concluded(mut result: SuiteResult, tried: &[Tried], found: usize, options: &Options) -> SuiteResult {
    let switched_on: EnumSet<Rule> =
        tried.iter().flat_map(|tried| tried.scenario.policy().hardening_rules()).collect();
    let exercised: EnumSet<Rule> = tried.iter().flat_map(|tried| tried.exercised).collect();
    let rules =
        EnumSet::<Rule>::all().iter().filter(|rule| !rule.is_hardening() || switched_on.contains(*rule));
    let (met, missed): (Vec<_>, Vec<_>) = rules.partition(|rule| exercised.contains(*rule));
    let mut fail = |name: &str, cause: String| result.tests.push(TestResult::new(name, vec![cause]));
    if found == 0 {
        fail("suite", "no scenario was found".into());
    } else if tried.is_empty() && options.filter.is_some() {
        fail("suite", format!("the filter matches none of the {found} scenarios that load"));
    } else if options.require_coverage && !missed.is_empty() {
        fail("rule coverage", format!("never exercised: {}", listed(&missed)));
    }
    let passed = result.tests.iter().filter(|test| test.passed).count();
    SuiteResult {
        passed,
        failed: result.tests.len() - passed,
        rules_exercised: met.len(),
        rules_not_exercised: missed,
        overrides: Scenario::open(None, &options.overlay.of_policy())
            .map(|base| base.overrides())
            .unwrap_or_default(),
        ..result
    }
}
