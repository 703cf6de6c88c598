//! `serve` and `conform`.

use crate::server::Server;
use crate::support::*;
use serde_json::json;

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
fn answers_do_not_depend_on_order_and_survive_a_kill() {
    let desk = Desk::new();
    let ask = |server: &Server, n: usize| {
        let mut reply = server.post(DELIBERATE, json!({"prompt": format!("question {n}")})).1;
        (reply["taskId"].take(), reply)
    };
    let server = Server::start(&desk, "--ledger l");
    let answers: Vec<_> = std::thread::scope(|scope| {
        let (server, ask) = (&server, &ask);
        let clients: Vec<_> = (0..32).map(|n| scope.spawn(move || ask(server, n))).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });
    drop(server);
    let audit = desk.json(1, "replay l");
    assert_eq!([&audit["integrity"], &audit["conformance"]], ["partial", "conforms"]);

    let (again, ledger) = (Server::start(&desk, ""), desk.read("l"));
    for (n, (id, answer)) in answers.iter().enumerate().rev() {
        assert!(ledger.contains(&id.to_string()));
        assert_eq!(&ask(&again, n).1, answer);
    }
}

#[cfg(unix)]
#[test]
fn a_shutdown_seals_the_ledger() {
    let desk = Desk::new();
    let mut server = Server::start(&desk, "--ledger l");
    server.post(DELIBERATE, json!({"prompt": "hello"}));
    std::process::Command::new("sh").args(["-c", &format!("kill {}", server.process.id())]).status().unwrap();
    assert!(server.process.wait().unwrap().success());
    assert_eq!(desk.json(0, "replay l")["integrity"], "intact");
}

#[test]
fn conform_passes_our_server_and_catches_a_laxer_one() {
    let desk = Desk::new();
    let conform = |code, flags: &str| {
        let server = Server::start(&desk, flags);
        desk.json(code, &format!("conform --url {} --out replies --junit junit.xml", server.url))
    };
    assert!(number(&conform(0, "")["passed"]) > 100.0);
    desk.expect(0, "replay replies");
    for lax in [
        "DVA_FULL_GI_THRESHOLD=0.9",
        "DVA_HIVE_HUMAN_REVIEW_CRITICAL=false",
        "--set review.high_risk_tiers=[]",
        "--set routing.kinds.CIVIC_POLICY.default=ONE",
    ] {
        assert!(number(&conform(1, lax)["failed"]) > 0.0, "{lax}");
        assert_eq!(desk.json(1, "replay replies")["conformance"], "breached");
    }
}
