//! The broker without HTTP: a request in, a decision out. A request's draws come from the seed and a
//! hash of the request, so answers do not depend on how requests interleave.

use super::replies::Standing;
use super::requests::Envelope;
use crate::life::Life;
use crate::pipeline::{self, RunState};
use crate::policy::Policy;
use crate::protocol::*;
use crate::scenario::fault::{Actor, Family};
use crate::scenario::{Scenario, spec};
use crate::sim::{Moment, Pins, Simulation, Task, TaskId};
use enumset::EnumSet;
use std::collections::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub(super) struct Broker<'a> {
    pub simulation: Simulation<'a>,
    pub enabled_engines: EnumSet<Engine>,
    /// Scripted steps, by the prompt that cues each.
    cues: HashMap<&'a str, &'a spec::Step>,
}

/// One request, decided.
pub(super) struct Handled<'a> {
    pub envelope: &'a Envelope,
    pub task: Task<'a>,
    pub met: RunState,
    pub decision: Decision,
    /// Once the mock ledger and the mock channels have had it.
    pub life: Life,
}

impl<'a> Broker<'a> {
    pub fn new(scenario: &'a Scenario, enabled_engines: EnumSet<Engine>) -> Self {
        let cue = |step: &'a spec::Step| Some((step.case.request.as_ref()?.prompt.as_deref()?, step));
        let cues = scenario.spec.steps.iter().filter_map(cue).collect();
        Self { simulation: Simulation::of(scenario, 1), enabled_engines, cues }
    }

    pub fn policy(&self) -> &'a Policy {
        self.simulation.policy
    }

    pub fn cue(&self, envelope: &Envelope) -> Option<&'a spec::Step> {
        self.cues.get(envelope.prompt.0.as_str()).copied()
    }

    /// `spec` is the envelope's, which the task borrows. `attempt` is 0, and one more for each rerun.
    pub fn handle<'t>(
        &'t self,
        envelope: &'t Envelope,
        spec: &'t CaseSpec,
        standing: Standing,
        attempt: u32,
    ) -> Handled<'t> {
        let world = &self.simulation.world;
        let id = TaskId {
            run: fingerprint(self.policy(), envelope, spec, attempt),
            step: standing.step,
            is_rerun: attempt > 0,
        };
        let pins = Pins { request: Some(spec), ..Pins::of(self.cue(envelope)) };
        let mut task = world.task(self.policy(), id, standing.at.0, &world.block(id), pins);
        let mut called = self.enabled_engines;
        if let Some(only) = envelope.override_engines.as_ref().filter(|only| !only.is_empty()) {
            called &= only.iter().filter_map(|name| self.policy().engines.find(name)).collect::<EnumSet<_>>();
        }
        (!called).iter().for_each(|engine| task.case.take_down(engine));

        let met = RunState { state: standing.state(), healthy: world.scenario.spec.mocks.integrity.healthy };
        let decision = pipeline::decide(self.policy(), &task.case, &met);
        let mut life = Life::begin(self.policy(), &decision);
        play_outlets(&mut life, task.down);
        Handled { envelope, task, met, decision, life }
    }

    /// Gives a life's verdict to the mock ledger and the mock channels.
    pub fn carry_out_verdict(&self, task_id: &str, standing: Standing, life: &mut Life) {
        let now = Moment { run: xxh3_64(task_id.as_bytes()), step: standing.step, at_ms: standing.at.0 };
        play_outlets(life, self.simulation.outlets_down(now));
    }

    pub fn engine_name(&self, engine: Engine) -> Word {
        self.policy().engines.words()[engine.index()]
    }

    pub fn kind_name(&self, kind: Kind) -> Word {
        self.policy().kinds.words()[kind.index()]
    }

    /// Whether the mock ledger refused what this life last gave it.
    pub fn ledger_was_down(&self, life: &Life) -> bool {
        self.policy().output.ledger && !life.is_recorded()
    }
}

fn play_outlets(life: &mut Life, down: EnumSet<Actor>) {
    life.carry_out(|| !down.contains(Actor::Ledger), |_| Channel::among(down));
}

/// A hash of all that a request's draws depend on, besides the seed.
fn fingerprint(policy: &Policy, envelope: &Envelope, spec: &CaseSpec, attempt: u32) -> u64 {
    let stated = [
        envelope.kind.and_then(|name| policy.kinds.find(&name)).map(|kind| kind.index() as u8),
        envelope.risk.map(|risk| risk as u8),
        envelope.dva_tier.map(|tier| tier as u8),
        envelope.intent.map(|intent| intent as u8),
    ];
    let stated = u32::from_le_bytes(stated.map(|index| index.unwrap_or(u8::MAX)));
    let domain = spec.request.as_ref().and_then(|request| request.domain.as_deref()).unwrap_or_default();
    let seed = xxh3_64_with_seed(domain.as_bytes(), u64::from(attempt) << 32 | u64::from(stated));
    xxh3_64_with_seed(envelope.prompt.0.as_bytes(), seed)
}
