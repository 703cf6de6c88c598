//! Fills in the replies that describe the broker, a plan or one decision.

use super::broker::{Broker, Handled};
use super::replies::*;
use super::requests::Envelope;
use crate::error::Result;
use crate::pipeline::{self, Note, engines, gate, routing};
use crate::protocol::*;
use crate::trace::engines::{Role, counted, mock_answer, outputs, role, sentinel_verdict};

impl Broker<'_> {
    pub fn engine_profiles(&self) -> Vec<EngineProfile> {
        let policy = self.policy();
        let profile = |engine: Engine| EngineProfile {
            id: self.engine_name(engine),
            cognitive_class: policy.consensus.classes.name(engine).into(),
            enabled: self.enabled_engines.contains(engine),
            weight: policy.consensus.weights[engine],
            tiers: (policy.tiers.iter())
                .filter(|(_, rules)| rules.engines.set().contains(engine))
                .map(|(tier, _)| tier)
                .collect(),
        };
        policy.engines.iter().map(profile).collect()
    }

    pub fn enabled_engine_names(&self) -> Vec<Word> {
        self.enabled_engines.iter().map(|engine| self.engine_name(engine)).collect()
    }

    fn seat(&self, engine: Engine, role: Role) -> Seat {
        Seat {
            id: None,
            engine_id: None,
            engine: self.engine_name(engine),
            role,
            score: None,
            latency_ms: None,
        }
    }

    pub fn classify(&self, envelope: Envelope) -> Result<Classified> {
        let policy = self.policy();
        let found = policy.classify(&envelope.prompt.0);
        let (kind, risk) =
            (envelope.kind(policy)?.unwrap_or(found.kind), envelope.risk.unwrap_or(found.risk));
        let domain = envelope.domain(policy);
        let intent = envelope.intent.unwrap_or(Intent::Research);
        let plan = |Route { tier, intent }| {
            let roster = &policy.tiers[tier].engines;
            // At LITE, echo gives context and has no vote.
            let context = policy
                .engines
                .find("echo")
                .filter(|echo| tier == Tier::Lite && !roster.set().contains(*echo));
            let seat = |engine| self.seat(engine, role(policy, engine, tier, roster.primary()));
            RoutingPlan {
                dva_tier: tier,
                gi_threshold: gate::Limits::new(policy, tier, Score::ZERO, intent, domain.as_deref())
                    .threshold(),
                require_consensus: engines::consensus_required(policy, tier, risk),
                engines: roster.order().iter().copied().chain(context).map(seat).collect(),
            }
        };
        let request = Request { kind, risk, tier: envelope.dva_tier, intent };
        let kind = self.kind_name(kind);
        Ok(Classified {
            classification: KindAndRisk { kind, risk, confidence: found.confidence },
            task: ClassifiedTask { prompt: envelope.prompt.0, kind, risk },
            routing_plan: routing::route(policy, Origin::Request(request)).map(plan),
        })
    }

    pub fn deliberation(&self, task_id: String, handled: &Handled) -> Deliberation {
        let Handled { envelope, task, decision, life, .. } = handled;
        let (case, risk) = (&task.case, task.case.origin.risk());
        let latency_ms =
            if decision.flags.contains(Flag::Retried) { task.retry_latency_ms } else { task.latency_ms };
        let seat = |(engine, role, score): (Engine, Role, Score)| Seat {
            id: Some(self.engine_name(engine)),
            score: Some(score),
            latency_ms: Some(latency_ms[engine as usize] as u32),
            ..self.seat(engine, role)
        };
        let has_tx_id = life.is_recorded() && envelope.skip_ledger != Some(true);
        Deliberation {
            ledger_tx_id: has_tx_id.then(|| task_id.clone()),
            task_id,
            status: TaskStatus::of(decision, life),
            prompt: envelope.prompt.0.clone(),
            kind: case.origin.kind().map(|kind| self.kind_name(kind)),
            risk,
            dva_tier: decision.tier,
            routed_tier: decision.route.map(|route| route.tier),
            gi_score: decision.gi(),
            gi_threshold: decision.scoring.map(|scoring| scoring.threshold),
            require_consensus: (decision.tier)
                .is_some_and(|tier| engines::consensus_required(self.policy(), tier, risk)),
            needs_human_review: decision.notifies,
            consensus_summary: summary(decision),
            engines: counted(self.policy(), case, decision).map(seat).collect(),
            answer: decision
                .scoring
                .filter(|_| life.is_released())
                .map(|scoring| mock_answer(&self.engine_name(scoring.primary), case)),
            decision: decision.outcome,
            reasons: decision.reasons,
            flags: decision.flags,
            channels: life.reached(),
            cache_hit: false,
            duration_ms: task.took_ms(decision, self.simulation.world.scenario.spec.mocks.retry_backoff.0),
        }
    }

    pub fn general_deliberation(&self, task_id: String, handled: &Handled) -> GeneralDeliberation {
        let Handled { task, decision, .. } = handled;
        let mut deliberation = self.deliberation(task_id.clone(), handled);
        deliberation.engines.iter_mut().for_each(|seat| seat.engine_id = seat.id.take());
        let scores = task.case.sentinels.iter().filter(|_| decision.scoring.is_some());
        let sentinels: Vec<_> =
            scores.map(|(sentinel, score)| SentinelScore { sentinel, mii_score: *score }).collect();
        let (routing_mode, gi_score) = (routing_mode(decision), decision.gi());
        GeneralDeliberation {
            deliberation_id: task_id.clone(),
            final_answer: deliberation.answer.clone(),
            routing_mode,
            sentinels: sentinels.clone(),
            snake_case: SnakeCaseNames {
                deliberation_id: task_id.clone(),
                gi_score,
                routing_mode,
                duration_ms: deliberation.duration_ms,
            },
            success: true,
            data: FlowData {
                deliberation_id: task_id,
                decision: deliberation.status,
                gi_score,
                summary: deliberation.consensus_summary.clone(),
                answer: deliberation.answer.clone(),
                engine: deliberation.engines.first().map(|primary| primary.engine),
                routing_mode,
                task_type: decision.route.map(|route| route.intent),
                sentinels,
            },
            deliberation,
        }
    }

    pub fn rules(&self, handled: &Handled) -> Vec<Note> {
        let Handled { envelope, task, met, .. } = handled;
        let request = RequestSpec {
            prompt: Some(envelope.prompt.0.clone()),
            kind: envelope.kind,
            risk: envelope.risk,
            ..RequestSpec::default()
        };
        let mut notes = self.policy().explain_classification(&request);
        notes.extend(pipeline::explain(self.policy(), &task.case, met).notes);
        notes
    }

    pub fn flow(&self, task_id: String, handled: &Handled) -> Flow {
        let Handled { envelope, task, decision, .. } = handled;
        let outputs = outputs(self.policy(), task, decision);
        let broker = Aggregate {
            engines: outputs.into_iter().map(|output| (output.engine.clone(), output)).collect(),
            routing_mode: routing_mode(decision),
            task_type: decision.route.map(|route| route.intent),
            risk_profile: task.case.origin.risk().name().to_lowercase(),
            routed_tier: decision.route.map(|route| route.tier),
            envelope: (*envelope).clone(),
        };
        Flow {
            deliberation: self.deliberation(task_id, handled),
            broker,
            sentinels: sentinel_verdict(self.policy(), &task.case, decision),
            rules: self.rules(handled),
        }
    }
}

fn routing_mode(decision: &Decision) -> &'static str {
    if decision.panel.asked.len() > 1 { "multi-engine" } else { "single-engine" }
}
