//! `serve`: its routes, and who may call them.

mod consensus;
mod ledger;
#[cfg(unix)]
mod story;

use crate::server::Server;
use crate::support::*;
use serde_json::json;
use std::io::{Read, Write};

const DELIBERATE: &str = "/v1/memt/deliberate";

#[test]
fn the_specifications_examples_are_routed_as_it_shows() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet");
    let (_, found) = server
        .post("/v1/memt/classify", json!({"prompt": "Design a city-wide evacuation system", "context": {}}));
    assert_eq!(
        found["classification"],
        json!({"kind": "CIVIC_POLICY", "risk": "CRITICAL", "confidence": 0.95})
    );
    let plan = &found["routingPlan"];
    assert_eq!(
        json!([plan["dvaTier"], plan["giThreshold"], plan["requireConsensus"]]),
        json!(["HIVE", 0.98, true])
    );
    let (_, reply) = server.post(
        DELIBERATE,
        json!({"prompt": "Optimize this database query", "dvaTier": "LITE", "kind": "MATH_OPTIMIZATION"}),
    );
    assert_eq!([&reply["dvaTier"], &reply["status"]], ["LITE", "ok"]);
    assert_eq!(server.get("/v1/memt/stats").1["byDvaTier"]["LITE"], 1);
}

#[test]
fn a_bad_request_is_refused_with_its_cause() {
    let desk = Desk::new();
    let server = Server::start(&desk, "--engines echo");
    for (body, status, cause) in [
        ("{}", 400, "prompt"),
        ("{\"prompt\":", 400, "malformed"),
        (r#"{"prompt":"x","risk":"SEVERE"}"#, 400, "SEVERE"),
        (r#"{"prompt":"x"}"#, 503, "no engine"),
        (&format!(r#"{{"prompt":"{}"}}"#, "x".repeat(1_000_000)), 413, "1 MB"),
    ] {
        let (found, reply) = server.post(DELIBERATE, body);
        assert_eq!(found, status);
        assert_says(reply["error"].as_str().unwrap(), &[cause]);
    }
}

#[test]
fn a_held_answer_goes_out_only_after_its_review_and_never_during_a_halt() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet");
    let (_, held) = server.post("/v1/flow", json!({"prompt": "Turn on request logs", "intent": "deploy"}));
    assert!(held["status"] == "needs_human_review" && held["answer"].is_null());
    assert_eq!(server.get("/v1/reviews").1["pending"][0]["taskId"], held["taskId"]);
    let approve = || {
        server
            .post(&format!("/v1/reviews/{}", held["taskId"].as_str().unwrap()), json!({"action": "approve"}))
            .0
    };
    let deployed = || server.get("/v1/channels/livepatch").1["total"].take();
    assert_eq!(server.post("/v1/admin/clock", r#"{"atSeconds": 60.0}"#).1["at"], "1m");
    server.post("/v1/admin/halt", "");
    assert!(approve() == 409 && deployed() == 0);
    server.post("/v1/admin/resume", "");
    assert!(approve() == 200 && deployed() == 1);
    assert_eq!(approve(), 404);
}

#[test]
fn a_foreign_page_or_host_is_refused_unless_it_is_allowed() {
    let desk = Desk::new();
    let (closed, open) =
        (Server::start(&desk, ""), Server::start(&desk, "--allow-origin HTTPS://app.example:443/"));
    for (headers, if_closed, if_open) in [
        (&["Host: localhost:9"][..], 200, 200),
        (&["Host: [::1]"], 200, 200),
        (&["Host: 127.0.0.1:9", "Origin: http://127.0.0.1:9"], 200, 200),
        (&["Host: 127.0.0.1:9", "Origin: https://app.example"], 403, 200),
        (&["Host: app.example:4005"], 403, 200),
        (&["Host: 127.0.0.1:9", "Origin: http://127.0.0.1:3000"], 403, 403),
        (&["Host: 127.0.0.1:9", "Origin: https://app.example.test"], 403, 403),
        (&["Host: 127.0.0.1:9", "Origin: null"], 403, 403),
        (&["Host: localhost.example"], 403, 403),
        (&["Host: other.example", "Origin: http://other.example"], 403, 403),
    ] {
        for (server, status) in [(&closed, if_closed), (&open, if_open)] {
            server.post("/v1/admin/resume", "");
            assert_says(&server.raw("POST /v1/admin/halt", headers), &[&format!("http/1.1 {status}")]);
            assert_eq!(server.get("/v1/state").1["halted"], status == 200, "{headers:?}");
        }
    }
    let preflight = ["Host: localhost", "Origin: https://app.example", "Access-Control-Request-Method: POST"];
    assert_says(
        &open.raw("OPTIONS /v1/flow", &preflight),
        &["200", "access-control-allow-origin: https://app.example"],
    );
    assert_says(&closed.raw("OPTIONS /v1/flow", &preflight), &["403", "--allow-origin"]);
    assert_says(&desk.expect(2, "serve --port 0 --allow-origin app.example").err, &["not an origin"]);
}

#[test]
fn a_silent_connection_is_closed_wherever_it_stops() {
    let desk = Desk::new();
    let server = Server::start(&desk, "--idle-timeout 1");
    let sent_and_answered = [
        ("", ""),
        ("GET /hea", ""),
        ("GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", "200 OK"),
        ("POST /v1/flow HTTP/1.1\r\nHost: localhost\r\nContent-Length: 50\r\n\r\n{", "408"),
    ];
    let streams = sent_and_answered.map(|(sent, answered)| {
        let mut stream = server.connect();
        stream.write_all(sent.as_bytes()).unwrap();
        (stream, answered)
    });
    for (mut stream, answered) in streams {
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        assert_says(&response, &[answered]);
    }
}

#[test]
fn a_high_risk_domain_counts_wherever_the_request_names_it() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet");
    for (mut request, reasons) in [
        (json!({"context": {"domain": " Health"}}), json!(["high_risk_domain"])),
        (json!({"domain": "science", "context": {"domain": "finance"}}), json!(["high_risk_domain"])),
        (json!({"metadata": {"domain": "health"}}), json!(["high_risk_domain"])),
        (json!({"context": "Mobius-OS"}), json!([])),
    ] {
        request["prompt"] = "What dose?".into();
        assert_eq!(server.post(DELIBERATE, &request).1["reasons"], reasons, "{request}");
    }
    assert_eq!(server.post(DELIBERATE, json!({"prompt": "x", "context": {"domain": ["health"]}})).0, 400);
}

#[test]
fn a_client_of_the_real_broker_finds_its_routes_and_fields() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet --engines claude,gpt,echo");
    let request = json!({"prompt": "Say hello", "allowedTools": ["web-search"], "routingMode": "local"});
    let (_, reply) = server.post(DELIBERATE, &request);
    assert_eq!(
        json!([
            reply["prompt"],
            reply["engines"][0]["id"],
            reply["engines"][0]["engine"],
            reply["cacheHit"],
            reply["ledgerTxId"]
        ]),
        json!(["Say hello", "openai", "openai", false, reply["taskId"]])
    );
    assert!(number(&reply["durationMs"]) >= number(&reply["engines"][0]["latencyMs"]));
    assert_says(reply["consensusSummary"].as_str().unwrap(), &["ok at ONE", "0.93"]);

    let (_, general) = server.post("/v1/deliberate", &request);
    assert_eq!([&general["gi_score"], &general["data"]["giScore"]], [&reply["giScore"]; 2]);
    assert_eq!([&general["finalAnswer"], &general["data"]["answer"]], [&reply["answer"]; 2]);
    assert_eq!(general["engines"][1]["engineId"], "claude");
    let id = general["deliberationId"].as_str().unwrap();
    assert_eq!(server.get(&format!("/v1/deliberation/{id}")).1["data"]["status"], "ok");
    let (_, held) = server.post("/v1/deliberate", json!({"prompt": "Say hello", "intent": "deploy"}));
    assert!(held["status"] == "needs_human_review" && !held.to_string().contains("Mock answer"));

    let (_, alone) = server
        .post(DELIBERATE, json!({"prompt": "Say hello", "overrideEngines": ["openai"], "skipLedger": true}));
    assert_eq!(json!([alone["reasons"], alone["ledgerTxId"]]), json!([["unverified"], null]));
    assert_eq!(server.get("/healthz").1["status"], "healthy");
    assert_eq!(server.get("/v1/memt/health").1["enabledEngines"], json!(["claude", "openai", "echo"]));
    assert_eq!(server.get("/v1/memt/engines").1["engines"][3]["enabled"], false);
    assert_eq!(server.get("/v1/memt/engine/claude").1["cognitiveClass"], "ENI");
    assert!(server.get("/openapi.json").1["paths"]["/v1/tasks/{taskId}"]["get"].is_object());
}

#[test]
fn a_tasks_status_follows_its_review() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet");
    let status = |id: &str| {
        let (_, task) = server.get(&format!("/v1/tasks/{id}"));
        json!([task["status"], task["answer"], task["channels"], task["requester"], task["reviewer"]])
    };
    server
        .post(DELIBERATE, json!({"prompt": "Turn on request logs", "intent": "deploy", "userId": "user-1"}));
    assert_eq!(status("memt_1"), json!(["needs_human_review", null, ["telegram"], "user-1", null]));
    server.post("/v1/reviews/memt_1", json!({"action": "rerun"}));
    assert_eq!(status("memt_1"), json!(["rejected", null, ["telegram"], "user-1", null]));
    server.post(
        "/v1/reviews/memt_2",
        json!({"action": "edit", "answer": "Errors only", "reviewer": "reviewer-1"}),
    );
    assert_eq!(
        status("memt_2"),
        json!(["ok", "Errors only", ["livepatch", "telegram"], "user-1", "reviewer-1"])
    );
    assert_eq!(server.get("/v1/tasks/memt_3").0, 404);
}

#[test]
fn the_rate_limit_says_how_long_to_wait() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet --rate-limit 2 --rate-window 3600");
    assert_eq!([0; 3].map(|_| server.post(DELIBERATE, json!({"prompt": "x"})).0), [200, 200, 429]);
    let (mut stream, mut response) = (server.connect(), String::new());
    let head = "POST /v1/flow HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 14";
    write!(stream, "{head}\r\n\r\n{}", json!({"prompt": "x"})).unwrap();
    stream.read_to_string(&mut response).unwrap();
    let wait = response.lines().find_map(|line| line.strip_prefix("retry-after: ")?.parse::<u32>().ok());
    assert!((3000..=3600).contains(&wait.unwrap()));
}

#[test]
fn an_option_with_no_effect_is_an_error() {
    let desk = Desk::new();
    for line in [
        "serve --port 0 --decisions 5",
        "serve --port 0 --force",
        "serve --port 0 --set mocks.reviewer.absent_rate=1",
        "ask hello --decisions 5",
        "ask hello --set workload.signal_rate=1",
    ] {
        assert_says(&desk.expect(2, line).err, &["has no effect"]);
    }
    assert_eq!(
        desk.json(0, "ask hello --set workload.alerts.zeus_escalation=1")["status"],
        "needs_human_review"
    );
}
