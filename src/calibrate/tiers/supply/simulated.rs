//! Cases from a scenario's mocks.

use super::{EngineTable, Pass, RealRows, Supply};
use crate::calibrate::claim::Unit;
use crate::calibrate::options::Options;
use crate::calibrate::result::Provenance;
use crate::calibrate::sample::SampledTable;
use crate::calibrate::tiers::evidence::{Evidence, EvidenceBuilder};
use crate::calibrate::tiers::plan::{ClaimPlan, Nature, Outline};
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::policy::Policy;
use crate::protocol::{Decision, Name, Score, State, Tier, domain_name};
use crate::scenario::Scenario;
use crate::sim::shard::Shard;
use crate::sim::{Listener, Simulation, Task, Worlds};
use crate::table::{Columns, Input, Table, Truth};
use crate::words::count;
use std::path::Path;

const DECISIONS_DEFAULT: u64 = 16_000_000;
/// Checks and searches need less than the certificate does.
const CHECK_DECISIONS_MAX: u64 = 2_000_000;
const FITTING_DECISIONS_MAX: u64 = 100_000;

pub(crate) struct Simulated {
    scenario: Scenario,
    decisions: u64,
    real_rows: RealRows,
}

impl Listener<'_> for EvidenceBuilder<'_> {
    const HEARS_RELEASE: bool = false;

    #[inline]
    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        if let Some(tier) = decision.tier {
            self.add_decision(tier, &task.case, decision, task.right, None);
        }
    }

    fn run_ended(&mut self, run: u64) {
        self.end_run(run);
    }
}

impl Simulated {
    pub fn new(scenario: &Scenario, watch: &Watch) -> Result<Self> {
        let scenario = scenario.watched(watch);
        let real_rows = read_real_rows(&scenario, watch)?;
        Ok(Self { decisions: scenario.spec.decisions.unwrap_or(DECISIONS_DEFAULT), scenario, real_rows })
    }

    /// All the runs of a set of worlds, or one shard of them.
    pub fn gather_part(
        &self,
        plan: &ClaimPlan,
        policy: &Policy,
        worlds: Worlds,
        shard: Option<Shard>,
    ) -> Result<Evidence> {
        let decisions = match worlds {
            Worlds::Main => self.decisions,
            Worlds::Gate if plan.certifies_gate => self.decisions,
            Worlds::Fitting => self.decisions.min(FITTING_DECISIONS_MAX),
            _ => self.decisions.min(CHECK_DECISIONS_MAX),
        };
        // Runs must be alike, so the last one is not cut short.
        let simulation = Simulation::new(
            &self.scenario,
            policy,
            worlds,
            decisions.next_multiple_of(self.scenario.steps_per_run().into()),
        );

        let runs = shard.map_or(simulation.runs(), |shard| shard.of(simulation.runs()));
        let evidence = simulation.gather(runs, || EvidenceBuilder::new(plan, policy)).finish();
        self.scenario.progress.check().map(|()| evidence)
    }

    fn changed(
        &self,
        name: String,
        change: impl FnOnce(&mut crate::scenario::spec::Spec),
    ) -> (String, Box<dyn Supply>) {
        let mut scenario = self.scenario.clone();
        change(&mut scenario.spec);
        (name, Box::new(Self { scenario, decisions: self.decisions, real_rows: RealRows::None }))
    }
}

/// The table that the scenario resamples, or else the rows that `fit` left beside it.
fn read_real_rows(scenario: &Scenario, watch: &Watch) -> Result<RealRows> {
    let read = |path: &Path, engines: &[String], scores: Vec<String>, label: Option<String>| {
        let truth = Truth { columns: label.into_iter().collect(), ..Truth::default() };
        let input = Input::path(path);
        let table = Table::read(&input, &Columns { scores, truth, ..Columns::default() }, watch)?;
        let sample = SampledTable::of_rows(input.name(), table, scenario.spec.seed.0);
        EngineTable::new(sample, engines, scenario.policy(), &Options::default()).map(Box::new)
    };
    let mocks = &scenario.spec.mocks;
    if let Some(resample) = &mocks.resample {
        let (engines, columns): (Vec<_>, _) =
            resample.engines.0.iter().map(|(engine, column)| (engine.to_string(), column.clone())).unzip();
        return read(&resample.table, &engines, columns, resample.label.clone()).map(RealRows::Table);
    }
    let Some(fitted) = &mocks.fitted else { return Ok(RealRows::None) };
    let Some(path) = fitted.table.as_ref().filter(|path| path.exists()) else { return Ok(RealRows::Missing) };
    let rows = read(path, &fitted.engines, fitted.engines.clone(), None)?;
    if Some(&rows.sample.table.sha256) != fitted.sha256.as_ref() {
        return Err(Error::new(format!("these are not the rows that {} was fitted to", scenario.name))
            .fix("run `dvasim fit` on the table again")
            .in_file(path));
    }
    Ok(RealRows::Table(rows))
}

impl Supply for Simulated {
    fn outline(&self, _: &Policy) -> Outline {
        let drawn = self.scenario.spec.workload.domains.iter().filter(|(_, share)| **share > 0.0);
        Outline {
            unit: Unit::of_runs(self.scenario.steps_per_run().into()),
            tiers: Tier::ALL.iter().copied().map(Some).collect(),
            domains: Some(drawn.map(|(name, _)| domain_name(name)).collect()),
            groups: Vec::new(),
            nature: Nature::Simulated,
            seed: self.scenario.spec.seed.0,
        }
    }

    fn provenance(&self) -> Provenance {
        let steps = self.scenario.steps_per_run();
        let mut assumptions = vec![
            "The engines were simulated. The result holds for real ones only as far as the scenario describes them.".into(),
            format!(
                "The {} runs of {steps} tasks are independent and alike. Tasks within a run may depend on each other in any way.",
                count(self.decisions.div_ceil(steps.into()))
            ),
        ];
        if let RealRows::Table(rows) = &self.real_rows {
            let table = &rows.sample.name;
            assumptions.push(format!(
                "The real rows, in {table}, are independent, and future cases are drawn as they were."
            ));
        }
        Provenance {
            name: self.scenario.name.clone(),
            sha256: crate::files::sha256_hex(self.scenario.to_toml().as_bytes()),
            seed: self.scenario.spec.seed.0.to_string(),
            real_rows: self.scenario.real_rows(),
            assumptions,
            ..Provenance::default()
        }
    }

    fn gather(&self, plan: &ClaimPlan, policy: &Policy, worlds: Worlds) -> Result<Pass> {
        self.gather_part(plan, policy, worlds, None).map(Pass::from)
    }

    fn real_rows(&self) -> &RealRows {
        &self.real_rows
    }

    fn worse_worlds(&self) -> Vec<(String, Box<dyn Supply>)> {
        let closer = |correlation: f64| correlation + (1.0 - correlation) / 3.0;
        let mut worlds = vec![
            self.changed("Engines make the same mistakes more often".into(), |spec| {
                spec.mocks.correlation = Score::clamped(closer(spec.mocks.correlation.to_f64()));
                let matrices =
                    spec.mocks.correlations.iter_mut().flat_map(|given| [&mut given.right, &mut given.wrong]);
                matrices.flatten().flatten().for_each(|entry| *entry = closer(*entry));
            }),
            self.changed("Wrong answers 1.5 times as common".into(), |spec| {
                spec.workload.wrong_rate = Score::clamped(spec.workload.wrong_rate.to_f64() * 1.5);
            }),
        ];
        // A resampled table brings its own correlation and error rate.
        worlds.retain(|_| self.scenario.resampled.is_none());
        worlds.push(self.changed("Engine failures and outages 5 times as common".into(), |spec| {
            let (plain, named) = (&mut spec.mocks.plain_engine, spec.mocks.engines.0.iter_mut());
            let own = named.flat_map(|(_, mock)| [&mut mock.failure_rate, &mut mock.outage_rate]).flatten();
            own.chain([&mut plain.failure_rate, &mut plain.outage_rate])
                .for_each(|rate| *rate = rate.times(5));
        }));
        worlds
    }
}
