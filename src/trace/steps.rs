//! One task's way through the eleven steps of the runtime loop.

use super::{agents, channels, engines, output_kind, timestamp};
use crate::pipeline::integrity;
use crate::protocol::*;
use crate::sim::{Played, Simulation};
use itertools::Itertools;
use serde_json::{Map, Value, json};

const REFLECTION: [&str; 5] = [
    "JADE re-evaluates identity",
    "AUREA re-evaluates integrity",
    "ATLAS re-evaluates reasoning",
    "ECHO revalidates facts",
    "ZEUS arbitrates contradictions",
];
const VOTERS: [&str; 6] = ["JADE", "AUREA", "ATLAS", "ECHO", "HERMES", "ZEUS"];

/// A list of `{step, title, records}`, in order.
pub(crate) fn eleven_steps(simulation: &Simulation, played: &Played) -> Value {
    let (policy, task, decision) = (simulation.policy, &played.task, &played.seen.decision);
    let (case, time) = (&task.case, timestamp(task.at_ms));
    let acting = agents::acting(policy, case, decision);
    let unreached = json!({"skipped": format!("the decision ended early, as {}", decision.outcome)});
    let by = |agent: Agent| {
        let skipped = |why: String| json!({"skipped": why});
        let Some(route) = decision.route.filter(|_| agent == Agent::Echo || decision.confidence.is_some())
        else {
            return unreached.clone();
        };
        if !policy.tiers[route.tier].agents.contains(agent) {
            return skipped(format!("{} has no {agent}", route.tier));
        }
        if case.agents_down.contains(agent) {
            return skipped(format!("{agent} is down"));
        }
        let (name, record) = agents::record(policy, agent, case, decision, time);
        let sent = agents::handoffs(policy, case, decision)
            .filter(|handoff| handoff.from == agent && acting.contains(agent));
        let sent =
            sent.map(|handoff| format!("[{time}] {} → {}: {}", handoff.from, handoff.to, handoff.reason));
        json!({name: record, "handoffs": sent.collect_vec()})
    };
    let steps = [
        ("Signal capture (ECHO)", by(Agent::Echo)),
        ("Triage gate", triage(simulation, played)),
        ("Risk scan (ZEUS)", by(Agent::Zeus)),
        ("Incentive trace (HERMES)", by(Agent::Hermes)),
        ("Topology map (ATLAS)", by(Agent::Atlas)),
        ("Meaning audit (JADE)", by(Agent::Jade)),
        ("Human stakes (EVE)", by(Agent::Eve)),
        ("Integrity scoring", decision.confidence.map_or(unreached.clone(), |_| scoring(simulation, played))),
        (
            "Action selection",
            json!({
                "Decision": decision.to_json(policy, None),
                "rules": played.explain(simulation).notes.iter().map(ToString::to_string).collect_vec(),
                "output_kind": decision.tier.map(output_kind),
            }),
        ),
        ("Ledger write", delivery(simulation, played)),
        (
            "Learning update",
            json!({"Label": {
                "answer_is_right": task.right,
                "wrong_approval": decision.is_approved() && !task.right,
                "approved_up_to_threshold": decision.ok_up_to,
            }}),
        ),
    ];
    (1..)
        .zip(steps)
        .map(|(step, (title, records))| json!({"step": step, "title": title, "records": records}))
        .collect()
}

fn triage(simulation: &Simulation, played: &Played) -> Value {
    let (case, decision, rules) = (&played.task.case, &played.seen.decision, &simulation.policy.integrity);
    let mut records = Map::new();
    let (request, routed) = (case.origin.request(), decision.route.map(|route| route.tier));
    let route = json!({"kind": case.origin.kind().map(|kind| simulation.policy.kinds.name(kind)), "risk": case.origin.risk(), "asked_tier": request.and_then(|request| request.tier),
                       "intent": decision.route.map(|route| route.intent), "domain": case.domain, "routed_tier": routed});
    records.insert("Route".into(), route);
    let Some(found) = decision.integrity else { return records.into() };
    let result = |components: &Components| {
        let mii = integrity::mii(rules, components);
        json!({"score": mii, "components": components, "path": integrity::band(rules, mii), "timestamp": timestamp(played.task.at_ms).to_string()})
    };
    records.insert("MIIResult".into(), result(&case.mii));
    let (fall, level) = integrity::drift(rules, &case.mii, &played.run_state(simulation).healthy);
    records.insert("DriftReport".into(), json!({"total_drift": fall, "alert": level}));
    let reflected = decision.flags.contains(Flag::Reflected);
    if reflected {
        records.insert("reflection".into(), json!(REFLECTION));
        records.insert("MIIResult after reflection".into(), result(&case.mii_after_reflection));
    }
    if found.band == Band::Arbitration {
        let substrate = if reflected { &case.mii_after_reflection } else { &case.mii }[Component::Substrate];
        let votes = simulation
            .world
            .integrity
            .votes(&simulation.world.block(played.task.id), substrate)
            .map(|vote| json!(Score::clamped(vote)));
        records.insert(
            "ArbitrationVotes".into(),
            Map::from_iter(VOTERS.map(String::from).into_iter().zip(votes)).into(),
        );
    }
    records.insert("State".into(), json!({"from": played.met, "to": played.seen.state}));
    records.into()
}

fn scoring(simulation: &Simulation, played: &Played) -> Value {
    let (policy, case, decision) = (simulation.policy, &played.task.case, &played.seen.decision);
    let mut records = json!({
        "EngineOutputs": engines::outputs(policy, &played.task, decision),
        "SentinelVerdict": decision.scoring.map(|_| engines::sentinel_verdict(policy, case, decision)),
        "IntegrityScore": agents::integrity_score(policy, case, decision),
    });
    if decision.tier == Some(Tier::Hive) && decision.reasons.contains(Reason::NoConsensus) {
        let position = |engine| match (
            decision.panel.counted.contains(engine),
            decision.panel.dissenters.contains(engine),
        ) {
            (false, _) => "silent",
            (_, true) => "dissents",
            _ => "agrees",
        };
        let engines = decision
            .panel
            .asked
            .iter()
            .map(|engine| (policy.engines.name(engine).to_owned(), position(engine).into()));
        let agents = Agent::ALL.iter().map(|agent| {
            (
                agent.to_string(),
                if case.agents_down.contains(*agent) { "silent" } else { "asks for arbitration" }.into(),
            )
        });
        records["Divergence"] = Map::from_iter(engines.chain(agents)).into();
    }
    records
}

fn delivery(simulation: &Simulation, Played { seen, missed, silence, .. }: &Played) -> Value {
    let ledger = match (simulation.policy.output.ledger, seen.recorded) {
        (false, _) => "switched off",
        (_, true) => "written before any channel",
        _ => "the write failed, so nothing more was sent",
    };
    let sent = seen
        .channels
        .iter()
        .map(|channel| format!("{channel}: {}", channels::message(channel, &seen.decision, seen.human)));
    json!({"ledger": ledger, "Review": {"human": seen.human, "unanswered": silence, "released": seen.released}, "channels": sent.collect_vec(), "channels_down": missed})
}
