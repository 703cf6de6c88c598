//! The engines' outputs and the sentinels' verdict, in the universal flow's shapes.

use crate::pipeline::engines::replies;
use crate::policy::Policy;
use crate::protocol::name::names;
use crate::protocol::*;
use crate::sim::Task;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;

names! {
    /// What an engine does at a tier.
    pub(crate) Role "role" { Primary = "PRIMARY", Verifier = "VERIFIER", Optimizer = "OPTIMIZER", Memory = "MEMORY" }
}

names! {
    /// What the sentinels make of an answer.
    pub(crate) Assent "consensus" { Approved = "approved", Flagged = "flagged", HumanRequired = "human_required" }
}

pub(crate) fn role(policy: &Policy, engine: Engine, tier: Tier, primary: Engine) -> Role {
    let is = |name: &str| policy.engines.name(engine).eq_ignore_ascii_case(name);
    if engine == primary {
        Role::Primary
    } else if is("echo") {
        Role::Memory
    } else if is("deepseek") && tier == Tier::Full {
        Role::Optimizer
    } else {
        Role::Verifier
    }
}

/// Each engine whose answer counted, primary first, with its role and score.
pub(crate) fn counted<'a>(
    policy: &'a Policy,
    case: &Case,
    decision: &Decision,
) -> impl Iterator<Item = (Engine, Role, Score)> + Clone + use<'a> {
    let (tier, panel, scoring) = (decision.tier.unwrap_or(Tier::Lite), decision.panel, decision.scoring);
    let (replies, _) = replies(policy, tier, case);
    let answered =
        policy.tiers[tier].engines.order().iter().filter(move |engine| panel.counted.contains(**engine));
    answered.filter_map(move |engine| {
        Some((*engine, role(policy, *engine, tier, scoring?.primary), replies[*engine]?))
    })
}

pub(crate) fn mock_answer(engine: &str, case: &Case) -> String {
    let subject: String = case.prompt.unwrap_or("a generated task").chars().take(80).collect();
    format!("Mock answer from {engine} to: {subject}")
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Output {
    pub engine: String,
    /// `ok`, `failed`, or `pending` for a patch that awaits its pull request.
    pub status: &'static str,
    pub answer: Option<String>,
    pub score: Option<Score>,
    pub metadata: Metadata,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Metadata {
    tokens: usize,
    pub latency_ms: u32,
    tools_used: [&'static str; 0],
    risk_flags: Vec<&'static str>,
    engine_version: &'static str,
}

/// What each engine that was asked gave back, and the code agent if the task is code.
pub(crate) fn outputs(policy: &Policy, task: &Task, decision: &Decision) -> Vec<Output> {
    let (replies, retried) = replies(policy, decision.tier.unwrap_or(Tier::Lite), &task.case);
    let output = |engine: &str, status, answer: Option<String>, score, latency_ms, risk_flags| {
        let tokens = answer.as_ref().map_or(0, |answer| answer.split_whitespace().count());
        Output {
            engine: engine.into(),
            status,
            answer,
            score,
            metadata: Metadata { tokens, latency_ms, tools_used: [], risk_flags, engine_version: "mock" },
        }
    };
    let of_engine = |engine: Engine| {
        let flags = [(decision.panel.dissenters.contains(engine), "dissent"), (retried, "retried")];
        let (score, latency_ms) = (
            replies[engine],
            if retried { task.retry_latency_ms } else { task.latency_ms }[engine as usize] as u32,
        );
        let flags = flags.into_iter().filter_map(|(holds, flag)| holds.then_some(flag)).collect();
        output(
            policy.engines.name(engine),
            score.map_or("failed", |_| "ok"),
            score.map(|_| mock_answer(policy.engines.name(engine), &task.case)),
            score,
            latency_ms,
            flags,
        )
    };
    let is_code =
        decision.route.is_some_and(|route| route.intent == Intent::Code) && !decision.panel.asked.is_empty();
    let patch = task.case.patch.then(|| "Mock patch with tests".to_owned());
    let codex = is_code.then(|| {
        output(
            "codex",
            if patch.is_some() { "pending" } else { "failed" },
            patch,
            None,
            task.service_ms,
            Vec::new(),
        )
    });
    decision.panel.asked.iter().map(of_engine).chain(codex).collect()
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct SentinelVerdict {
    pub consensus: Assent,
    pub chosen_answer: Option<String>,
    /// Null if no engine that counts has answered.
    pub gi: Option<Score>,
    pub harm_score: Score,
    pub rationale: BTreeMap<&'static str, String>,
}

pub(crate) fn sentinel_verdict(policy: &Policy, case: &Case, decision: &Decision) -> SentinelVerdict {
    let concerns = ["structural soundness", "constitutional alignment", "civic and human impact"];
    let rationale = |((sentinel, reply), concern): ((Sentinel, &Option<Score>), _)| {
        (
            sentinel.name(),
            reply.map_or(format!("gave no answer on {concern}"), |score| {
                format!("scores {concern} at {score}")
            }),
        )
    };
    SentinelVerdict {
        consensus: match decision.outcome {
            Outcome::Ok if decision.flags.contains(Flag::Flagged) => Assent::Flagged,
            Outcome::Ok => Assent::Approved,
            _ => Assent::HumanRequired,
        },
        chosen_answer: decision
            .scoring
            .map(|scoring| mock_answer(policy.engines.name(scoring.primary), case)),
        gi: decision.gi(),
        harm_score: case.harm,
        rationale: case.sentinels.iter().zip(concerns).map(rationale).collect(),
    }
}
