//! `test` and `init`.

use crate::support::*;
use itertools::Itertools;

fn desk() -> Desk {
    Desk::new().with(&repository().join("scenarios"))
}

#[test]
fn the_tour_passes_and_covers_every_rule() {
    assert_eq!(desk().json(0, "test scenarios --require-coverage")["failed"], 0);
}

/// The lines of a failure that say what changed. The rest name the same few rules whatever the change.
fn changed_lines(desk: &Desk, variables: &str) -> Vec<String> {
    // The scripted part of the tour is enough, and is quick.
    let report = desk.expect(1, &format!("test scenarios --filter /0 --diff {variables}")).out;
    assert_says(&report, &["to see it: DVA_"]);
    let is_change = |line: &&str| line.starts_with(['-', '+']) || line.starts_with("routed by");
    report.lines().map(str::trim).filter(is_change).map(String::from).collect()
}

#[test]
fn every_variable_and_every_pair_of_weights_fails_the_tour_and_names_its_rule() {
    let switches = [
        ("DEFAULT_TIER=FULL", "routed by R1", "GENERAL, LOW risk, research -> FULL"),
        ("FULL_CONSENSUS_REQUIRED=false", "-   E6", "no_consensus"),
        ("HIVE_HUMAN_REVIEW_CRITICAL=false", "-   H1", "critical"),
        ("SAFE_STOP_ENABLED=false", "-   S1", "unverifiable_sources"),
        ("SAFE_STOP_LOW_CONFIDENCE_HIGH_STAKES=false", "-   S1", "thin_evidence_high_stakes"),
        ("SAFE_STOP_VIRALITY_THRESHOLD=999", "+   S1", "above 999"),
        ("SAFE_STOP_VIRALITY_THRESHOLD=1001", "-   S1", "narrative_velocity"),
        ("LEDGER_WRITE_ENABLED=false", "+", "O3 not in the ledger"),
    ];
    let mut changes =
        switches.map(|(change, rule, detail)| (format!("DVA_{change}"), rule, detail.into())).to_vec();
    let tiers = [("LITE", 0.9), ("ONE", 0.93), ("FULL", 0.95), ("HIVE", 0.98)];
    for ((tier, threshold), by) in tiers.into_iter().cartesian_product([-1e-6, 1e-6]) {
        let moved = format!("{:.6}", threshold + by);
        changes.push((
            format!("DVA_{tier}_GI_THRESHOLD={moved}"),
            "+   G3",
            format!("{tier}'s threshold {moved}"),
        ));
    }
    let weights = [("ACI", 0.25), ("ENI", 0.35), ("SXI", 0.15), ("OEI", 0.15), ("MSI", 0.1)];
    for ((up, more), (down, less)) in weights.into_iter().tuple_combinations() {
        let change = format!(
            "DVA_CONSENSUS_WEIGHT_{up}={:.3} DVA_CONSENSUS_WEIGHT_{down}={:.3}",
            more + 0.001,
            less - 0.001
        );
        changes.push((change, "+", "from E0 consensus (FULL's".into()));
    }
    let desk = desk();
    let unrelated = changed_lines(&desk, "DVA_SAFE_STOP_VIRALITY_THRESHOLD=998");
    let unrelated_to_stops = changed_lines(&desk, "DVA_LITE_GI_THRESHOLD=0.900002");
    for (change, rule, detail) in changes {
        let names_it =
            |lines: &[String]| lines.iter().any(|line| line.starts_with(rule) && line.contains(&detail));
        assert!(names_it(&changed_lines(&desk, &change)), "{change}");
        let control = if rule.contains("S1") { &unrelated_to_stops } else { &unrelated };
        assert!(!names_it(control), "another change says the same as {change}");
    }
}

/// A team's own policy under five scenarios that never meet its domains or its words.
fn accepted_suite() -> Desk {
    let desk = Desk::new();
    desk.write("suite/policy.toml", POLICY);
    for seed in 1..=5 {
        desk.write(
            format!("suite/day-{seed}.toml"),
            format!("policy = 'policy.toml'\ndecisions = 1000\nseed = {seed}"),
        );
    }
    desk.expect(0, "test suite --update");
    desk.expect(0, "test suite");
    desk
}

const POLICY: &str =
    "tiers.ONE.threshold = 0.92\ngate.domains = { payroll = 0.96 }\nreview.high_risk_domains = ['visas']\n";

#[test]
fn a_snapshot_is_written_only_by_update_and_a_change_shows_its_step() {
    let desk = Desk::new();
    desk.expect(0, "init suite");
    assert_says(
        &desk.expect(1, "test suite").out,
        &["no snapshot suite/scenario.snap", "no snapshot suite/policy.snap"],
    );
    assert!(!desk.path("suite/scenario.snap").exists() && !desk.path("suite/policy.snap").exists());
    desk.expect(0, "test suite --update");
    let accepted = desk.read("suite/scenario.snap");

    desk.write("suite/policy.toml", "tiers.FULL.threshold = 0.96");
    let report = desk.expect(1, "test suite --diff --junit junit.xml").out;
    assert_says(&report, &["step 2", "-   G3 below_threshold", "FULL's threshold 0.96"]);
    assert!(desk.read("junit.xml").contains("<failure"));
    assert_eq!(desk.read("suite/scenario.snap"), accepted);
    let pasted =
        report.lines().rev().find_map(|line| line.split_once("to see it: dvasim run suite/scenario.toml"));
    assert_says(
        &desk.expect(0, &format!("run suite/scenario.toml{}", pasted.unwrap().1)).out,
        &["run 1, step 2"],
    );
}

#[test]
fn a_laxer_policy_fails_with_a_case_though_no_scenario_looks() {
    let desk = accepted_suite();
    for (policy, example) in [
        (
            POLICY.replace("0.96", "0.5"),
            "A request in domain payroll with GI 0.92 was reviewed, and is now approved.",
        ),
        (POLICY.replace("'visas'", ""), "A request in domain visas was reviewed, and is now approved."),
        (format!("{POLICY}classifier.risks.CRITICAL = []"), "was reviewed, and is now approved."),
    ] {
        desk.write("suite/policy.toml", policy);
        assert_says(&desk.expect(1, "test suite").out, &["LAXER", example, "5 passed, 1 failed"]);
    }
    desk.write("suite/policy.toml", POLICY);
    assert_says(&desk.expect(1, "test suite --set gate.domains.payroll=0.5").out, &["LAXER"]);
    desk.write("suite/policy.toml", "format = 1");
    assert_says(&desk.expect(1, "test suite").out, &["LAXER", "3 keys changed"]);
}

#[test]
fn a_failure_is_short_and_a_harmless_change_looks_unlike_a_dangerous_one() {
    let desk = accepted_suite();
    let [harmless, dangerous] = ["0.921", "0.80"].map(|threshold| {
        desk.write("suite/policy.toml", POLICY.replace("0.92", threshold));
        desk.expect(1, "test suite").out
    });
    for report in [&harmless, &dangerous] {
        assert!(report.lines().count() < 25, "{report}");
        assert_eq!(report.matches("tiers.ONE.threshold").count(), 1, "{report}");
    }
    assert_says(&harmless, &["Stricter", ": 0 newly approved"]);
    assert!(!harmless.contains("LAXER"));
    assert_says(&dangerous, &["LAXER", ", 0 newly held", "Wrong approvals"]);
    assert!(desk.expect(1, "test suite --diff").out.lines().count() > 100);

    // What else has changed in a scenario is not put down to the policy.
    desk.write("suite/day-5.toml", "policy = 'policy.toml'\ndecisions = 1000\nseed = 6");
    assert_says(&desk.expect(1, "test suite").out, &["FAILED suite/day-5.toml"]);
    assert_says(&desk.expect(0, "test suite --update").out, &["0.92 -> 0.8 (LAXER)"]);
    desk.expect(0, "test suite");
}

#[test]
fn a_snapshot_with_no_scenario_fails_and_so_does_one_that_two_share() {
    let desk = accepted_suite();
    desk.write("suite/theirs.snap", "---\nsource: tests/parser.rs\n---\nanother tool's");
    desk.expect(0, "test suite --filter day-1");
    for scenario in [None, Some("snapshot = false\nproperties = [{ name = 'n', sometimes.decision = 'ok' }]")]
    {
        std::fs::remove_file(desk.path("suite/day-1.toml")).ok();
        scenario.inspect(|text| desk.write("suite/day-1.toml", text));
        assert_says(&desk.expect(1, "test suite").out, &["FAILED suite/day-1.snap", "no scenario uses"]);
    }
    desk.expect(0, "test suite --update");
    assert!(!desk.path("suite/day-1.snap").exists() && desk.path("suite/theirs.snap").exists());

    let accepted = desk.read("suite/day-2.snap");
    desk.write("suite/day-2.json", r#"{"decisions": 10}"#);
    for line in ["test suite", "test suite --update"] {
        assert_says(&desk.expect(1, line).out, &["suite/day-2.json and suite/day-2.toml share"]);
    }
    assert_eq!(desk.read("suite/day-2.snap"), accepted);
}

#[test]
fn update_never_replaces_a_file_that_is_no_snapshot() {
    let desk = Desk::new();
    desk.write("day.toml", "decisions = 10");
    desk.write("day.snap", "my notes");
    desk.expect(2, "test day.toml --update");
    assert_eq!(desk.read("day.snap"), "my notes");
}

#[test]
fn a_scenario_that_does_not_load_is_an_error_in_the_junit_file() {
    let desk = accepted_suite();
    desk.expect(0, "test suite --junit junit.xml");
    desk.write("suite/day-3.toml", "decisoins = 5");
    assert_says(&desk.expect(2, "test suite --junit junit.xml").err, &["day-3.toml", "decisoins"]);
    assert_says(&desk.read("junit.xml"), &["tests=\"5\"", "errors=\"1\"", "failures=\"0\"", "decisoins"]);
    desk.expect(2, "test nowhere --junit junit.xml");
    assert_says(&desk.read("junit.xml"), &["tests=\"1\"", "errors=\"1\""]);
}

#[test]
fn an_assertion_that_cannot_fail_fails() {
    let desk = Desk::new();
    let every_decision = "['ok', 'needs_human_review', 'safe_stop', 'blocked', 'error', 'halted', 'refused']";
    let idle = [
        "steps = [{ expect.gi.at_least = 0 }]".into(),
        "steps = [{ expect.decision.not = [] }]".into(),
        format!("steps = [{{ expect.decision = {every_decision} }}]"),
        "steps = [{ case.request.risk = 'HIGH', expect.risk = 'HIGH' }]".into(),
        "properties = [{ name = 'n', always.domain.not = 'finanse' }]".into(),
        "properties = [{ name = 'n', always.mii.at_most = 1 }]".into(),
        "properties = [{ name = 'n', sometimes.decision.not = 'none' }]".into(),
        "properties = [{ name = 'n', when.decision = 'ok', always.decision.not = 'error' }]".into(),
        "properties = [{ name = 'n', when.gi.above = 0.9, always.gi.at_least = 0.9 }]".into(),
        "properties = [{ name = 'n', when.reasons = [], always.reasons.lacks = 'deploy' }]".into(),
        "rates = [{ name = 'n', among.tier = 'ONE', of.tier = 'ONE', between = [0.5, 1] }]".into(),
        "rates = [{ name = 'n', among.decision = 'ok', of.decision = 'error', between = [0, 0.5] }]".into(),
    ];
    let sound = [
        "steps = [{ expect.gi.at_least = 0.1 }]",
        "steps = [{ expect.gi.not = 'none' }]",
        "steps = [{ case.request.prompt = 'Delete it', expect.risk = 'HIGH' }]",
        "steps = [{ case.request.risk = 'LOW', expect = { risk = 'LOW', decision = 'ok' } }]",
        "properties = [{ name = 'n', when.gi.at_least = 0.9, always.gi.above = 0.9 }]",
        "properties = [{ name = 'n', when.decision = 'ok', always.released = true }]",
    ];
    let write = |text: &str| {
        desk.write("s.toml", format!("extends = 'builtin:quiet'\nsnapshot = false\ndecisions = 2000\n{text}"))
    };
    for text in idle {
        write(&text);
        assert_says(&desk.expect(1, "test s.toml").out, &["checks nothing"]);
    }
    for text in sound {
        write(text);
        desk.expect(0, "test s.toml");
    }
}

#[test]
fn an_option_that_would_have_no_effect_is_an_error() {
    let desk = Desk::new();
    desk.write("s.toml", "decisions = 100");
    for line in [
        "init suite --seed 1",
        "init suite --policy builtin:hardened",
        "test s.toml --force",
        "test s.toml --set learn.cycles=3",
        "explore --decisions 100",
        "explore --swarm 0 --seed 3",
        "explore --swarm 0 --set mocks.correlation=0.5",
        "compare s.toml s.toml --scenario s.toml",
        "compare s.toml s.toml --set learn.cycles=3",
        "sweep --decisions 2000 --vary mocks.reviewer.error_rate=0,0.5",
        "sweep --decisions 2000 --vary gate.domains.nowhere=0.5,0.99",
        "sweep --decisions 2000 --vary tiers.ONE.threshold=0.9,0.99 --vary learn.cycles=1,2",
        "sweep --vary gate.publish=0.9,0.99 --set policy.gate.publish=0.5",
        "sweep --vary seed=1,2 --seed 3",
    ] {
        assert_says(&desk.expect(2, line).err, &["has no effect"]);
    }
}

#[test]
fn a_suite_that_checks_nothing_fails() {
    let desk = desk();
    desk.write("empty/notes.txt", "");
    desk.write("idle.toml", "snapshot = false\ndecisions = 10");
    desk.write(
        "vacuous.toml",
        "extends = 'idle.toml'\nproperties = [{ name = 'n', when.domain = 'x', always.decision = 'ok' }]",
    );
    for (line, cause) in [
        ("empty", "no scenario"),
        ("scenarios --filter nonsense", "matches none"),
        ("idle.toml", "asserts nothing"),
        ("vacuous.toml", "never put to the test"),
        ("scenarios/01-routing --require-coverage", "never exercised"),
    ] {
        assert_says(&desk.expect(1, &format!("test {line}")).out, &[cause]);
    }
}

#[test]
fn a_scenario_a_policy_and_a_snapshot_of_format_1_still_pass() {
    let result = Desk::new().json(0, "test fixtures/format-1/scenario.toml");
    assert!(result["passed"] == 1 && result["policies"][0]["passed"] == true);
}
