//! A policy with seven engines and a kind of its own, through every command.

use crate::server::Server;
use crate::support::{Desk, assert_says, items, json_lines, number};
use serde_json::json;

const ENGINES: [&str; 7] = ["gpt-4.1", "llama", "mistral", "claude", "gemini", "qwen/72b", "phi"];
const POLICY: &str = r#"
engines = ["gpt-4.1", "llama", "mistral", "claude", "gemini", "qwen/72b", "phi"]
tiers.LITE.engines = ["phi"]
tiers.ONE.engines = ["gpt-4.1", "llama"]
consensus.weights = { "gpt-4.1" = 0.3, llama = 0.2, mistral = 0.1, claude = 0.1, gemini = 0.1, "qwen/72b" = 0.1, phi = 0.1 }
routing.kinds.LEGAL = { default = "FULL", allowed = ["HIVE"] }
classifier.kinds.LEGAL = ["contract*"]
"#;
const SCENARIO: &str = r#"
policy = "team.toml"
decisions = 400
workload = { kinds = { LEGAL = 1, GENERAL = 1, MEMORY_RECALL = 1 }, steps_per_run = 4 }
mocks.engines.llama.skill.LEGAL = 0.3
faults = [{ kind = "crash", on = ["gpt-4.1", "phi"], steps = 1 }]

[[steps]]
case = { request = { prompt = "Check this contract", intent = "research", domain = "law" }, agents_down = [], mii.memory = 1 }
expect = { kind = "legal", engines_down.has = ["gpt-4.1", "phi"], primary.not = "gpt-4.1", flags.has = "degraded" }
"#;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.write("suite/team.toml", POLICY);
    desk.write("suite/legal.toml", SCENARIO);
    desk
}

#[test]
fn its_names_work_in_cases_scenarios_ledgers_and_exports() {
    let desk = desk();
    let scores: serde_json::Map<_, _> = ENGINES.iter().map(|name| (name.to_string(), json!(0.96))).collect();
    desk.write("cases.jsonl", json!({"request": {"prompt": "a contract"}, "engines": scores}).to_string());
    let decision =
        &json_lines(&desk.expect(0, "decide cases.jsonl --policy suite/team.toml --explain").out)[0];
    assert_eq!(
        (&decision["tier"], &decision["primary"], &decision["decision"]),
        (&json!("FULL"), &json!("gpt-4.1"), &json!("ok"))
    );
    assert_says(&decision["explain"].to_string(), &["kind LEGAL", "`contract*`"]);
    assert_says(&desk.expect(2, "decide cases.jsonl").err, &["line 1", "unknown engine `gpt-4.1`"]);
    let set = "--set consensus.weights.gpt-4.1=0.2 --set consensus.weights.phi=0.2";
    desk.expect(0, &format!("decide cases.jsonl --policy suite/team.toml {set}"));

    desk.expect(0, "test suite --update");
    desk.expect(0, "test suite");
    assert_says(&desk.read("suite/legal.snap"), &["LEGAL, MEDIUM risk", "gpt-4.1, phi failed"]);
    assert_says(&desk.expect(0, "run suite/legal.toml --trace").out, &["qwen/72b", "LEGAL"]);
    assert_says(&desk.expect(0, "ask 'a contract' --policy suite/team.toml").out, &["LEGAL"]);

    let whole = desk.json(0, "run suite/legal.toml --ledger ledger.jsonl --parquet rows.parquet");
    desk.expect(0, "run suite/legal.toml --shard 1/2 --out 1.json");
    desk.expect(0, "run suite/legal.toml --shard 2/2 --out 2.json --threads 1");
    assert_eq!(desk.json(0, "merge 1.json 2.json")["digest"], whole["digest"]);
    let audit = desk.json(0, "replay ledger.jsonl");
    assert_eq!((&audit["integrity"], &audit["conformance"]), (&json!("intact"), &json!("conforms")));
    for format in ["csv", "event", "attestation", "civic"] {
        desk.expect(0, &format!("export ledger.jsonl --format {format} --out {format}.out"));
        desk.expect(0, &format!("replay {format}.out --policy suite/team.toml"));
    }
    assert_says(&desk.read("csv.out"), &[&ENGINES.join(","), "LEGAL"]);
}

#[test]
fn its_names_work_in_tables_and_in_every_study() {
    let desk = desk();
    desk.expect(0, "run --policy suite/team.toml --set workload.kinds={LEGAL=1} --set workload.signal_rate=0 --decisions 3000 --parquet rows.parquet");
    let columns = ENGINES.map(|name| format!("--engine {name}={name}")).join(" ");
    let table = format!("rows.parquet {columns} --policy suite/team.toml");
    let ran = desk.run(&format!("calibrate {table} --alpha 0.1 --json"));
    let results = serde_json::from_str::<serde_json::Value>(&ran.out).expect(&ran.err)["results"].take();
    assert!(
        items(&results).iter().any(|result| result["scope"] == "FULL" && result["verdict"] == "certified")
    );
    assert_says(&desk.read("calibration/report.html"), &["qwen/72b"]);
    desk.expect(0, "run --policy calibration/policy.toml --decisions 100");

    assert!(desk.run(&format!("fit {table} --out fitted.toml")).code < 2);
    assert!(number(&desk.json(0, "run fitted.toml --decisions 2000")["tiers"]["FULL"]["approved"]) > 0.0);
    let scenario = "suite/legal.toml";
    desk.expect(0, &format!("sweep {scenario} --vary mocks.engines.llama.failure_rate=0,0.5"));
    assert!(desk.run(&format!("learn {scenario} --set learn.cycles=2 --set learn.runs=200")).code < 2);
    assert!(desk.run(&format!("calibrate {scenario} --out simulated")).code < 2);

    desk.write("laxer.toml", "extends = 'suite/team.toml'\nrouting.kinds.LEGAL.default = 'LITE'");
    assert_says(
        &desk.expect(1, "compare suite/team.toml laxer.toml --decisions 1000 --fail-if-laxer").out,
        &["LEGAL"],
    );
    assert_says(
        &desk.json(1, "explore --policy suite/team.toml --swarm 5")["findings"].to_string(),
        &["gpt-4.1"],
    );
}

#[test]
fn the_server_serves_it_and_conforms_to_it() {
    let desk = desk();
    let server = Server::start(&desk, "--policy suite/team.toml");
    desk.expect(0, &format!("conform --url {} --policy suite/team.toml", server.url));
}

#[test]
fn dropping_an_engine_moves_no_other_engines_draws() {
    let desk = Desk::new();
    let quorums = "consensus = { full_answers_min = 2, hive_answers_min = 2, hive_agree_min = 2 }";
    let scores_of = |engines: &str| {
        let name = format!("{}", engines.len());
        desk.write(format!("{name}.toml"), format!("engines = {engines}\n{quorums}"));
        let world = "--set workload.kinds={CRITICAL_DECISION=1} --set workload.signal_rate=0 --decisions 200";
        desk.expect(0, &format!("run --policy {name}.toml {world} --ledger {name}.jsonl"));
        let cases = json_lines(&desk.read(&format!("{name}.jsonl")));
        let all_asked = cases.iter().filter(|record| record["result"]["tier"] == "HIVE");
        all_asked
            .map(|record| ["llama", "claude"].map(|name| record["case"]["engines"][name].clone()))
            .collect::<Vec<_>>()
    };
    let before = scores_of(r#"["mistral", "llama", "openai", "claude"]"#);
    assert!(before.len() > 150 && before[0][0] != before[0][1]);
    assert_eq!(before, scores_of(r#"["claude", "llama"]"#));
}

#[test]
fn a_policy_that_can_never_be_satisfied_is_refused_with_the_key_to_change() {
    let desk = Desk::new();
    for (policy, cause) in [
        ("engines = ['a', 'b', 'c']", "lower consensus.hive_answers_min to 3"),
        ("tiers.FULL.engines = ['claude', 'echo']", "lower consensus.full_answers_min to 2"),
        ("consensus.hive_agree_min = 6", "HIVE can never decide"),
        ("consensus.hive_classes_min = 6", "5 cognitive classes"),
        ("tiers.LITE.agents_min = 3", "lower tiers.LITE.agents_min to 2"),
        ("engines = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'i']", "from 1 to 8 engines"),
        ("engines = ['a', 'b', 'c', 'A']", "given twice"),
        ("engines = ['a', 'b', 'c', 'd']\ntiers.ONE.engines = ['claude']", "line 2"),
        (
            "engines = ['a', 'b', 'c', 'd']\nconsensus.weights = { a = 0.5, b = 0.5 }",
            "`c`, which has no weight",
        ),
    ] {
        desk.write("policy.toml", policy);
        assert_says(&desk.expect(2, "ask hello --policy policy.toml").err, &[cause]);
    }
}

#[test]
fn a_list_can_be_added_to_and_a_workload_can_draw_on_the_policy() {
    let desk = Desk::new();
    desk.write("more.toml", "classifier.risks.HIGH = ['...', 'wire']\ngate.domains.lending = 0.99\nrouting.kinds.LEGAL.default = 'ONE'");
    for prompt in ["wire it", "a bank"] {
        assert_says(&desk.expect(0, &format!("ask '{prompt}' --policy more.toml")).out, &["risk HIGH"]);
    }
    let mentions = |share: f64| {
        desk.expect(0, &format!("run --policy more.toml --decisions 500 --set workload.policy_share={share} --ledger {share}.jsonl"));
        let ledger = desk.read(&format!("{share}.jsonl"));
        [r#""domain":"lending""#, r#""kind":"LEGAL""#].map(|field| ledger.matches(field).count() > 5)
    };
    assert_eq!((mentions(0.0), mentions(0.5)), ([false; 2], [true; 2]));
}
