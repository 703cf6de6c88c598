//! `run`, `decide` and `merge`.

use crate::support::*;
use serde_json::json;

#[test]
fn the_result_is_the_same_on_any_number_of_threads_and_differs_by_seed() {
    let desk = Desk::new();
    let run = |flags: &str| desk.json(0, &format!("run --decisions 150010 {flags}"));
    let one = run("--threads 1");
    assert_eq!(one["decisions"], 150_010);
    assert_eq!([&run("--threads 2"), &run("--threads 7")], [&one; 2]);
    assert_ne!(run("--seed 2")["digest"], one["digest"]);
}

#[test]
fn a_ledger_and_a_table_have_the_same_bytes_on_any_number_of_threads() {
    let desk = Desk::new();
    let files = [1, 7].map(|threads| {
        desk.expect(
            0,
            &format!("run --decisions 21000 --ledger l{threads} --parquet p{threads} --threads {threads}"),
        );
        ["l", "p"].map(|name| std::fs::read(desk.path(format!("{name}{threads}"))).unwrap())
    });
    assert!(files[0] == files[1]);
}

#[test]
fn shards_join_to_the_whole_and_nothing_else_joins() {
    let desk = Desk::new();
    for shard in 1..=3 {
        desk.expect(0, &format!("run --decisions 9990 --shard {shard}/3 --out {shard}.json"));
    }
    assert_eq!(desk.json(0, "merge 3.json 1.json 2.json"), desk.json(0, "run --decisions 9990"));
    assert_says(&desk.expect(2, "merge 1.json 2.json").err, &["missing"]);
    desk.expect(2, "merge 1.json 2.json 2.json 3.json");
    for other in ["--seed 2", "--policy builtin:hardened", "--set mocks.correlation=0.5"] {
        desk.expect(0, &format!("run --decisions 9990 --shard 3/3 --out other.json {other}"));
        assert_says(&desk.expect(2, "merge 1.json 2.json other.json").err, &["other.json"]);
    }
    desk.write("other.json", desk.read("3.json").replace(dvasim::VERSION, "0.0.0"));
    assert_says(&desk.expect(2, "merge 1.json 2.json other.json").err, &["0.0.0"]);
}

#[test]
fn decide_gives_each_case_its_decision_and_the_rules_behind_it() {
    let decisions = json_lines(&Desk::new().expect(0, "decide fixtures/cases.jsonl --explain").out);
    let outcomes: Vec<_> =
        decisions.iter().map(|each| json!([each["decision"], each["gi"], each["released"]])).collect();
    let expected = json!([
        ["ok", 0.95, true],
        ["needs_human_review", 0.872, true],
        ["ok", 0.94, true],
        ["ok", 0.91, true],
        ["safe_stop", 0.99, false]
    ]);
    assert_eq!(json!(outcomes), expected);
    assert_says(&decisions[1]["explain"].to_string(), &["E5", "antigravity 0.7", "G3", "0.872", "0.95"]);
}

#[test]
fn later_sources_of_policy_win_and_are_named() {
    let desk = Desk::new();
    desk.write("s.toml", "decisions = 10\npolicy.tiers.ONE.threshold = 0.91");
    desk.write("p.toml", "tiers.ONE.threshold = 0.92");
    let mut line = "run s.toml".to_owned();
    for (more, value, source) in [
        ("", "0.91", "s.toml"),
        ("--policy p.toml", "0.92", "p.toml"),
        ("DVA_ONE_GI_THRESHOLD=0.94", "0.94", "DVA_ONE_GI_THRESHOLD"),
        ("--set tiers.ONE.threshold=0.96", "0.96", "--set"),
    ] {
        line = format!("{line} {more}");
        assert_says(&desk.json(0, &line)["overrides"].to_string(), &[value, source]);
    }
}

#[test]
fn a_trace_has_eleven_steps_that_agree_with_the_decision() {
    let desk = Desk::new();
    desk.write("s.toml", "extends = 'builtin:quiet'\n[[steps]]\ncase.request = { kind = 'CIVIC_POLICY', intent = 'code' }\ncase.domains.incentive_drift = 3");
    let trace = desk.json(0, "run s.toml --trace");
    let steps = items(&trace["steps"]);
    assert_eq!(steps.len(), 11);
    assert_eq!(steps[3]["records"]["HermesTrace"]["incentive_drift_score"], 3);
    assert_eq!(steps[7]["records"]["IntegrityScore"]["overall_gi"], 0.97);
    assert_eq!(steps[8]["records"]["Decision"]["gi"], 0.97);
    assert_says(
        &trace.to_string(),
        &["EchoPulse", "ZeusReport", "AtlasMap", "JadeAudit", "EveReflection", "JADE → EVE", "github"],
    );
}

#[test]
fn decide_streams_more_than_a_document_may_hold() {
    let desk = Desk::new();
    let case = json!({"id": "x".repeat(9 << 20), "request": {"prompt": "hello"}});
    desk.write("cases", format!("\n{case}\n{case}\n"));
    assert_eq!(desk.expect(0, "decide cases").out.lines().count(), 2);
}
