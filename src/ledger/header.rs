//! A ledger's first record.

use super::keys::{Key, KeySource};
use crate::files::json::{Serde, ToJson};
use crate::protocol::Components;
use crate::scenario::Scenario;
use serde::{Deserialize, Serialize};

/// A ledger states the lowest format that can hold it, so that older readers open all that they can.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "u64", into = "u64")]
pub(crate) enum LedgerFormat {
    First,
    /// Adds halts, restarts, requesters, reviewers and the text of edits.
    Second,
}

impl LedgerFormat {
    pub const LATEST: Self = Self::Second;
}

impl TryFrom<u64> for LedgerFormat {
    type Error = String;

    fn try_from(version: u64) -> Result<Self, String> {
        match version {
            1 => Ok(Self::First),
            2 => Ok(Self::Second),
            _ => Err(format!("this release reads ledger formats 1 and 2, not {version}: upgrade dvasim")),
        }
    }
}

impl From<LedgerFormat> for u64 {
    fn from(format: LedgerFormat) -> Self {
        match format {
            LedgerFormat::First => 1,
            LedgerFormat::Second => 2,
        }
    }
}

/// All that replay needs besides the cases.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub dvasim_ledger: LedgerFormat,
    pub tool: String,
    pub public_key: String,
    pub key_source: KeySource,
    pub seed: String,
    /// The most tasks in one run, if the records come in runs.
    pub steps_per_run: Option<u32>,
    /// If the runs' scenario was fitted to a table or resamples one, that table's labelled rows.
    pub real_rows: Option<u64>,
    /// The components from which drift is measured.
    pub healthy: Option<Components>,
    pub policy: serde_json::Value,
}

impl Header {
    /// For cases that stand alone.
    pub fn new(scenario: &Scenario, key: &Key) -> Self {
        Self {
            dvasim_ledger: LedgerFormat::First,
            tool: format!("dvasim {}", crate::VERSION),
            public_key: key.public_hex(),
            key_source: key.source,
            seed: scenario.spec.seed.0.to_string(),
            steps_per_run: None,
            real_rows: None,
            healthy: None,
            policy: Serde(scenario.policy()).to_value(),
        }
    }

    pub fn for_runs(scenario: &Scenario, key: &Key) -> Self {
        Self {
            steps_per_run: Some(scenario.steps_per_run()),
            real_rows: scenario.real_rows(),
            healthy: Some(scenario.spec.mocks.integrity.healthy),
            ..Self::new(scenario, key)
        }
    }

    pub fn for_server(scenario: &Scenario, key: &Key) -> Self {
        Self { dvasim_ledger: LedgerFormat::Second, steps_per_run: None, ..Self::for_runs(scenario, key) }
    }

    pub fn author(&self) -> Author {
        match (self.steps_per_run, self.healthy, self.dvasim_ledger) {
            (Some(_), _, _) => Author::Simulator,
            (None, None, _) => Author::Decide,
            (None, Some(_), LedgerFormat::First) => Author::ServerWithoutHalts,
            (None, Some(_), LedgerFormat::Second) => Author::Server,
        }
    }
}

/// What wrote a ledger, which settles how its records follow each other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Author {
    /// Runs, each of which starts afresh.
    Simulator,
    /// Cases that stand alone, each followed at once by its review.
    Decide,
    /// One stream of requests, in which a review can come at any time.
    Server,
    /// The same, in format 1, which has no record for a halt.
    ServerWithoutHalts,
}
