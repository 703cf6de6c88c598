//! What a simulation came to, as JSON and in words.

use crate::job::JobResult;
use crate::policy::Override;
use crate::report::numbers::percent_of;
use crate::report::{Sheet, row};
use crate::scenario::values::Millis;
use crate::sim::Summary;
use crate::words::{self, count, counted};
use itertools::Itertools;
use serde::Serialize;
use std::path::PathBuf;

/// The result of [`run`](super::run).
#[derive(Clone, Debug, Serialize)]
pub struct RunResult {
    /// The counts, and the digest of every decision.
    #[serde(flatten)]
    pub summary: Summary,
    /// The release that simulated it.
    pub version: &'static str,
    /// The seed, as text, since JSON cannot hold every one as a number.
    pub seed: String,
    /// Where the policy departs from the documented protocol.
    pub overrides: Vec<Override>,
    /// The last hash of the ledger, if one was written.
    pub ledger_tip: Option<String>,
    #[serde(skip)]
    pub(super) warning: Option<String>,
    #[serde(skip)]
    pub(super) inputs: Vec<PathBuf>,
}

impl JobResult for RunResult {
    fn job(&self) -> &'static str {
        "run"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        let summary = &self.summary;
        let outcomes = summary.outcomes.iter().map(|(outcome, total)| (outcome.to_string(), *total));
        let reasons =
            summary.reasons.iter().map(|(reason, total)| (format!("{reason} ({})", reason.rule()), *total));
        vec![
            format!(
                "{}, seed {}, digest {}",
                counted(summary.decisions, "decision"),
                self.seed,
                summary.digest
            ),
            tiers(summary),
            most_first("Decision", outcomes, summary.decisions),
            most_first("Reason (rule)", reasons, summary.decisions),
            aftermath(summary),
            words::overrides(&self.overrides),
            self.ledger_tip.iter().map(|tip| format!("The ledger is sealed. Its tip is {tip}")).collect(),
        ]
    }

    fn warnings(&self) -> Vec<String> {
        self.warning.iter().cloned().collect()
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}

fn tiers(summary: &Summary) -> String {
    let rows = summary.tiers.iter().map(|(name, tier)| {
        row![
            name,
            count(tier.decisions),
            count(tier.approved),
            percent_of(tier.approved, tier.decisions),
            count(tier.wrong_approved),
            percent_of(tier.wrong_approved, tier.approved)
        ]
    });
    Sheet::new(&["Tier", "Decisions", "Approved", "Share", "Wrong", "Error rate"], rows).to_string()
}

fn most_first(heading: &str, counts: impl Iterator<Item = (String, u64)>, decisions: u64) -> String {
    let sorted = counts.filter(|(_, total)| *total > 0).sorted_by_key(|(_, total)| std::cmp::Reverse(*total));
    let rows =
        sorted.map(|(name, total)| row![name, count(total), percent_of(total, decisions)]).collect_vec();
    if rows.is_empty() { String::new() } else { Sheet::new(&[heading, "Count", "Share"], rows).to_string() }
}

fn aftermath(summary: &Summary) -> String {
    let mut lines = vec![
        format!(
            "The mock reviewer answered {} and released {}, of which {} were wrong. Another {} got no answer.",
            counted(summary.reviewed, "held decision"),
            count(summary.released_by_review),
            count(summary.wrong_released_by_review),
            count(summary.unanswered),
        ),
        format!(
            "In simulated time a decision took {} on average, and a review {}.",
            Millis(summary.mean_latency_ms),
            Millis(summary.mean_review_wait_ms / 1000 * 1000)
        ),
    ];
    if summary.ledger_failures > 0 {
        let failures = counted(summary.ledger_failures, "write");
        lines.push(format!(
            "The mock ledger refused {failures}. Those answers were not released, even if approved."
        ));
    }
    lines.join("\n")
}
