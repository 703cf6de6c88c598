//! A scenario's main pass, split over processes and joined to exactly the whole.

use super::calibration::Calibration;
use super::options::Options;
use super::tiers::Study;
use super::tiers::evidence::Evidence;
use super::tiers::supply::{Simulated, Supply};
use crate::error::Result;
use crate::files::Guard;
use crate::job::Watch;
use crate::scenario::Scenario;
use crate::sim::Worlds;
use crate::sim::shard::{Job, Partial, Shard, ShardFile};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// What all of a calibration's shards must agree on, besides the scenario.
#[derive(Serialize, Deserialize)]
struct ShardTerms {
    options: Options,
    command: String,
}

/// The same options may have been typed in another way.
impl PartialEq for ShardTerms {
    fn eq(&self, other: &Self) -> bool {
        self.options == other.options
    }
}

/// One shard's part of the main pass. `command` is the whole job's, for the report.
pub fn shard(
    scenario: &Scenario,
    options: &Options,
    shard: Shard,
    file: &Path,
    guard: &Guard,
    command: String,
    watch: &Watch,
) -> Result<ShardFile> {
    options.check()?;
    let guard = guard.clone().reading(scenario.files());
    guard.check(file)?;
    let supply = Simulated::new(scenario, watch)?;
    let supplies = [&supply as &dyn Supply];
    let study = Study::new(&supplies, scenario.policy(), options)?;
    let evidence = supply.gather_part(&study.plan, &study.candidate, Worlds::Main, Some(shard))?;
    let job = Job::new(scenario, ShardTerms { options: options.clone(), command });
    Partial::new("calibrate", shard, job, &evidence).write(file, &guard)
}

/// The calibration that the whole job would have given.
pub(crate) fn merge(first: &PathBuf, others: &[PathBuf], watch: &Watch) -> Result<Calibration> {
    let (job, evidence) = Partial::<ShardTerms, Evidence>::join(first, others)?;
    let mut scenario = Scenario::parse(&job.scenario)?;
    scenario.name = job.name;
    let supply = Simulated::new(&scenario, watch)?;
    let calibration =
        Study::new(&[&supply], scenario.policy(), &job.options.options)?.conclude(vec![evidence.into()])?;
    let inputs = [first].into_iter().chain(others).cloned().chain(scenario.files()).collect();
    Ok(Calibration { overrides: job.overrides, inputs, ..calibration }.with_command(job.options.command))
}
