//! `dvasim test`.

use super::Status;
use super::options::Global;
use super::output;
use crate::error::Result;
use crate::protocol::Rule;
use crate::protocol::name::listed;
use crate::report::junit::{self, Verdict};
use crate::suite::{self, Failure, TestResult};
use enumset::EnumSet;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;
use std::path::PathBuf;

/// One change can break many steps in the same way.
const FAILURES_SHOWN_MAX: usize = 3;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scenario files, and folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Accept new and changed snapshots
    #[arg(long)]
    update: bool,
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

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    let (mut paths, overlay) = (suite::discover(&args.paths)?, global.overlay());
    let found = paths.len();
    paths.retain(|path| args.filter.as_ref().is_none_or(|text| path.to_string_lossy().contains(text)));
    let results: Vec<_> = paths.par_iter().map(|path| suite::run_test(path, &overlay, args.update)).collect();
    let results: Vec<TestResult> = results.into_iter().collect::<Result<_>>()?;

    let switched_on =
        results.iter().fold(EnumSet::empty(), |all, result| all | result.scenario.policy().hardening_rules());
    let rules: EnumSet<Rule> = EnumSet::<Rule>::all()
        .iter()
        .filter(|rule| !rule.is_hardening() || switched_on.contains(*rule))
        .collect();
    let missed = results.iter().fold(rules, |missed, result| missed - result.exercised);
    let mut cases =
        results.iter().map(|result| (result.scenario.name.clone(), describe(result, global))).collect_vec();
    if results.is_empty() {
        let cause = if found == 0 {
            "no scenario was found".into()
        } else {
            format!("the filter matches none of the {found} scenarios")
        };
        cases.push(("suite".into(), Some(cause)));
    } else if args.require_coverage && !missed.is_empty() {
        cases.push(("rule coverage".into(), Some(format!("never exercised: {}", listed(missed)))));
    }
    if let Some(path) = &args.junit {
        let verdicts = cases
            .iter()
            .map(|(name, failure)| (name.as_str(), failure.clone().map_or(Verdict::Passed, Verdict::Failed)));
        crate::files::write_whole(path, junit::xml("dvasim test", verdicts))?;
    }

    let failed = cases.iter().filter(|(_, failure)| failure.is_some()).count();
    let updated =
        results.iter().filter(|result| result.updated).map(|result| &result.scenario.name).collect_vec();
    let tests = cases
        .iter()
        .map(|(name, failure)| json!({"name": name, "passed": failure.is_none(), "failure": failure}))
        .collect_vec();
    let overrides = global.scenario(None).map(|base| base.overrides()).unwrap_or_default();
    let json = json!({"passed": cases.len() - failed, "failed": failed, "tests": tests, "updated": updated, "rules_not_exercised": missed, "overrides": overrides});
    global.show(&json, || {
        let failures = cases.iter().filter_map(|(name, failure)| {
            Some(format!(
                "FAILED {name}\n{}",
                failure.as_ref()?.lines().map(|line| format!("  {line}")).join("\n")
            ))
        });
        let unexercised =
            if missed.is_empty() { String::new() } else { format!("; never exercised: {}", listed(missed)) };
        let totals = format!(
            "Rule coverage: {} of {}{unexercised}\n{} passed, {failed} failed",
            (rules - missed).len(),
            rules.len(),
            cases.len() - failed
        );
        failures
            .chain([output::list("Snapshots written:", &updated), output::overrides(&overrides), totals])
            .collect()
    })?;
    Ok(Status::fine_if(failed == 0))
}

/// A test's failures, each with a command that shows its task. `None` if it passed.
fn describe(TestResult { scenario, failures, .. }: &TestResult, global: &Global) -> Option<String> {
    let failure = |Failure { message, task }: &Failure| {
        let name = scenario.name.clone();
        let words = task.map_or(vec!["test".into(), name.clone()], |id| {
            crate::report::row!["run", name, "--trace", "--run", id.run + 1, "--step", id.step]
        });
        format!("{message}\nto see it: {}", global.command_line(words.into_iter().chain(global.flags())))
    };
    let more = failures
        .len()
        .checked_sub(FAILURES_SHOWN_MAX + 1)
        .map(|more| format!("and {} more failures", more + 1));
    let overrides = scenario.overrides().into_iter().map(|each| format!("override: {each}"));
    (!failures.is_empty()).then(|| {
        failures.iter().take(FAILURES_SHOWN_MAX).map(failure).chain(more).chain(overrides).join("\n")
    })
}
