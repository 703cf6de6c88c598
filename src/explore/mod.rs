//! Hunts for the ways in which a policy lets the wrong thing through.

mod exhaustive;
mod pairs;
mod promises;
mod result;
mod space;
mod swarm;
mod weak_spot;

pub use result::{Bounds, Exploration, IdleRule};
pub use weak_spot::WeakSpot;

use crate::error::{Error, Result};
use crate::files;
use crate::job::Watch;
use crate::policy::Policy;
use crate::scenario::Scenario;
use promises::{Promise, Promises};
use space::Space;
use std::path::PathBuf;

/// How to explore.
#[derive(Clone, Debug)]
pub struct Options {
    /// A file of the ids of findings that are known, one a line. They do not fail the job.
    pub accept: Option<PathBuf>,
    /// How many seeded runs over time to try.
    pub swarm_runs: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { accept: None, swarm_runs: 300 }
    }
}

/// Searches a scenario's policy. The scenario also gives properties of your own, and the world of the runs over time.
pub fn explore(scenario: &Scenario, options: &Options, watch: &Watch) -> Result<Exploration> {
    let accepted = options.accept.as_deref().map(files::read_list).transpose()?.unwrap_or_default();
    let accepted: Vec<_> = accepted.into_iter().map(|(_, id)| id).collect();
    let (policy, own) = (scenario.policy(), &scenario.spec.properties);
    if let Some(idle) = own.iter().find_map(crate::suite::vacuity) {
        return Err(Error::new(idle.message).in_file(&scenario.name));
    }
    let promises = Promises { standard: Policy::default(), own };
    let conditions = own.iter().flat_map(|property| property.when.iter().chain([property.condition()]));
    let space = Space::new(
        policy,
        &promises.standard,
        conditions.flat_map(|condition| condition.domains()).collect(),
    );

    let searched = exhaustive::search(policy, &space, &promises, watch)?;
    let mut findings = searched.findings;
    let (over_time, witnessed) =
        swarm::swarm(&scenario.watched(watch), &promises, options.swarm_runs, &findings)?;
    findings.extend(over_time);
    let unmet =
        (0..own.len()).filter(|index| !searched.witnessed.contains(index) && !witnessed.contains(index));
    findings.extend(unmet.map(Promise::Own).map(|broken| WeakSpot {
        id: promises.id(broken),
        property: promises.name(broken),
        message: format!("\"{}\" was met by no case and no run.", promises.name(broken)),
        rules: Default::default(),
        cases: Vec::new(),
        needs_state: false,
        scenario: None,
    }));

    let ids: Vec<_> = findings.iter().map(|finding| finding.id.clone()).collect();
    Ok(Exploration {
        cases: searched.cases,
        swarm_runs: options.swarm_runs,
        bounds: bounds(scenario, &space),
        findings,
        idle_rules: searched.idle,
        new: ids.iter().filter(|id| !accepted.contains(id)).cloned().collect(),
        no_longer_found: accepted.into_iter().filter(|id| !ids.contains(id)).collect(),
        overrides: scenario.overrides(),
        inputs: scenario.files().into_iter().chain(options.accept.clone()).collect(),
        folder: None,
    })
}

fn bounds(scenario: &Scenario, space: &Space) -> Bounds {
    let policy = scenario.policy();
    Bounds {
        kinds: policy.kinds.iter().map(|kind| policy.kinds.name(kind).into()).collect(),
        origins: space.origins.len(),
        domains: space.domain_names.iter().map(|name| (*name).into()).collect(),
        engines: space.engines.iter().map(|engine| policy.engines.name(engine).into()).collect(),
        every_combination_of_engines: space.engines.len() <= space::ENGINES_IN_FULL_MAX,
        scores: space.levels.clone(),
        steps_per_run: swarm::steps_per_run(scenario),
    }
}
