//! `plan.json`: what a batch folder fixed before its first label, and which rows it has asked for.

use super::walk::WalkSettings;
use crate::certificate::{Combiner, ScoringRule, parse_stored};
use crate::error::{Error, InFile, Result};
use crate::files::{self, Guard};
use crate::protocol::Tier;
use crate::protocol::name::listed;
use crate::report::numbers::{counted, or_none};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

pub(super) const FORMAT: u64 = 1;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LabelPlan {
    pub format: u64,
    pub pool_rows: usize,
    /// Of the pool's ids, scores and clusters, in any order and any file format.
    pub pool_fingerprint: String,
    /// As text, because it may be above 2^53.
    pub seed: String,
    pub walk: WalkSettings,
    pub tier: Option<Tier>,
    /// The columns that a batch leaves empty.
    pub label_columns: Vec<String>,
    pub right: Option<String>,
    pub rule: ScoringRule,
    /// Whether the rule is a logistic one that still waits for the labels to fit it.
    pub awaits_fit: bool,
    pub batches: Vec<IssuedBatch>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct IssuedBatch {
    pub file: String,
    /// Each row's key, parted by spaces to keep the plan short.
    pub keys: String,
}

impl LabelPlan {
    pub fn path(folder: &Path) -> PathBuf {
        folder.join("plan.json")
    }

    pub fn load(folder: &Path) -> Result<Option<Self>> {
        let path = Self::path(folder);
        if !path.exists() {
            return Ok(None);
        }
        parse_stored(&files::read_text(&path)?, "a labelling plan", "batches").map(Some).in_file(path)
    }

    /// Whatever is in its place has been loaded as a plan, even if the folder was copied from elsewhere.
    pub fn save(&self, folder: &Path) -> Result<()> {
        let text = serde_json::to_string_pretty(self).expect("a plan serialises") + "\n";
        Guard::new(true).write(&Self::path(folder), text)
    }

    /// Refuses to go on with anything but what the labels were asked for.
    pub fn check_unchanged(&self, now: &Self) -> Result<()> {
        let flags = |plan: &Self| {
            [
                ("--alpha", plan.walk.alpha.to_string()),
                ("--delta", plan.walk.delta.to_string()),
                ("--start", plan.walk.start.to_string()),
                ("--seed", plan.seed.clone()),
                ("--tier", or_none(plan.tier)),
                ("--score", listed(plan.rule.judges().iter().map(|judge| &judge.column))),
                ("--scale", listed(plan.rule.judges().iter().map(|judge| judge.scale))),
                ("--label", listed(&plan.label_columns)),
                ("--right", plan.right.clone().unwrap_or("left out".into())),
            ]
        };
        let changed = flags(self).into_iter().zip(flags(now)).find(|(then, now)| then != now);
        let (cause, fix) = match changed {
            Some(((flag, then), (_, now))) => (
                format!("these batches were drawn with {flag} {then}, and it is now {now}"),
                "give the same options as before",
            ),
            None if !self.has_the_rule(&now.rule) => (
                "these batches were drawn with another --combine, --lower-is-better, --engine or policy".into(),
                "give the same options as before",
            ),
            None if self.pool_rows != now.pool_rows => (
                format!("the pool has changed: it had {}, and now has {}", counted(self.pool_rows, "row"), now.pool_rows),
                "give the pool as it was",
            ),
            None if self.pool_fingerprint != now.pool_fingerprint => (
                "the pool has changed: an id, a score or a cluster differs from when these batches were drawn".into(),
                "give the pool as it was",
            ),
            None => return Ok(()),
        };
        Err(Error::new(format!("{cause}. The guarantee needs all of that fixed before the first label"))
            .fix(format!("{fix}, or start again in another folder with --out")))
    }

    fn has_the_rule(&self, rule: &ScoringRule) -> bool {
        match (self.rule.combiner(), rule.combiner()) {
            (Combiner::Logistic(_), Combiner::Logistic(_)) => self.rule.judges() == rule.judges(),
            _ => self.rule == *rule,
        }
    }
}
