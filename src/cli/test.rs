//! `dvasim test`.

use super::Finished;
use super::global::{Global, Shared};
use crate::error::{Error, Result};
use crate::job::JobResult;
use crate::report::junit::{self, TestStatus};
use crate::suite::{self, Options, SuiteResult, TestResult};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scenario files, and folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Accept new and changed snapshots, and delete those that nothing uses
    #[arg(long)]
    update: bool,
    /// Show every difference from the snapshots, in place of a summary
    #[arg(long)]
    diff: bool,
    /// Run only the scenarios whose path contains this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Fail if some rule is never exercised
    #[arg(long)]
    require_coverage: bool,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    global.guard().reading(&args.paths).check_all(&args.junit)?;
    let outcome = test(args, global);
    if let Some(path) = &args.junit {
        write_junit(path, &outcome, global)?;
    }
    let result = outcome?;
    let mut errors = result.tests.iter().filter_map(|test| test.error.clone());
    match errors.next() {
        None => Ok(Finished::job(result, None)),
        Some(first) => Err(errors.fold(first, |all, next| Error::new(format!("{all}\nerror: {next}")))),
    }
}

fn test(args: &Args, global: &Global) -> Result<SuiteResult> {
    if !args.update && args.junit.is_none() {
        global.refuse(&[Shared::Force], "nothing is written without --update or --junit")?;
    }
    global.refuse_settings(&["description", "learn"], "no test depends on it")?;
    let options = Options {
        overlay: global.overlay(),
        update: args.update,
        force: global.force,
        filter: args.filter.clone(),
        require_coverage: args.require_coverage,
        diff: args.diff,
    };
    suite::test(&args.paths, &options, global.watch())
}

/// A suite that could not run is written too, so that no earlier green file is left for CI to show.
fn write_junit(path: &Path, outcome: &Result<SuiteResult>, global: &Global) -> Result<()> {
    let verdict = |test: &TestResult| match (&test.error, &test.failure) {
        (Some(error), _) => TestStatus::Error(error.to_string()),
        (None, Some(failure)) => TestStatus::Failed(failure.clone()),
        (None, None) => TestStatus::Passed,
    };
    let (cases, inputs) = match outcome {
        Ok(result) => {
            (result.tests.iter().map(|test| (&*test.name, verdict(test))).collect(), result.inputs())
        }
        Err(error) => (vec![("suite", TestStatus::Error(error.to_string()))], Vec::new()),
    };
    global.guard().reading(inputs).write(path, junit::xml("dvasim test", cases))
}
