//! What a change of policy does: on a simulated workload, and beyond it.
//!
//! A workload shows what the change costs, but only where its tasks happen to go. So a search, aimed by the two
//! policies themselves, also looks for cases that each changed key lets through or holds back.
//!
//! ```
//! use dvasim::{JobResult, Watch, compare};
//!
//! let mut options = compare::Options { fail_if_laxer: true, ..Default::default() };
//! options.overlay.settings.push(("decisions".into(), "2000".into()));
//! let found = compare::compare("builtin:hardened", "builtin:default", &options, &Watch::default())?;
//! assert!(!found.is_fine());
//! assert!(found.changes.iter().any(|change| change.laxer.is_some()));
//! # Ok::<(), dvasim::Error>(())
//! ```

mod change;
mod dial;
mod edits;
mod hunt;
mod judge;
mod keys;
mod prompts;
mod sampler;
mod sentence;
mod sides;
#[cfg(test)]
mod tests;
mod text;
mod witness;
mod workload;

pub use change::{Example, KeyReport};
pub(crate) use edits::Difference;
pub(crate) use keys::{KeyChange, dotted};
pub(crate) use text::verdict;
pub use witness::Direction;
pub(crate) use workload::play;
pub use workload::{Flip, Metric, PairedMeans, WorkloadResult};

use crate::error::Result;
use crate::job::{JobResult, Watch};
use crate::policy::{Override, Policy};
use crate::scenario::Overlay;
use serde::Serialize;
use std::path::{Path, PathBuf};

const DECISIONS_DEFAULT: u64 = 1_000_000;

/// How to compare.
#[derive(Clone, Default)]
pub struct Options {
    /// The world in which policies are compared, in place of the built-in scenario. Its own policy is left out.
    pub scenario: Option<PathBuf>,
    /// What both sides share. Its policy files lie under a side that is a policy, and over one that is a scenario.
    pub overlay: Overlay,
    /// Fail if any case is held under A and approved under B.
    pub fail_if_laxer: bool,
    /// Fail if B has more of one of these, beyond the interval, or is laxer where the workload never went.
    pub fail_if_worse: Vec<Metric>,
}

/// What B does that A did not.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PolicyComparison {
    /// The name of side A.
    pub a: String,
    /// The name of side B.
    pub b: String,
    /// Each key in which the policies differ.
    pub changes: Vec<KeyReport>,
    /// How many cases the search tried. Finding nothing among them is no proof.
    pub cases_tried: u64,
    /// So much differs that the search reached its limit, and tried the rest of its requests with no failures.
    pub search_cut_short: bool,
    /// Both sides on the same tasks.
    #[serde(flatten)]
    pub workload: WorkloadResult,
    /// The metrics of which B has more, beyond the interval.
    pub worse: Vec<Metric>,
    /// Why the comparison fails the gates that were asked for. Empty if it passes.
    pub failures: Vec<String>,
    overrides: OverridesBySide,
    #[serde(skip)]
    inputs: Vec<PathBuf>,
}

#[derive(Clone, Debug, Serialize)]
struct OverridesBySide {
    a: Vec<Override>,
    b: Vec<Override>,
}

/// Compares two policies or scenarios. Each is a file, or a name such as `builtin:default`.
pub fn compare(
    a: impl AsRef<Path>,
    b: impl AsRef<Path>,
    options: &Options,
    watch: &Watch,
) -> Result<PolicyComparison> {
    let paths = [a.as_ref(), b.as_ref()];
    let [a, b] = sides::read(paths, options.scenario.as_deref(), &options.overlay)?;
    let policies = [a.scenario.policy(), b.scenario.policy()];
    let difference = Difference::new(policies);
    let worlds = [&a, &b].map(|side| side.scenario.watched(watch));
    let decisions = a.scenario.decisions_or(DECISIONS_DEFAULT);
    watch.expect(decisions);
    let (workload, exercised) = play(worlds, decisions, Some(&difference))?;
    let searched = difference.search(Some(&exercised), watch)?;
    // Only then does nothing but the policy set a task of one side apart from the other's.
    let is_one_world = a.is_policy
        && b.is_policy
        && policies[0].engines == policies[1].engines
        && policies[0].kinds == policies[1].kinds;
    let worse = workload.metrics.iter().filter(|(_, means)| means.interval.low > 0.0);
    let mut comparison = PolicyComparison {
        a: paths[0].display().to_string(),
        b: paths[1].display().to_string(),
        changes: searched.changes,
        cases_tried: searched.cases,
        search_cut_short: searched.was_cut_short,
        worse: worse.map(|(metric, _)| *metric).collect(),
        workload,
        failures: Vec::new(),
        inputs: [a.files, b.files].concat(),
        overrides: OverridesBySide { a: a.overrides, b: b.overrides },
    };
    comparison.failures = comparison.gate_failures(options, is_one_world);
    Ok(comparison)
}

/// The search alone, with no workload: each key in which two policies differ, with cases that show what it does.
pub fn changes(a: &Policy, b: &Policy, watch: &Watch) -> Result<Vec<KeyReport>> {
    Ok(Difference::new([a, b]).search(None, watch)?.changes)
}

impl PolicyComparison {
    fn gate_failures(&self, options: &Options, is_one_world: bool) -> Vec<String> {
        let laxer = || self.changes.iter().filter(|change| change.laxer.is_some());
        let mut failures = Vec::new();
        if options.fail_if_laxer {
            let [newly_approved, _] = self.workload.approvals_flipped();
            if laxer().next().is_some() {
                failures.push(format!("--fail-if-laxer: B is laxer in {}.", text::keys(laxer())));
            } else if newly_approved > 0 && is_one_world {
                failures.push("--fail-if-laxer: B approves tasks of the workload that A held.".into());
            }
        }
        for metric in options.fail_if_worse.iter().filter(|metric| self.worse.contains(metric)) {
            failures.push(format!("--fail-if-worse: B has more {}.", text::in_words(*metric)));
        }
        let mut unvouched = laxer().filter(|change| change.exercised == Some(false)).peekable();
        if !options.fail_if_worse.is_empty() && unvouched.peek().is_some() {
            failures.push(format!(
                "--fail-if-worse: B is laxer in {}, where the workload never went, so it cannot show the cost.",
                text::keys(unvouched)
            ));
        }
        let mut unguarded = self.changes.iter().filter(|change| change.is_less_guarded()).peekable();
        if !options.fail_if_worse.is_empty() && unguarded.peek().is_some() {
            let keys = text::keys(unguarded);
            failures
                .push(format!("--fail-if-worse: B is less guarded in {keys}, which no workload can price."));
        }
        failures
    }
}

impl JobResult for PolicyComparison {
    fn job(&self) -> &'static str {
        "compare"
    }

    fn is_fine(&self) -> bool {
        self.failures.is_empty()
    }

    fn paragraphs(&self) -> Vec<String> {
        text::paragraphs(self)
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}
