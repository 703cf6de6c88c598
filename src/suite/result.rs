//! A suite's result, and how it is told.

use super::stored::place_of;
use crate::compare::KeyReport;
use crate::error::Error;
use crate::job::JobResult;
use crate::policy::Override;
use crate::protocol::Rule;
use crate::protocol::name::listed;
use crate::words::{self, list};
use itertools::Itertools;
use serde::Serialize;
use std::path::PathBuf;

/// What a suite came to.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SuiteResult {
    /// How many of `tests` passed.
    pub passed: usize,
    /// How many failed, or could not run.
    pub failed: usize,
    /// Each scenario, and each fault of the suite itself, such as a changed policy or a stray snapshot.
    pub tests: Vec<TestResult>,
    /// Each policy file that was held to its snapshot.
    pub policies: Vec<PolicyResult>,
    /// The scenarios and policies whose snapshots were written.
    pub updated: Vec<String>,
    /// Snapshots that were deleted, as nothing uses them.
    pub removed: Vec<String>,
    /// Policy files in the suite's folders under which no scenario runs.
    pub unused_policies: Vec<String>,
    /// Rules that had no effect on any task.
    pub rules_not_exercised: Vec<Rule>,
    /// What the caller laid over every scenario's policy.
    pub overrides: Vec<Override>,
    #[serde(skip)]
    pub(super) rules_exercised: usize,
    #[serde(skip)]
    pub(super) inputs: Vec<PathBuf>,
}

/// One test.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TestResult {
    /// The file, or what else was checked.
    pub name: String,
    /// Whether it ran and passed.
    pub passed: bool,
    /// What went wrong, in words.
    pub failure: Option<String>,
    /// Why it could not run, if it could not.
    #[serde(skip)]
    pub error: Option<Error>,
    /// Another failure says all that this one would.
    #[serde(skip)]
    pub(super) is_repetition: bool,
}

/// One policy file, beside its accepted snapshot.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PolicyResult {
    /// The file.
    pub name: String,
    /// Whether its snapshot matches it, or has just been written.
    pub passed: bool,
    /// The keys that differ from the snapshot that was there.
    pub changes: Vec<KeyReport>,
}

impl TestResult {
    /// It passed if there is nothing to say against it.
    pub(super) fn new(name: impl ToString, lines: Vec<String>) -> Self {
        let failure = (!lines.is_empty()).then(|| lines.join("\n"));
        Self { name: name.to_string(), passed: failure.is_none(), failure, error: None, is_repetition: false }
    }

    pub(super) fn broken(name: impl ToString, error: Error) -> Self {
        Self { error: Some(error.clone()), ..Self::new(name, vec![error.to_string()]) }
    }
}

impl JobResult for SuiteResult {
    fn job(&self) -> &'static str {
        "test"
    }

    fn is_fine(&self) -> bool {
        self.failed == 0
    }

    fn paragraphs(&self) -> Vec<String> {
        let (repetitions, told): (Vec<_>, Vec<_>) =
            self.tests.iter().filter(|test| !test.passed).partition(|test| test.is_repetition);
        let mut paragraphs = Vec::new();
        for test in told {
            paragraphs.push(list(
                &format!("FAILED {}", test.name),
                test.failure.iter().flat_map(|text| text.lines()),
            ));
        }
        if !repetitions.is_empty() {
            let names = words::first_few(repetitions.iter().map(|test| &test.name), 3);
            paragraphs.push(format!("These snapshots differ too, and --diff shows how: {names}"));
        }
        let accepted = self.policies.iter().filter(|policy| policy.passed).flat_map(|policy| &policy.changes);
        let matching = self.policies.iter().filter(|policy| policy.passed).count();
        let unexercised = &self.rules_not_exercised;
        let totals = [
            (!self.policies.is_empty())
                .then(|| format!("Policy snapshots: {matching} of {} match", self.policies.len())),
            Some(format!(
                "Rule coverage: {} of {}{}",
                self.rules_exercised,
                self.rules_exercised + unexercised.len(),
                if unexercised.is_empty() {
                    String::new()
                } else {
                    format!("; rules that no task reached: {}", listed(unexercised))
                }
            )),
            Some(format!("{} passed, {} failed", self.passed, self.failed)),
        ];
        paragraphs.extend([
            list("Changes of policy accepted:", accepted.map(KeyReport::headline)),
            list(
                "Snapshots written:",
                self.updated.iter().map(|owner| place_of(owner.as_ref()).display().to_string()),
            ),
            list("Snapshots deleted, as nothing uses them:", &self.removed),
            list(
                "No scenario runs under these policies, as none names them in its `policy` line:",
                &self.unused_policies,
            ),
            words::overrides(&self.overrides),
            totals.into_iter().flatten().join("\n"),
        ]);
        paragraphs
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}
