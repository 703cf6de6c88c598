//! Cases from a scenario's mocks.

use super::{Provenance, Source};
use crate::calibrate::betting::PILOT_ONE_IN;
use crate::calibrate::evidence::{Evidence, Gatherer};
use crate::calibrate::plan::{Plan, Unit};
use crate::error::Result;
use crate::policy::Policy;
use crate::protocol::{Decision, Score, State, domain_name};
use crate::scenario::Scenario;
use crate::sim::shard::Shard;
use crate::sim::{Listener, Simulation, Task, Worlds};

const DECISIONS_DEFAULT: u64 = 16_000_000;
/// Checks and searches need less than the certificate does.
const CHECK_DECISIONS_MAX: u64 = 2_000_000;
const FITTING_DECISIONS_MAX: u64 = 100_000;

pub(crate) struct Simulated {
    scenario: Scenario,
    decisions: u64,
}

impl Listener<'_> for Gatherer<'_> {
    const HEARS_RELEASE: bool = false;

    #[inline]
    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        if let Some(tier) = decision.tier {
            self.add_decision(tier, &task.case, decision, task.right, None);
        }
    }

    fn run_ended(&mut self, run: u64) {
        // Scenarios with one seed share their draws run by run, so a run is a pilot in all or in none.
        self.end_run(run.is_multiple_of(PILOT_ONE_IN));
    }
}

impl Simulated {
    pub fn new(scenario: Scenario) -> Self {
        Self { decisions: scenario.spec.decisions.unwrap_or(DECISIONS_DEFAULT), scenario }
    }

    /// All the runs of a set of worlds, or one shard of them.
    pub fn gather_part(
        &self,
        plan: &Plan,
        policy: &Policy,
        worlds: Worlds,
        shard: Option<Shard>,
    ) -> Evidence {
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
        simulation.gather(runs, || Gatherer::new(plan, policy)).finish()
    }

    fn changed(&self, name: String, change: impl FnOnce(&mut crate::scenario::spec::Spec)) -> (String, Self) {
        let mut scenario = self.scenario.clone();
        change(&mut scenario.spec);
        (name, Self { scenario, ..*self })
    }
}

impl Source for Simulated {
    fn gather(&self, plan: &Plan, policy: &Policy, worlds: Worlds) -> Result<Evidence> {
        Ok(self.gather_part(plan, policy, worlds, None))
    }

    fn unit(&self) -> Unit {
        Unit::of_runs(self.scenario.steps_per_run().into())
    }

    fn provenance(&self) -> Provenance {
        let steps = self.scenario.steps_per_run();
        Provenance {
            name: self.scenario.name.clone(),
            sha256: crate::files::sha256_hex(self.scenario.to_toml().as_bytes()),
            seed: self.scenario.spec.seed.0.to_string(),
            unlabelled: 0,
            assumptions: vec![
                "A simulated result certifies the mock, not the world: it holds for real engines only as far as the scenario describes them.".into(),
                format!("The {} runs of {steps} tasks are independent and alike. Tasks within a run may depend on each other in any way.", self.decisions.div_ceil(steps.into())),
            ],
        }
    }

    fn domains(&self) -> Option<Vec<String>> {
        let drawn = self.scenario.spec.workload.domains.iter().filter(|(_, share)| **share > 0.0);
        Some(drawn.map(|(name, _)| domain_name(name)).filter(|name| name != "none").collect())
    }

    fn is_simulated(&self) -> bool {
        true
    }

    fn worse_worlds(&self) -> Vec<(String, Self)> {
        let closer = |correlation: f64| correlation + (1.0 - correlation) / 3.0;
        let mut worlds = vec![
            self.changed("Correlation a third of the way to 1".into(), |spec| {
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
            for mock in spec.mocks.engines.values_mut() {
                (mock.failure_rate, mock.outage_rate) =
                    (mock.failure_rate.times(5), mock.outage_rate.times(5));
            }
        }));
        worlds
    }
}
