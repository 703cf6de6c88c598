//! Where the cases for a policy's tiers come from.

mod recorded;
mod simulated;
mod tabular;

pub(crate) use recorded::{ForeignRecords, OwnRecords};
pub(crate) use simulated::Simulated;
pub(crate) use tabular::EngineTable;

use super::evidence::Evidence;
use super::plan::{ClaimPlan, Outline};
use crate::calibrate::claim::LabelPattern;
use crate::calibrate::result::{Provenance, Ranking};
use crate::certificate::Judge;
use crate::error::Result;
use crate::policy::Policy;
use crate::sim::Worlds;

/// What one pass over a supply gathered.
pub(crate) struct Pass {
    pub all: Evidence,
    /// For a table with clusters, the same from one row of each.
    pub one_each: Option<Evidence>,
}

impl From<Evidence> for Pass {
    fn from(all: Evidence) -> Self {
        Self { all, one_each: None }
    }
}

/// What a scenario rests on.
pub(crate) enum RealRows {
    /// Its numbers were written by hand, or these cases are real themselves.
    None,
    /// It was fitted to a table that is not at hand.
    Missing,
    Table(Box<EngineTable>),
}

pub(crate) trait Supply: Sync {
    fn outline(&self, policy: &Policy) -> Outline;

    fn provenance(&self) -> Provenance;

    /// One pass over a set of worlds. Recorded cases have no fresh ones, and give the main ones again.
    fn gather(&self, plan: &ClaimPlan, policy: &Policy, worlds: Worlds) -> Result<Pass>;

    fn real_rows(&self) -> &RealRows {
        &RealRows::None
    }

    /// The columns that stand for engines.
    fn judges(&self) -> Vec<Judge> {
        Vec::new()
    }

    fn labelling(&self) -> LabelPattern {
        LabelPattern::default()
    }

    fn rankings(&self, _policy: &Policy) -> Vec<Ranking> {
        Vec::new()
    }

    /// The same supply with one assumption made worse, for each that it has.
    fn worse_worlds(&self) -> Vec<(String, Box<dyn Supply>)> {
        Vec::new()
    }
}
