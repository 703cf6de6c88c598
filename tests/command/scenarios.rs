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

#[test]
fn every_variable_and_every_pair_of_weights_fails_the_tour_and_names_its_rule() {
    let switches = [
        ("DEFAULT_TIER=FULL", "R1"),
        ("FULL_CONSENSUS_REQUIRED=false", "E6"),
        ("HIVE_HUMAN_REVIEW_CRITICAL=false", "H1"),
        ("SAFE_STOP_ENABLED=false", "S1"),
        ("SAFE_STOP_LOW_CONFIDENCE_HIGH_STAKES=false", "S1"),
        ("SAFE_STOP_VIRALITY_THRESHOLD=999", "S1"),
        ("SAFE_STOP_VIRALITY_THRESHOLD=1001", "S1"),
        ("LEDGER_WRITE_ENABLED=false", "O3"),
    ];
    let mut changes = switches.map(|(change, rule)| (format!("DVA_{change}"), rule)).to_vec();
    for ((tier, threshold), by) in [("LITE", 0.9), ("ONE", 0.93), ("FULL", 0.95), ("HIVE", 0.98)]
        .into_iter()
        .cartesian_product([-1e-6, 1e-6])
    {
        changes.push((format!("DVA_{tier}_GI_THRESHOLD={:.6}", threshold + by), "G3"));
    }
    let weights = [("ACI", 0.25), ("ENI", 0.35), ("SXI", 0.15), ("OEI", 0.15), ("MSI", 0.1)];
    for ((up, more), (down, less)) in weights.into_iter().tuple_combinations() {
        let change = format!(
            "DVA_CONSENSUS_WEIGHT_{up}={:.3} DVA_CONSENSUS_WEIGHT_{down}={:.3}",
            more + 0.001,
            less - 0.001
        );
        changes.push((change, "E0"));
    }
    let desk = desk();
    for (change, rule) in changes {
        // The scripted part of the tour is enough, and is quick.
        let report = desk.expect(1, &format!("test scenarios --filter /0 {change}")).out;
        let findings = report.lines().filter(|line| !line.contains("(rule ")).join("\n");
        assert_says(&findings, &[&format!("{rule} "), "to see it: DVA_"]);
    }
}

#[test]
fn a_snapshot_is_written_only_by_update_and_a_change_shows_its_step() {
    let desk = Desk::new();
    desk.expect(0, "init suite");
    assert_says(&desk.expect(1, "test suite").out, &["there is no snapshot"]);
    assert!(!desk.path("suite/scenario.snap").exists());
    desk.expect(0, "test suite --update");
    let accepted = desk.read("suite/scenario.snap");

    desk.write("suite/policy.toml", "tiers.FULL.threshold = 0.96");
    let report = desk.expect(1, "test suite --junit junit.xml").out;
    assert_says(&report, &["step 2", "-   G3 below_threshold", "FULL's threshold 0.96"]);
    assert_says(&desk.read("junit.xml"), &["failures=\"1\""]);
    assert_eq!(desk.read("suite/scenario.snap"), accepted);
    let pasted = report.lines().find_map(|line| line.split_once("to see it: dvasim ")).unwrap().1;
    assert_says(&desk.expect(0, pasted).out, &["run 1, step 2"]);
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
    assert_eq!(Desk::new().json(0, "test fixtures/format-1")["passed"], 1);
}
