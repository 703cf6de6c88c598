//! `/v1/consensus`.

use crate::server::Server;
use crate::support::*;
use serde_json::{Value, json};

fn verdict(server: &Server, body: &Value) -> Value {
    let (status, reply) = server.post("/v1/consensus", body);
    assert_eq!(status, 200, "{reply}");
    reply
}

fn five_outputs() -> Value {
    json!(
        ["claude", "gpt", "gemini", "deepseek", "echo"]
            .map(|engine| json!({"engine": engine, "answer": engine, "score": 0.96}))
    )
}

#[test]
fn a_tier_that_the_kind_does_not_allow_is_refused_and_none_is_dodged() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet");
    for (envelope, expected) in [
        (json!({"kind": "CIVIC_POLICY", "dvaTier": "LITE"}), json!(["reject", null, ["tier_not_allowed"]])),
        (json!({"prompt": "A zoning policy", "tier": "ONE"}), json!(["reject", null, ["tier_not_allowed"]])),
        (
            json!({"kind": "CRITICAL_DECISION"}),
            json!(["needs_human_review", "HIVE", ["below_threshold", "critical"]]),
        ),
        (json!({"kind": "GENERAL", "dvaTier": "LITE"}), json!(["ok", "LITE", []])),
        (
            json!({"context": {"domain": "health"}}),
            json!(["needs_human_review", "FULL", ["high_risk_domain"]]),
        ),
        (json!(null), json!(["ok", "FULL", []])),
    ] {
        let reply = verdict(&server, &json!({"outputs": five_outputs(), "envelope": envelope}));
        assert_eq!(json!([reply["decision"], reply["dvaTier"], reply["reasons"]]), expected);
        assert_eq!(reply["consensus"] == "approved", expected[0] == "ok");
    }
}

#[test]
fn each_shape_is_read_and_a_risk_flag_in_it_calls_for_a_human() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet");
    let shapes = |flags: Value| {
        [
            json!({"outputs": [{"engine": "gpt", "answer": "A", "metadata": {"tokens": 9, "risk_flags": flags}}, {"engine": "claude", "answer": "B"}]}),
            json!({
                "engines": {
                    "gpt": {"status": "ok", "answer": "A", "risk_flags": flags}, "claude": {"status": "ok", "analysis": "B"},
                    "gemini": {"status": "timeout"}, "codex": {"status": "pending"},
                },
                "routingMode": "multi-engine", "taskType": "research+code", "riskProfile": "medium",
            }),
            json!({
                "task_id": "t", "prompt": "Hello", "source": "memt_router",
                "routing_plan": {"kind": "GENERAL", "risk": "LOW", "gi_threshold": 0.9, "dva_tier": "ONE"},
                "engine_outputs": [{"engine_id": "openai", "answer": "A", "risk_flags": flags}, {"engine_id": "claude", "answer": "B", "risk_flags": []}],
            }),
            json!({"deliberationId": "d", "prompt": "Hello", "candidates": [{"engineId": "openai", "answer": "A", "riskFlags": flags}, {"engineId": "claude", "answer": "B"}]}),
        ]
    };
    for body in shapes(json!([])) {
        let reply = verdict(&server, &body);
        assert_eq!(
            json!([reply["consensus"], reply["decision"], reply["final_answer"], reply["dvaTier"]]),
            json!(["approved", "ok", "A", "ONE"])
        );
        assert!(reply["gi_score"] == reply["gi"] && number(&reply["gi"]) >= 0.95);
    }
    for body in shapes(json!(["self_harm"])) {
        let reply = verdict(&server, &body);
        assert_eq!(
            json!([reply["consensus"], reply["needs_human_review"], reply["final_answer"], reply["flags"]]),
            json!(["human_required", true, null, ["self_harm"]])
        );
    }
    for (body, cause) in
        [(json!({"prompt": "x"}), "no engine outputs"), (json!({"outputs": [{"engine": "clod"}]}), "clod")]
    {
        let (status, reply) = server.post("/v1/consensus", body);
        assert_eq!(status, 400);
        assert_says(reply["error"].as_str().unwrap(), &[cause]);
    }
}

#[test]
fn our_own_flow_gets_the_verdict_that_it_had() {
    let desk = Desk::new();
    let (server, mut verdicts) = (Server::start(&desk, ""), std::collections::BTreeSet::new());
    for (n, kind) in
        ["GENERAL", "MEMORY_RECALL", "CIVIC_POLICY", "CRITICAL_DECISION"].repeat(15).into_iter().enumerate()
    {
        let (_, flow) = server.post("/v1/flow", json!({"prompt": format!("question {n}"), "kind": kind}));
        for body in [&flow, &flow["broker"]] {
            let reply = verdict(&server, body);
            assert_eq!(
                [&reply["consensus"], &reply["gi"], &reply["reasons"]],
                [&flow["sentinels"]["consensus"], &flow["giScore"], &flow["reasons"]]
            );
            verdicts.insert(reply["consensus"].to_string());
        }
    }
    assert!(verdicts.len() >= 2);
}
