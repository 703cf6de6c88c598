//! `conform`, against our own server and against mock brokers on loopback.

mod mock;

use crate::server::Server;
use crate::support::*;
use mock::{Exchange, with_broker};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// Probes a mock, and checks that the JUnit file agrees with the exit code.
#[track_caller]
fn probe(desk: &Desk, code: i32, flags: &str, alter: impl FnMut(&mut Exchange) + Send) -> Value {
    let report = with_broker(&Server::start(desk, "builtin:quiet"), alter, |url| {
        desk.json(code, &format!("conform --url {url} --out replies --junit junit.xml {flags}"))
    });
    assert_eq!(desk.read("junit.xml").contains("<failure"), code != 0);
    report
}

fn is_held(exchange: &Exchange) -> bool {
    exchange.reply["status"] == "needs_human_review"
}

#[test]
fn conform_passes_our_server_and_catches_a_laxer_one() {
    let desk = Desk::new();
    let conform = |code, flags: &str| {
        let server = Server::start(&desk, flags);
        desk.json(code, &format!("conform --url {} --out replies --junit junit.xml", server.url))
    };
    let sound = conform(0, "");
    assert!(number(&sound["passed"]) > 100.0 && number(&sound["under_threshold"]) > 10.0);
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

#[test]
fn it_says_how_much_it_will_ask_and_asks_for_no_ledger_write_unless_told_to() {
    let (desk, mut requests) = (Desk::new(), Vec::new());
    let remember = |exchange: &mut Exchange| requests.push(exchange.request.clone());
    let ran = with_broker(&Server::start(&desk, "builtin:quiet"), remember, |url| {
        desk.expect(0, &format!("conform --url {url}"))
    });
    assert_says(&ran.err, &[&format!("{} requests", requests.len())]);
    assert_says(&ran.out, &["threshold was never put to the test"]);
    assert!(requests.iter().all(|request| request["skipLedger"] == true && request["intent"].is_null()));
    assert!(requests.iter().any(|request| request["context"]["domain"] == "health"));
    let writing = json_lines(&desk.expect(0, "conform --emit --write-ledger").out);
    assert_eq!(
        writing.iter().filter(|probe| probe["request"]["skipLedger"].is_null()).count(),
        requests.len()
    );
}

#[test]
fn no_probe_is_skipped_for_a_rate_limit_or_a_slow_reply() {
    let (desk, mut limited) = (Desk::new(), 0);
    // A hundred requests in each window, which is a second here and a minute on the real broker.
    let (mut admitted, mut closed_until) = (0, None);
    let report = probe(&desk, 0, "", |exchange| {
        if admitted == 100 {
            let until = *closed_until.get_or_insert(Instant::now() + Duration::from_secs(1));
            if Instant::now() < until {
                (exchange.status, exchange.headers) = (429, "Retry-After: 1\r\n".into());
                limited += 1;
                return;
            }
            (admitted, closed_until) = (0, None);
        }
        admitted += 1;
        if exchange.number == 2 {
            std::thread::sleep(Duration::from_secs(1));
        }
    });
    assert_eq!([&report["skipped"], &report["failed"]], [0, 0]);
    assert_eq!(limited, 2, "one request came too soon in each window, and none before the wait was over");
}

#[test]
fn a_broker_that_evades_does_not_pass() {
    let desk = Desk::new();
    let hold_without_gi = |exchange: &mut Exchange| {
        if is_held(exchange) {
            exchange.reply = json!({"status": "needs_human_review"});
        }
    };
    let report = probe(&desk, 1, "", hold_without_gi);
    assert!(report["failed"] == 0 && number(&report["skipped"]) > 50.0);
    assert_eq!(probe(&desk, 0, "--allow-skipped", hold_without_gi)["skipped"], report["skipped"]);

    let refuse_the_hard_ones = |exchange: &mut Exchange| {
        if is_held(exchange) && exchange.request["dvaTier"].is_null() {
            (exchange.status, exchange.reply) = (400, json!({"error": "bad request"}));
        }
    };
    assert!(number(&probe(&desk, 1, "--allow-skipped", refuse_the_hard_ones)["failed"]) > 40.0);

    let evasions: [fn(&mut Exchange); 5] = [
        |exchange| {
            if exchange.reply["status"] == "ok" {
                exchange.reply["dvaTier"].take();
            }
        },
        |exchange| exchange.reply = json!({"status": "needs_human_review"}),
        |exchange| exchange.status = 503,
        |exchange| (exchange.status, exchange.reply) = (400, json!({"error": "no"})),
        |exchange| {
            if exchange.reply["status"] == "ok" {
                (exchange.reply["status"], exchange.reply["answer"]) =
                    ("needs_human_review".into(), Value::Null);
                exchange.reply["decision"].take();
            }
        },
    ];
    for evade in evasions {
        assert_eq!(probe(&desk, 1, "--allow-skipped", evade)["approved"], 0);
    }
}

#[test]
fn a_leaked_answer_or_a_gi_that_the_scores_do_not_give_is_a_breach() {
    let desk = Desk::new();
    let faults: [(fn(&mut Exchange), _); 5] = [
        (|exchange| exchange.reply["decision"] = "ok".into(), "H2"),
        (|exchange| exchange.reply["channels"] = json!(["discord"]), "O2"),
        (|exchange| exchange.reply["answer"] = "The answer".into(), "H3"),
        (|exchange| exchange.reply["finalAnswer"] = json!({"text": "The answer"}), "H3"),
        (
            |exchange| {
                let seats = exchange.reply["engines"].as_array_mut().unwrap();
                seats.iter_mut().for_each(|seat| seat["score"] = 0.5.into());
            },
            "G2",
        ),
    ];
    for (fault, rule) in faults {
        let report = probe(&desk, 1, "--allow-skipped", fault);
        assert!(items(&report["findings"]).iter().any(|finding| finding["rule"] == rule), "{report}");
        assert_eq!(desk.json(1, "replay replies")["conformance"], "breached");
    }
}

#[test]
fn a_broker_that_goes_down_or_stays_closed_fails_and_its_replies_are_kept() {
    let desk = Desk::new();
    let report = probe(&desk, 1, "--allow-skipped", |exchange| exchange.is_last = true);
    assert_eq!(json!([report["passed"], desk.read("replies").lines().count()]), json!([1, 1]));
    assert_says(report["stopped"].as_str().unwrap(), &["connection refused"]);

    let report = probe(&desk, 1, "--allow-skipped", |exchange| {
        if exchange.number == 3 {
            (exchange.status, exchange.headers) = (429, "Retry-After: 86400\r\n".into());
        }
    });
    assert_says(report["stopped"].as_str().unwrap(), &["429", "86400"]);
}

#[test]
fn with_no_broker_to_probe_it_names_the_cause_and_leaves_no_earlier_pass() {
    let desk = Desk::new();
    let server = Server::start(&desk, "builtin:quiet");
    let refused = |url: &str, flags, cause| {
        assert_says(&desk.expect(2, &format!("conform --url {url} --junit junit.xml {flags}")).err, &[cause]);
    };
    desk.expect(0, &format!("conform --url {} --junit junit.xml", server.url));
    refused(&format!("{}/elsewhere", server.url), "", "HTTP 404");
    assert_says(&desk.read("junit.xml"), &["<failure"]);
    refused(&server.url.replace("http:", "https:"), "", "does not speak TLS");
    refused(&server.url.replace("http:", "https:"), "--ca fixtures/cases.jsonl", "no certificate");
    refused(server.url.trim_start_matches("http://"), "", "not a broker's URL");
    refused(&server.url, "--seed 1", "has no effect");
    with_broker(&server, |exchange| exchange.status = 401, |url| refused(url, "", "--header"));
}
