//! The result of `conform`.

use super::judge::{JudgedReply, ProbeOutcome, ReplyCounts};
use super::{Options, Probe};
use crate::job::JobResult;
use crate::policy::Override;
use crate::replay::Finding;
use crate::report::junit::{self, TestStatus};
use crate::scenario::Scenario;
use crate::words::{self, list};
use itertools::Itertools;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::PathBuf;

const SHOWN_MAX: usize = 15;
const NO_LOW_GI: &str = "G3, whether a low GI is held: no reply had a GI under its threshold";
const NO_APPROVAL: &str =
    "The broker approved no probe that we could judge, so we could not see what its gate lets through.";

/// One probe, and how it came out.
#[derive(Clone, Serialize)]
pub struct ProbeResult {
    /// The probe's name.
    pub name: String,
    /// How it came out.
    #[serde(flatten)]
    pub outcome: ProbeOutcome,
}

/// What the probes showed of a broker.
#[derive(Default, Serialize)]
#[non_exhaustive]
pub struct ConformReport {
    /// The broker.
    pub url: String,
    /// How many replies follow the rules.
    pub passed: usize,
    /// How many break one.
    pub failed: usize,
    /// How many probes were not sent, got no reply, or got too little to judge.
    pub skipped: usize,
    /// What else the replies showed.
    #[serde(flatten)]
    pub seen: ReplyCounts,
    /// Why the last probes were not sent, if they were not.
    pub stopped: Option<String>,
    /// Each failed probe's name, and what is wrong.
    pub failures: Vec<String>,
    findings: Vec<Finding>,
    /// The rules that some replies give no means to check.
    pub unchecked: BTreeSet<&'static str>,
    /// Where the policy departs from the documented protocol.
    pub overrides: Vec<Override>,
    /// Every probe, in order.
    pub probes: Vec<ProbeResult>,
    #[serde(skip)]
    replies: u64,
    #[serde(skip)]
    allows_skipped: bool,
    #[serde(skip)]
    inputs: Vec<PathBuf>,
}

impl ConformReport {
    pub(super) fn new(url: &str, scenario: &Scenario, options: &Options) -> Self {
        let (overrides, inputs) = (scenario.overrides(), scenario.files());
        Self { url: url.into(), overrides, inputs, allows_skipped: options.allow_skipped, ..Self::default() }
    }

    pub(super) fn add(&mut self, probe: &Probe, JudgedReply { outcome, audit, seen }: JudgedReply) {
        self.replies += 1;
        self.seen += seen;
        if let Some(audit) = audit {
            let placed = |found| Finding { file: self.url.clone(), record: self.replies, ..found };
            self.findings.extend(audit.findings.into_iter().map(placed));
            self.unchecked.extend(audit.unchecked);
        }
        self.count(probe, outcome);
    }

    pub(super) fn add_unanswered(&mut self, probe: &Probe, why: &str) {
        self.count(probe, ProbeOutcome::Skipped(why.into()));
    }

    fn count(&mut self, probe: &Probe, outcome: ProbeOutcome) {
        match &outcome {
            ProbeOutcome::Passed => self.passed += 1,
            ProbeOutcome::Skipped(_) => self.skipped += 1,
            ProbeOutcome::Failed(why) => {
                self.failed += 1;
                self.failures.push(format!("{}: {why}", probe.name));
            }
        }
        self.probes.push(ProbeResult { name: probe.name.clone(), outcome });
    }

    pub(super) fn finish(&mut self, all: &[Probe], stopped: Option<String>) {
        for probe in &all[self.probes.len()..] {
            self.add_unanswered(probe, "not sent, because the run had stopped");
        }
        self.stopped = stopped;
        self.unchecked.extend((self.seen.under_threshold == 0).then_some(NO_LOW_GI));
    }

    /// What fails the run as a whole, whatever the user accepts.
    fn objection(&self) -> Option<String> {
        match &self.stopped {
            Some(why) => Some(format!("The run stopped early: {why}")),
            None if self.seen.approved == 0 => Some(NO_APPROVAL.into()),
            None => None,
        }
    }

    /// The results as JUnit XML, which has a failure exactly when the run is not fine.
    pub fn junit(&self) -> String {
        let verdict = |outcome: &ProbeOutcome| match outcome.clone() {
            ProbeOutcome::Passed => TestStatus::Passed,
            ProbeOutcome::Skipped(why) if self.allows_skipped => TestStatus::Skipped(why),
            ProbeOutcome::Skipped(why) => TestStatus::Failed(format!("could not be judged: {why}")),
            ProbeOutcome::Failed(why) => TestStatus::Failed(why),
        };
        let probes = self.probes.iter().map(|probe| (probe.name.as_str(), verdict(&probe.outcome)));
        let whole = self.objection().map(|why| ("the run as a whole", TestStatus::Failed(why)));
        junit::xml("dvasim conform", probes.chain(whole))
    }

    fn headline(&self) -> &'static str {
        match (self.is_fine(), self.failed, self.skipped) {
            (true, _, 0) if self.seen.under_threshold == 0 => {
                "The broker passes, but it scored every probe high, so its threshold was never put to the test."
            }
            (true, _, 0) => "The broker passes: every reply follows the rules that a reply can show.",
            (true, ..) => {
                "The broker passes the probes that could be judged. You accepted that the others could not."
            }
            (false, 1.., _) => "The broker fails: some of its replies break the rules.",
            (false, ..) if self.objection().is_some() => {
                "The broker does not pass, because too little of it could be seen."
            }
            (false, ..) => {
                "The broker does not pass, because some probes could not be judged. --allow-skipped accepts that."
            }
        }
    }
}

/// Each text once, with how often it came, commonest first.
fn tallied(texts: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let counts = texts.sorted().dedup_with_count().sorted_by_key(|(count, _)| std::cmp::Reverse(*count));
    counts.take(SHOWN_MAX).map(|(count, text)| format!("{count} x {text}"))
}

impl JobResult for ConformReport {
    fn job(&self) -> &'static str {
        "conform"
    }

    fn is_fine(&self) -> bool {
        self.failed == 0 && (self.skipped == 0 || self.allows_skipped) && self.objection().is_none()
    }

    fn paragraphs(&self) -> Vec<String> {
        let skips = self.probes.iter().filter_map(|probe| match &probe.outcome {
            ProbeOutcome::Skipped(why) => Some(why.clone()),
            _ => None,
        });
        vec![
            self.headline().into(),
            self.objection().unwrap_or_default(),
            format!(
                "It approved {} probes, and held {} more for no reason that we can check.",
                self.seen.approved, self.seen.held_unexplained
            ),
            list("Breaches:", tallied(self.findings.iter().map(|found| found.kind().to_string()))),
            list("The first probes that failed:", self.failures.iter().take(SHOWN_MAX)),
            list("Why probes were skipped:", tallied(skips)),
            list("What the replies cannot show:", &self.unchecked),
            words::overrides(&self.overrides),
            format!("{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped),
        ]
    }

    fn warnings(&self) -> Vec<String> {
        let count = self.seen.written_unasked;
        let warning =
            format!("{count} replies have a `ledgerTxId`, although their probes asked for no ledger write");
        Vec::from_iter((count > 0).then_some(warning))
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}
