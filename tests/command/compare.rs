//! `compare`. The mutation test of its search is in `src/compare/tests.rs`.

use crate::support::*;
use serde_json::Value;

const QUICK: &str = "--decisions 20000";

fn desk(a: &str, b: &str) -> Desk {
    let desk = Desk::new();
    desk.write("a.toml", format!("format = 1\n{a}"));
    desk.write("b.toml", format!("format = 1\n{b}"));
    desk
}

fn compare(desk: &Desk, code: i32, options: &str) -> Value {
    desk.json(code, &format!("compare a.toml b.toml {QUICK} {options}"))
}

/// What `decide` makes of the case under A and under B.
fn decisions(desk: &Desk, case: &Value) -> [Value; 2] {
    desk.write("case.json", case.to_string());
    let decide = |policy| json_lines(&desk.expect(0, &format!("decide case.json --policy {policy}")).out);
    ["a.toml", "b.toml"].map(|policy| decide(policy)[0]["decision"].take())
}

#[test]
fn a_laxer_change_that_the_workload_never_meets_fails_both_gates() {
    for (a, b, key) in [
        ("gate.domains.payroll = 0.96", "gate.domains.payroll = 0.5", "gate.domains.payroll"),
        ("review.high_risk_domains = ['visas']", "review.high_risk_domains = []", "review.high_risk_domains"),
        ("", "classifier.risks.CRITICAL = []", "classifier.risks.CRITICAL"),
        // The workload meets the domain that was added, and that says nothing of the one that was dropped.
        (
            "review.high_risk_domains = ['visas']",
            "review.high_risk_domains = ['science']",
            "review.high_risk_domains",
        ),
    ] {
        let desk = desk(a, b);
        let found = compare(&desk, 1, "--fail-if-worse");
        let [change] = items(&found["changes"]) else { panic!("{found}") };
        assert!(change["key"] == key && change["exercised"] == false, "{change}");
        assert_eq!(decisions(&desk, &change["laxer"]), ["needs_human_review", "ok"]);
        compare(&desk, 1, "--fail-if-laxer");
        compare(&desk, 0, "");
    }
}

#[test]
fn a_stricter_change_passes_and_a_tiny_exercised_one_fails_only_as_laxer() {
    let stricter = desk("", "gate.domains.payroll = 0.96");
    let change = compare(&stricter, 0, "--fail-if-laxer --fail-if-worse")["changes"][0].take();
    assert!(change["from"].is_null() && change["to"] == 0.96 && change["laxer"].is_null());
    assert_eq!(decisions(&stricter, &change["stricter"]), ["ok", "needs_human_review"]);

    let tiny = desk("", "tiers.ONE.threshold = 0.929999999");
    assert_eq!(compare(&tiny, 0, "--fail-if-worse")["changes"][0]["exercised"], true);
    compare(&tiny, 1, "--fail-if-laxer");
}

#[test]
fn changes_that_matter_only_together_are_found() {
    let [threshold, floor] = ["tiers.LITE.threshold = 0.8\n", "safe_stop.gi_floor = 0.8\n"];
    compare(&desk("", threshold), 0, "--fail-if-laxer");
    let desk = desk("", &format!("{threshold}{floor}"));
    let found = compare(&desk, 1, "--fail-if-laxer");
    for (change, other) in items(&found["changes"]).iter().zip(["safe_stop.gi_floor", "tiers.LITE.threshold"])
    {
        assert_eq!(decisions(&desk, &change["laxer"]), ["needs_human_review", "ok"]);
        assert_eq!(change["examples"]["laxer"]["together_with"][0], other);
    }
}

#[test]
fn no_effect_is_never_called_a_proof_and_other_effects_are_told() {
    let desk = desk("", "classifier.confidence_by_matches = [0.4, 0.8, 0.95]\noutput.ledger = false");
    let report = desk.expect(0, &format!("compare a.toml b.toml {QUICK} --fail-if-laxer")).out;
    assert_says(
        &report,
        &["no effect on any case that was tried", "no proof", "whether the ledger records it"],
    );
}

#[test]
fn an_answer_that_reaches_further_is_not_called_harmless() {
    for change in
        ["output.channels.research = ['discord']", "output.substack_from = 0.5", "output.ledger = false"]
    {
        let line = format!("compare a.toml b.toml {QUICK} --fail-if-worse");
        assert!(desk("", change).expect(1, &line).out.starts_with("LESS GUARDED"), "{change}");
        assert!(desk(change, "").expect(0, &line).out.starts_with("Same approvals"), "{change}");
    }
}

#[test]
fn neither_the_worlds_policy_nor_an_override_can_hide_a_change() {
    let desk = desk("", "gate.publish = 0.5");
    desk.write("world.toml", "policy = 'b.toml'");
    compare(&desk, 1, "--scenario world.toml --fail-if-laxer");
    assert_says(&desk.expect(2, "compare a.toml b.toml --set gate.publish=0.9").err, &["`gate.publish`"]);
}

#[test]
fn a_side_can_come_from_a_pipe() {
    let desk = desk("", "gate.publish = 0.5");
    let mut command = desk.command(&format!("compare - b.toml {QUICK} --fail-if-laxer"));
    let ran = command.stdin(std::fs::File::open(desk.path("a.toml")).unwrap()).output().unwrap();
    assert_eq!(ran.status.code(), Some(1));
}

#[test]
fn the_comment_fits_one_screen_and_keeps_a_policys_words_inert() {
    let domains: String = (0..40).map(|number| format!("gate.domains.d{number} = 0.99\n")).collect();
    let desk = desk(&format!("gate.domains.'<b>@all|x' = 0.99\n{domains}"), "");
    compare(&desk, 0, "--markdown comment.md");
    let comment = desk.read("comment.md");
    assert!(comment.lines().count() <= 30, "{comment}");
    assert_says(&comment, &["LAXER", "33 more", "&lt;b&gt;", "\\|x"]);
    assert!(!comment.contains("@all"));
}

#[cfg(unix)]
#[test]
fn the_action_keeps_its_results_and_compares_with_the_base_even_when_the_suite_fails() {
    let desk = Desk::new();
    let built = std::path::Path::new(env!("CARGO_BIN_EXE_dvasim")).parent().unwrap();
    let script = r#"
        export PATH="$1:$PATH" SUITE=governance RESULTS=results GITHUB_STEP_SUMMARY=summary.md
        dvasim init governance && mv governance/policy.toml base.toml
        echo 'extends = "../base.toml"' > governance/policy.toml
        dvasim test governance --update
        git init -q && git add . && git -c user.name=ci -c user.email=ci@example.com commit -qm accepted
        sed -i.old 's/^harm_review = 0.5/harm_review = 0.9/' base.toml
        BASE=HEAD COMPARE_OPTIONS='--decisions 2000' bash "$2/action/check.sh"
    "#;
    let mut shell = std::process::Command::new("bash");
    let ran = shell
        .args(["-c", script, "-"])
        .args([built, repository()])
        .current_dir(desk.path(""))
        .output()
        .unwrap();
    assert_eq!(ran.status.code(), Some(1), "{}", String::from_utf8_lossy(&ran.stderr));
    assert_says(&desk.read("summary.md"), &["### LAXER", "| gate.harm_review |", "### The suite failed"]);
    assert_says(&desk.read("results/junit.xml"), &["<failure"]);
    assert_says(&desk.read("base.toml"), &["harm_review = 0.9"]);
}

#[test]
fn a_policys_own_engines_and_kinds_are_searched_under_their_names() {
    let own = "extends = 'fixtures/own-policy.toml'\n";
    let lax = desk(
        own,
        &format!(
            "{own}tiers.HIVE.engines = ['gpt-5', 'mistral', 'qwen', 'granite']\nclassifier.kinds.LOANS = []"
        ),
    );
    let found = compare(&lax, 1, "--fail-if-laxer");
    assert_eq!(items(&found["changes"]).len(), 2);
    for change in items(&found["changes"]) {
        let [before, now] = decisions(&lax, &change["laxer"]);
        assert!(before != "ok" && now == "ok", "{change}");
    }

    let renamed = desk("engines = ['a', 'b', 'c', 'd']", "engines = ['a', 'b', 'c', 'e']");
    let found = compare(&renamed, 0, "--fail-if-laxer");
    assert!(items(&found["changes"]).iter().all(|change| change["stricter"].is_null()));
}

#[test]
fn a_new_kind_is_laxer_and_leaves_the_workloads_tasks_as_they_were() {
    let desk = desk("", "routing.kinds.LOANS = { default = 'LITE', allowed = [] }\ngate.domains.payroll = 0");
    let found = compare(&desk, 1, "--fail-if-laxer --set workload.policy_share=0.5");
    assert_eq!(found["changes"][0]["laxer"]["request"]["kind"], "LOANS");
    assert_eq!(found["flipped"], 0);
}

#[test]
fn the_starters_workload_exercises_a_policys_own_domains() {
    let desk = desk("gate.domains.payroll = 0.99", "gate.domains.payroll = 0.5");
    desk.expect(0, "init suite");
    let found = compare(&desk, 1, "--scenario suite/scenario.toml --fail-if-worse");
    assert!(found["changes"][0]["exercised"] == true && found["worse"][0] == "wrong_approvals", "{found}");
}
