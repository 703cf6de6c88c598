//! Where calibration's cases come from.

mod recorded;
mod simulated;
mod tabular;

pub(crate) use recorded::{ForeignRecords, OwnRecords};
pub(crate) use simulated::Simulated;
pub(crate) use tabular::{Combine, Scoring, Tabular, decide_at};

use super::evidence::Evidence;
use super::plan::{Plan, Unit};
use crate::error::Result;
use crate::policy::Policy;
use crate::protocol::{Name, Tier};
use crate::sim::Worlds;
use serde::Serialize;

/// What a reader needs to find the same cases again.
#[derive(Clone, Serialize)]
pub(crate) struct Provenance {
    pub name: String,
    pub sha256: String,
    pub seed: String,
    /// Rows that had no label, and so took no part.
    pub unlabelled: u64,
    /// What the guarantee assumes of this source.
    pub assumptions: Vec<String>,
}

/// One score's exact ranking quality.
#[derive(Clone, Serialize)]
pub(crate) struct Ranking {
    pub name: String,
    pub auroc: Option<f64>,
    pub brier: Option<f64>,
}

pub(crate) trait Source: Sync {
    /// One pass over a set of worlds. Recorded cases have no fresh ones, and give the main ones again.
    fn gather(&self, plan: &Plan, policy: &Policy, worlds: Worlds) -> Result<Evidence>;

    fn unit(&self) -> Unit;

    fn provenance(&self) -> Provenance;

    /// The tiers at which it has cases, or just `None` for a single score.
    fn tiers(&self, _policy: &Policy) -> Vec<Option<Tier>> {
        Tier::ALL.iter().copied().map(Some).collect()
    }

    /// The domains that its cases name. `None` if it cannot tell a case's domain.
    fn domains(&self) -> Option<Vec<String>>;

    /// Whether its cases are only scores, which went through no pipeline.
    fn has_bare_scores(&self) -> bool {
        false
    }

    fn groups(&self) -> Vec<String> {
        Vec::new()
    }

    fn is_simulated(&self) -> bool {
        false
    }

    fn rankings(&self, _policy: &Policy) -> Vec<Ranking> {
        Vec::new()
    }

    /// The same source with one assumption made worse, for each that it has.
    fn worse_worlds(&self) -> Vec<(String, Simulated)> {
        Vec::new()
    }
}
