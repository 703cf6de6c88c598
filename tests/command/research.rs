//! `fit`, `compare`, `sweep` and `learn`.

use crate::calibrate::ENGINES;
use crate::support::*;

#[test]
fn a_fitted_scenario_errs_as_its_table_does() {
    let desk = Desk::new();
    // One split's halves differ by chance, so it is the mean of several that must be near zero.
    let gaps = (1..=8).map(|seed| {
        let fit = desk.json(0, &format!("fit fixtures/scores.csv {ENGINES} --seed {seed}"));
        let gap = |check: &serde_json::Value| {
            number(&check["approved"]["predicted"]) - number(&check["approved"]["held_out"])
        };
        items(&fit["held_out"]).iter().map(gap).sum::<f64>() / 8.0
    });
    assert!((gaps.sum::<f64>() / 8.0).abs() < 0.015);
    let table = desk.run(&format!("calibrate fixtures/scores.csv {ENGINES} --json")).out;
    let table = serde_json::from_str::<serde_json::Value>(&table).unwrap()["results"][2]["current"].take();
    desk.write("resampled.toml", "extends = 'fitted.toml'\n[mocks.resample]\ntable = 'fixtures/scores.csv'\nengines = { claude = 'judge_a', openai = 'judge_b', antigravity = 'judge_c', deepseek = 'judge_d', echo = 'judge_e' }");
    for scenario in ["fitted.toml", "resampled.toml"] {
        let full = desk.json(0, &format!("run {scenario}"))["tiers"]["FULL"].take();
        let gap = number(&full["approved"]) / number(&full["decisions"])
            - number(&table["approved"]) / number(&table["rows"]);
        assert!(gap.abs() < 0.03, "{scenario}: {gap}");
    }
}

#[test]
fn a_policy_differs_from_itself_by_nothing_and_a_laxer_one_fails_the_gate() {
    let desk = Desk::new();
    desk.write("lax.toml", "tiers.HIVE.threshold = 0.9");
    let same = desk.json(0, "compare lax.toml lax.toml --decisions 20000 --fail-if-worse");
    assert_eq!(same["flipped"], 0);
    for metric in same["metrics"].as_object().unwrap().values() {
        let [low, high] = ["low", "high"].map(|end| number(&metric["interval"][end]));
        assert!(metric["difference"] == 0.0 && high > 0.0 && low == -high, "{metric}");
    }
    desk.expect(1, "compare builtin:default lax.toml --decisions 200000 --fail-if-worse");
    desk.expect(0, "compare lax.toml builtin:default --decisions 20000 --fail-if-worse");
}

#[test]
fn each_cell_of_a_sweep_is_the_run_with_its_values() {
    let desk = Desk::new();
    let sweep = desk.json(0, "sweep --decisions 10000 --vary tiers.FULL.threshold=0.85..0.99:3 --vary mocks.correlation=0.1,0.6 --out sweep");
    assert_eq!(items(&sweep["cells"]).len(), 6);
    for cell in items(&sweep["cells"]) {
        let [threshold, correlation] = [0, 1].map(|axis| &cell["values"][axis]);
        let run = desk.json(0, &format!("run --decisions 10000 --set tiers.FULL.threshold={threshold} --set mocks.correlation={correlation}"));
        assert_eq!(cell["tiers"], run["tiers"]);
    }
}

#[test]
fn under_drift_learning_returns_under_alpha_and_a_fixed_policy_does_not() {
    let desk = Desk::new().with(&repository().join("scenarios"));
    let learned = desk.json(0, "learn scenarios/11-research/drift.toml --set workload.steps_per_run=2");
    let last = &items(&learned["cycles"]).last().unwrap()["tiers"];
    for tier in ["LITE", "ONE"].map(|tier| &last[tier]) {
        let [learned, alpha, fixed] =
            [&tier["learned"]["error_rate"], &tier["alpha"], &tier["fixed"]["error_rate"]].map(number);
        assert!(learned <= alpha && alpha < fixed, "{tier}");
    }
    let advised = desk.json(0, "learn --decisions 100000 --set learn.cycles=2 --alpha 0.2")["cycles"][1]["tiers"]["ONE"].take();
    assert!(advised["learned"]["threshold"] == 0.93 && advised["proposed"] != 0.93);
}

#[test]
fn learning_monitors_a_threshold_across_cycles_and_ends_with_a_certificate() {
    let desk = Desk::new();
    let small = "learn --set workload.steps_per_run=1 --set learn.cycles=3 --decisions 3000";
    let alarms = |learned: serde_json::Value| {
        items(&learned["cycles"])
            .iter()
            .map(|cycle| cycle["tiers"]["ONE"]["alarm"] == true)
            .collect::<Vec<_>>()
    };
    assert_eq!(alarms(desk.json(0, &format!("{small} --alpha 0.01"))), [true; 3]);
    assert_eq!(alarms(desk.json(0, &format!("{small} --alpha 0.3"))), [false; 3]);
    desk.expect(0, "run --decisions 500 --ledger later.jsonl");
    assert!(number(&desk.json(0, "monitor later.jsonl --certificate learning")["audits"]) > 100.0);
}
