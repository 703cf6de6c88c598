//! What `explore` found, where it looked, and how that is told.

use super::WeakSpot;
use crate::error::Result;
use crate::files::one_line;
use crate::job::{JobResult, ReportFiles};
use crate::policy::Override;
use crate::protocol::name::listed;
use crate::protocol::{Reason, Rule, Score, Tier};
use crate::words::{self, count, counted, first_few, list};
use itertools::Itertools;
use serde::Serialize;
use std::path::{Path, PathBuf};

const LISTING: &str = "findings.txt";

/// The weak spots of one policy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exploration {
    /// How many cases that stand alone were decided.
    pub cases: u64,
    /// How many runs over time were played.
    pub swarm_runs: u64,
    /// What the cases were made from.
    pub bounds: Bounds,
    /// Every weak spot, accepted or not.
    pub findings: Vec<WeakSpot>,
    /// Reasons that never held a searched case by themselves.
    pub idle_rules: Vec<IdleRule>,
    /// The ids of the findings that have not been accepted.
    pub new: Vec<String>,
    /// Accepted ids that match no finding.
    pub no_longer_found: Vec<String>,
    /// Where the policy differs from the documented protocol.
    pub overrides: Vec<Override>,
    #[serde(skip)]
    pub(super) inputs: Vec<PathBuf>,
    #[serde(skip)]
    pub(super) folder: Option<PathBuf>,
}

/// The bounds of a search. A flaw that needs anything else can be missed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bounds {
    /// The kinds of request.
    pub kinds: Vec<String>,
    /// How many requests and signals: every kind, risk, intent and chosen tier that the policy accepts.
    pub origins: usize,
    /// Every domain that the policy or a property names. Each was tried, or one with the same settings was.
    pub domains: Vec<String>,
    /// The engines.
    pub engines: Vec<String>,
    /// Whether every way for the engines to be high, low or down was tried. It is for up to five.
    pub every_combination_of_engines: bool,
    /// The high scores. A domain adds its own thresholds.
    pub scores: Vec<Score>,
    /// The length of each run over time.
    pub steps_per_run: u32,
}

/// A reason that did no work in any case that was searched.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct IdleRule {
    /// The rule that gives the reason.
    pub rule: Rule,
    /// The reason.
    pub reason: Reason,
    /// The tier at which it never decided alone, or none if it never arose at all.
    pub tier: Option<Tier>,
    /// That in words.
    pub message: String,
}

impl Exploration {
    /// Says where [`JobResult::files`] will be saved.
    pub fn note_folder(&mut self, folder: &Path) {
        self.folder = Some(folder.into());
    }

    /// The list of accepted findings is the user's own, even if it began as the one that `explore` writes.
    fn listing_is_input(&self) -> bool {
        let Some(listing) = self.folder.as_ref().map(|folder| folder.join(LISTING)) else { return false };
        self.inputs.iter().any(|input| same_file::is_same_file(input, &listing).unwrap_or(false))
    }

    fn bounds_in_words(&self) -> String {
        let Bounds { kinds, origins, domains, engines, scores, steps_per_run, .. } = &self.bounds;
        let combinations = if self.bounds.every_combination_of_engines {
            "in every combination"
        } else {
            "with any of them down, and any one or the first few of the rest low"
        };
        let runs = match self.swarm_runs {
            0 => "No runs over time, so nothing that needs drift, an earlier halt or a reviewer.".into(),
            runs => format!(
                "{} over time, of {steps_per_run} steps each, with random faults.",
                counted(runs, "run")
            ),
        };
        let lines = [
            format!(
                "{} requests and signals: all {}, at every risk, intent and allowed tier.",
                count(origins),
                counted(kinds.len(), "kind")
            ),
            format!(
                "No domain, and every domain that is named ({}): {}.",
                domains.len(),
                first_few(domains, 8)
            ),
            format!("{}, each high, low or down, {combinations}.", counted(engines.len(), "engine")),
            format!(
                "{} on and just under the thresholds, and at most two different ones in a case.",
                counted(scores.len(), "score")
            ),
            "Any agents and sentinels down, or one other thing amiss, such as an alert or low integrity."
                .into(),
            runs,
            "Not searched: prompts, retries that succeed, other scores, and a domain together with an alert."
                .into(),
        ];
        list("The bounds of this search, which is no proof:", lines)
    }
}

impl JobResult for Exploration {
    fn job(&self) -> &'static str {
        "explore"
    }

    fn is_fine(&self) -> bool {
        self.new.is_empty()
    }

    fn paragraphs(&self) -> Vec<String> {
        let describe = |finding: &WeakSpot| {
            list(&finding.id, [finding.message.clone(), format!("Rules: {}", listed(finding.rules))])
        };
        let idle = self.idle_rules.iter().map(|idle| format!("{} {}", idle.rule, idle.message));
        let scenarios = match &self.folder {
            _ if self.findings.is_empty() => String::new(),
            Some(folder) => format!(" Their scenarios are in {}.", folder.display()),
            None => " Use --out DIR to get each as a scenario.".into(),
        };
        let totals = format!(
            "{}, {} of them new, in {} cases and {} runs over time.{scenarios}",
            counted(self.findings.len(), "finding"),
            self.new.len(),
            count(self.cases),
            count(self.swarm_runs)
        );
        let rest = [
            list("Rules that are idle, in every case searched:", idle),
            list("Accepted, and no longer found:", &self.no_longer_found),
            words::overrides(&self.overrides),
            self.bounds_in_words(),
            totals,
        ];
        self.findings
            .iter()
            .filter(|finding| self.new.contains(&finding.id))
            .map(describe)
            .chain(rest)
            .collect()
    }

    /// Each finding as a scenario, and their ids as `findings.txt`.
    fn files(&self) -> Result<ReportFiles> {
        let scenario =
            |finding: &WeakSpot| Some((format!("{}.toml", finding.id), finding.scenario.clone()?.into()));
        let line = |finding: &WeakSpot| format!("{}  # {}\n", finding.id, one_line(&finding.message));
        let listing = (LISTING.to_owned(), self.findings.iter().map(line).join("").into());
        Ok(self
            .findings
            .iter()
            .filter_map(scenario)
            .chain((!self.listing_is_input()).then_some(listing))
            .collect())
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}
