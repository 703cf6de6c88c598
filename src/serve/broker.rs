//! The broker without HTTP: a request in, a decision out. A request's draws come from the seed and a
//! hash of the request, so answers do not depend on how requests interleave.

use super::shapes::*;
use crate::pipeline::{self, Note, RunState, engines, gate, routing};
use crate::policy::Policy;
use crate::protocol::*;
use crate::scenario::values::Millis;
use crate::scenario::{Scenario, spec};
use crate::sim::{Pins, Simulation, Task, TaskId, deliver};
use crate::trace::engines::{SentinelVerdict, counted, mock_answer, outputs, role, sentinel_verdict};
use enumset::EnumSet;
use std::collections::HashMap;

pub(crate) struct Broker<'a> {
    pub simulation: Simulation<'a>,
    pub settings: BrokerSettings,
    /// Scripted steps, by the prompt that cues each.
    cues: HashMap<&'a str, &'a spec::Step>,
}

/// One request, decided.
pub(crate) struct Handled<'a> {
    pub task: Task<'a>,
    pub met: RunState,
    pub decision: Decision,
    pub delivery: crate::sim::Delivery,
    pub is_scripted: bool,
}

impl Standing {
    pub const START: Self = Self { halted: false, step: 1, at: Millis(0) };
}

impl BrokerSettings {
    pub const DEFAULT: Self =
        Self { enabled_engines: EnumSet::all(), rate_limit_per_second: None, safe_stop_mode: None };
}

impl<'a> Broker<'a> {
    pub fn new(scenario: &'a Scenario, settings: BrokerSettings) -> Self {
        let cues = scenario
            .spec
            .steps
            .iter()
            .filter_map(|step| Some((step.case.request.as_ref()?.prompt.as_deref()?, step)))
            .collect();
        Self { simulation: Simulation::of(scenario, 1), settings, cues }
    }

    pub fn policy(&self) -> &'a Policy {
        self.simulation.policy
    }

    pub fn cue(&self, ask: &Ask) -> Option<&'a spec::Step> {
        self.cues.get(ask.prompt.0.as_str()).copied()
    }

    /// `spec` is `ask.spec()`, which the task borrows. `attempt` is 0, and one more for each rerun.
    pub fn handle<'t>(
        &'t self,
        ask: &Ask,
        spec: &'t CaseSpec,
        standing: Standing,
        attempt: u32,
    ) -> Handled<'t> {
        let (world, cue) = (&self.simulation.world, self.cue(ask));
        let names = (ask.kind, ask.risk, ask.dva_tier, ask.intent);
        let names = [
            names.0.map(|kind| kind as u8),
            names.1.map(|risk| risk as u8),
            names.2.map(|tier| tier as u8),
            names.3.map(|intent| intent as u8),
        ];
        let seed = u64::from(attempt) << 32
            | u64::from(u32::from_le_bytes(names.map(|name| name.unwrap_or(u8::MAX))));
        let domain = spec.request.as_ref().and_then(|request| request.domain.as_deref()).unwrap_or_default();
        let run = [domain, &ask.prompt.0]
            .iter()
            .fold(seed, |seed, text| xxhash_rust::xxh3::xxh3_64_with_seed(text.as_bytes(), seed));
        let id = TaskId { run, step: standing.step, is_rerun: attempt > 0 };
        let pins = Pins { request: Some(spec), ..Pins::of(cue) };
        let mut task = world.task(self.policy(), id, standing.at.0, &world.block(id), pins);
        (!self.settings.enabled_engines).iter().for_each(|engine| task.case.take_down(engine));

        let met = RunState {
            state: if standing.halted { State::Halted } else { State::Stable },
            healthy: world.scenario.spec.mocks.integrity.healthy,
        };
        let decision = pipeline::decide(self.policy(), &task.case, &met);
        let delivery = deliver(self.policy(), id, decision.channels(None), task.down);
        Handled { task, met, decision, delivery, is_scripted: cue.is_some() }
    }

    pub fn classify(&self, ask: &Ask) -> Classified {
        let policy = self.policy();
        let mut found = policy.classifier.classify(&ask.prompt.0, &policy.routing);
        (found.kind, found.risk) = (ask.kind.unwrap_or(found.kind), ask.risk.unwrap_or(found.risk));
        let request = Request {
            kind: found.kind,
            risk: found.risk,
            tier: ask.dva_tier,
            intent: ask.intent.unwrap_or(Intent::Research),
        };
        let plan = |Route { tier, intent }| {
            let (roster, domain) = (&policy.tiers[tier].engines, ask.domain.as_deref().map(domain_name));
            // At LITE, echo gives context and has no vote.
            let context =
                Some(Engine::Echo).filter(|echo| tier == Tier::Lite && !roster.set().contains(*echo));
            let seat = |engine| Seat { engine, role: role(engine, tier, roster.primary()), score: None };
            RoutingPlan {
                dva_tier: tier,
                gi_threshold: gate::Limits::new(policy, tier, Score::ZERO, intent, domain.as_deref())
                    .threshold(),
                require_consensus: engines::consensus_required(policy, tier, found.risk),
                engines: roster.order().iter().copied().chain(context).map(seat).collect(),
            }
        };
        Classified {
            classification: found,
            routing_plan: routing::route(policy, Origin::Request(request)).map(plan),
        }
    }

    /// The sentinels' verdict on outputs from elsewhere, by FULL's rules unless the envelope asks for a tier.
    pub fn consensus(&self, candidates: &Candidates, standing: Standing) -> SentinelVerdict {
        let ask = candidates.envelope.clone().unwrap_or_else(|| {
            Ask::new(Prompt(itertools::join(candidates.outputs.iter().map(|output| &output.answer), "\n")))
        });
        let spec = ask.spec();
        let Handled { task, met, .. } = self.handle(&ask, &spec, standing, 0);
        let given = |engine| {
            candidates.outputs.iter().rfind(|output| Engine::find(output.engine.name()) == Some(engine))
        };
        let score = |engine, mock: Option<Score>| given(engine).and_then(|output| output.score.or(mock));
        let case = Case { engines: task.case.engines.map(score), retries: Default::default(), ..task.case };
        let route = Route {
            tier: ask.dva_tier.unwrap_or(Tier::Full),
            intent: ask.intent.unwrap_or(Intent::Research),
        };
        let decision = pipeline::decide_routed(self.policy(), &case, &met, route);
        let chosen_answer =
            decision.scoring.and_then(|scoring| given(scoring.primary)).map(|output| output.answer.clone());
        SentinelVerdict { chosen_answer, ..sentinel_verdict(&case, &decision) }
    }

    pub fn deliberation(
        &self,
        task_id: String,
        Handled { task, decision, delivery, .. }: &Handled,
    ) -> Deliberation {
        let (case, risk) = (&task.case, task.case.origin.risk());
        Deliberation {
            task_id,
            status: match decision.outcome {
                Outcome::Ok => Status::Ok,
                _ if decision.awaits_review() => Status::NeedsHumanReview,
                _ => Status::Rejected,
            },
            kind: case.origin.kind(),
            risk,
            dva_tier: decision.tier,
            routed_tier: decision.route.map(|route| route.tier),
            gi_score: decision.gi(),
            gi_threshold: decision.scoring.map(|scoring| scoring.threshold),
            require_consensus: decision
                .tier
                .is_some_and(|tier| engines::consensus_required(self.policy(), tier, risk)),
            needs_human_review: decision.notifies,
            engines: counted(self.policy(), case, decision)
                .map(|(engine, role, score)| Seat { engine, role, score: Some(score) })
                .collect(),
            answer: decision
                .scoring
                .filter(|_| decision.is_approved())
                .map(|scoring| mock_answer(scoring.primary, case)),
            decision: decision.outcome,
            reasons: decision.reasons,
            flags: decision.flags,
            channels: delivery.reached,
        }
    }

    pub fn rules(&self, handled: &Handled) -> Vec<Note> {
        pipeline::explain(self.policy(), &handled.task.case, &handled.met, &handled.decision).notes
    }

    pub fn flow(&self, task_id: String, handled: &Handled) -> Flow {
        let Handled { task, decision, .. } = handled;
        let engines = outputs(self.policy(), task, decision)
            .into_iter()
            .map(|output| (output.engine, output))
            .collect();
        let broker = Aggregate {
            engines,
            routing_mode: if decision.panel.asked.len() > 1 { "multi-engine" } else { "single-engine" },
            task_type: decision.route.map(|route| route.intent),
            risk_profile: task.case.origin.risk().name().to_lowercase(),
        };
        Flow {
            deliberation: self.deliberation(task_id, handled),
            broker,
            sentinels: sentinel_verdict(&task.case, decision),
            rules: self.rules(handled),
        }
    }
}
