//! The six agents' records, and the handoffs between them.

use crate::pipeline::agents::lattice_gi;
use crate::policy::Policy;
use crate::protocol::IntegrityDomain::*;
use crate::protocol::*;
use enumset::EnumSet;
use itertools::Itertools;
use serde_json::{Value, json};

fn handoff_reason(to: Agent) -> &'static str {
    match to {
        Agent::Echo => "New signal",
        Agent::Zeus => "Threshold proximity detected",
        Agent::Hermes => "Incentive analysis needed",
        Agent::Atlas => "Structural mapping required",
        Agent::Jade => "Meaning drift risk",
        Agent::Eve => "Human abstraction risk",
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Handoff {
    pub from: Agent,
    pub to: Agent,
    pub reason: &'static str,
}

/// The agents that worked on a task.
pub(super) fn acting(policy: &Policy, case: &Case, decision: &Decision) -> EnumSet<Agent> {
    decision
        .route
        .filter(|_| decision.confidence.is_some())
        .map_or(EnumSet::empty(), |route| policy.tiers[route.tier].agents - case.agents_down)
}

/// Each acting agent hands on to the next, past any that is down.
pub(crate) fn handoffs(
    policy: &Policy,
    case: &Case,
    decision: &Decision,
) -> impl Iterator<Item = Handoff> + Clone + use<> {
    let acting = acting(policy, case, decision);
    let onward =
        acting.iter().tuple_windows().map(|(from, to)| Handoff { from, to, reason: handoff_reason(to) });
    let reporter = (acting - Agent::Zeus)
        .iter()
        .next_back()
        .filter(|_| acting.contains(Agent::Zeus) && is_breach(decision));
    onward.chain(reporter.map(|from| Handoff { from, to: Agent::Zeus, reason: "Critical threshold breach" }))
}

fn is_breach(decision: &Decision) -> bool {
    decision.safe_stop.is_some() || !decision.reasons.is_disjoint(Reason::Critical | Reason::ZeusEscalation)
}

pub(super) fn zeus_status(decision: &Decision) -> &'static str {
    if is_breach(decision) {
        "CRITICAL"
    } else if decision.reasons.is_empty() {
        "WATCH"
    } else {
        "ADVISORY"
    }
}

/// One stand-in observation if a signal is raised, and none if it is 0.
fn observed(level: u8, what: &str) -> Vec<String> {
    (level > 0).then(|| format!("mock {what}, level {level}")).into_iter().collect()
}

/// An agent's record, under the specification's name for its type.
pub(super) fn record(
    policy: &Policy,
    agent: Agent,
    case: &Case,
    decision: &Decision,
    timestamp: jiff::Timestamp,
) -> (&'static str, Value) {
    let [incentive, narrative, public_risk, memory, coercion] = case.signals.into_array();
    let raised = |alerts: EnumSet<Alert>| case.alerts & alerts;
    match agent {
        Agent::Echo => (
            "EchoPulse",
            json!({
                "timestamp": timestamp.to_string(),
                "source": if case.origin.request().is_some() { "request" } else { "monitor" },
                "signal_type": if case.origin.request().is_some() { "event" } else { "anomaly" },
                "content": case.prompt.unwrap_or("a generated task"),
                "confidence": case.confidence,
                "interpretation": null,
            }),
        ),
        Agent::Zeus => (
            "ZeusReport",
            json!({
                "status": zeus_status(decision),
                "indicators": {"legitimacy_decay": narrative, "rule_of_law_erosion": coercion, "accountability_failure": memory, "trust_collapse": public_risk},
                "escalation_required": case.alerts.contains(Alert::ZeusEscalation),
                "handoff_to": handoffs(policy, case, decision).find(|handoff| handoff.from == Agent::Zeus && handoff.to != Agent::Eve).map(|handoff| handoff.to),
            }),
        ),
        Agent::Hermes => (
            "HermesTrace",
            json!({
                "beneficiaries": observed(incentive, "beneficiary"),
                "cost_bearers": observed(public_risk, "cost bearer"),
                "risk_transfer_paths": observed(public_risk, "risk transfer"),
                "legitimacy_theater": observed(narrative, "show of legitimacy"),
                "incentive_drift_score": incentive,
            }),
        ),
        Agent::Atlas => (
            "AtlasMap",
            json!({
                "nodes": decision.panel.asked.iter().map(|engine| json!({"id": policy.engines.name(engine), "up": case.engines[engine].is_some()})).collect_vec(),
                "edges": decision.panel.counted.iter().map(|engine| json!({"from": policy.engines.name(engine), "to": "consensus"})).collect_vec(),
                "chokepoints": observed(coercion, "chokepoint"),
                "single_points_of_failure": decision.panel.counted.iter().filter(|_| decision.panel.counted.len() == 1).map(|engine| policy.engines.name(engine)).collect_vec(),
                "feedback_loops": raised(Alert::EngagementLoop.into()),
                "structural_drift": memory,
            }),
        ),
        Agent::Jade => (
            "JadeAudit",
            json!({
                "semantic_drift_detected": narrative > 0,
                "frame_analysis": {
                    "metaphors": observed(narrative, "metaphor"),
                    "hidden_assumptions": raised(Alert::Contradiction | Alert::UnverifiableSources),
                    "narrative_boundaries": raised(Alert::IdentityPressure.into()),
                },
                "meaning_integrity_score": 5 - narrative,
                "rewrite_attempts": raised(Alert::MemoryConflict.into()),
            }),
        ),
        Agent::Eve => (
            "EveReflection",
            json!({
                "burden_distribution": observed(public_risk, "burden"),
                "dignity_violations": observed(coercion, "coercion"),
                "invisible_harms": decision.flags.contains(Flag::Flagged).then(|| format!("harm score {}", case.harm)).into_iter().collect_vec(),
                "human_cost_score": public_risk,
                "recommendation": if decision.is_approved() { "proceed" } else { "hold" },
            }),
        ),
    }
}

/// Step 8's `IntegrityScore`.
pub(super) fn integrity_score(policy: &Policy, case: &Case, decision: &Decision) -> Value {
    let domain = |domain: IntegrityDomain| {
        let signal = case.signals[domain];
        (
            domain.name().to_owned(),
            json!({"signal": signal, "confidence": decision.confidence, "evidence": observed(signal, "evidence"), "open_questions": []}),
        )
    };
    let domains = [
        IncentiveDrift,
        NarrativeCompensation,
        PublicRiskSocialization,
        InstitutionalMemoryFailure,
        CoerciveStability,
    ]
    .map(domain);
    json!({"domains": serde_json::Map::from_iter(domains), "lattice_gi": lattice_gi(&policy.gate, &case.signals), "overall_gi": decision.gi(), "confidence": decision.confidence})
}
