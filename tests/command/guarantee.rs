//! Inputs on which a certificate would be false, and what `calibrate` says of each.

use crate::calibrate::ENGINES;
use crate::support::*;
use itertools::Itertools;
use serde_json::{Value, json};

/// Rows that share a score: so many right, wrong and unlabelled.
fn table(bands: &[(f64, usize, usize, usize)]) -> String {
    let band = |&(score, right, wrong, unlabelled): &(f64, usize, usize, usize)| {
        [("1", right), ("0", wrong), ("", unlabelled)]
            .map(|(label, rows)| format!("{score},{label}\n").repeat(rows))
            .concat()
    };
    format!("s,correct\n{}", bands.iter().map(band).join(""))
}

fn first_result(desk: &Desk, code: i32, line: &str) -> Value {
    desk.json(code, &format!("calibrate {line}"))["results"][0].take()
}

#[test]
fn labels_that_follow_the_score_certify_nothing() {
    let desk = Desk::new();
    desk.write("t.csv", table(&[(0.9, 990, 10, 0), (0.2, 10, 10, 2000)]));
    assert_eq!(first_result(&desk, 1, "t.csv --score s")["verdict"], "withheld");
    assert_says(&desk.expect(1, "calibrate t.csv --score s").out, &["not a random sample", "dvasim label"]);
    assert!(!desk.path("calibration/certificate.json").exists());
    let as_engines = desk.json(1, "calibrate t.csv --engine deepseek=s");
    assert_eq!(as_engines["results"][0]["verdict"], "withheld");
}

#[test]
fn labels_that_follow_the_group_certify_each_group_but_not_the_whole() {
    let desk = Desk::new();
    desk.write(
        "t.csv",
        format!(
            "topic,s,correct\n{}{}",
            "easy,0.9,1\n".repeat(299) + "easy,0.1,0\n",
            "hard,0.9,\n".repeat(300)
        ),
    );
    assert_eq!(first_result(&desk, 1, "t.csv --score s --group topic")["verdict"], "withheld");
    assert_eq!(first_result(&desk, 1, "t.csv --score s --group topic --per-domain")["verdict"], "certified");
}

#[test]
fn blanks_beside_labels_that_all_say_right_may_mean_wrong() {
    let desk = Desk::new();
    desk.write("t.csv", table(&[(0.9, 80, 0, 20), (0.8, 75, 0, 25)]));
    for flags in ["--score s", "--engine deepseek=s"] {
        assert_says(&desk.expect(1, &format!("calibrate t.csv {flags}")).out, &["45 are blank"]);
    }
}

#[test]
fn a_gate_that_would_approve_only_an_overconfident_top_gives_way() {
    let desk = Desk::new();
    desk.write("t.csv", table(&[(1.0, 250, 50, 0), (0.7, 4000, 10, 0)]));
    for flags in ["--score s", "--engine deepseek=s --alpha 0.05"] {
        desk.expect(0, &format!("calibrate t.csv {flags}"));
        assert_says(
            &desk.read("calibration/policy.toml"),
            &["publish = 0.7\n", "code = 0.7\n", "gate.publish"],
        );
    }
}

#[test]
fn scores_that_rounding_merges_are_not_called_unattainable() {
    let desk = Desk::new();
    let rows = (1..=1000).map(|rank| format!("{rank}e-14,{}\n", rank <= 500)).join("");
    desk.write("t.csv", format!("s,correct\n{rows}"));
    assert_says(&desk.expect(1, "calibrate t.csv --score s --lower-is-better").out, &["use --scale any"]);
    desk.expect(0, "calibrate t.csv --score s --lower-is-better --scale any");
}

#[test]
fn rows_with_no_label_count_toward_the_share_approved() {
    let desk = Desk::new();
    desk.write("t.csv", table(&[(0.9, 220, 0, 5780), (0.2, 50, 100, 3850)]));
    let found = first_result(&desk, 0, "t.csv --score s");
    assert_eq!(json!([found["rows"], found["approved"], found["share_approved"]]), json!([370, 220, 0.6]));
}

#[test]
fn a_threshold_that_is_shown_unsafe_is_never_proposed_and_one_that_is_not_is_kept() {
    let desk = Desk::new();
    desk.write("t.csv", table(&[(0.99, 38, 2, 0), (0.96, 170, 30, 0)]));
    for chosen in ["--threshold 0.96", "--set tiers.FULL.threshold=0.96"] {
        assert_says(
            &desk.expect(1, &format!("calibrate t.csv --score s {chosen}")).out,
            &["shown to be unsafe", "32 of the 240"],
        );
        assert!(!desk.read("calibration/policy.toml").contains("threshold = 0."));
    }
    assert_eq!(first_result(&desk, 1, "t.csv --score s --threshold 0.99")["proposed"]["threshold"], 0.99);
    desk.expect(1, "calibrate t.csv --score s --threshold 0.5 --alpha 0.12");
    assert_says(&desk.read("calibration/policy.toml"), &["threshold = 0.5", "gi_floor = 0.9\n"]);
    let lite = first_result(&desk, 1, "t.csv --engine deepseek=s --alpha 0.05");
    assert_eq!([&lite["verdict"], &lite["proposed"]["threshold"]], ["needs_more_rows", "review"]);
}

#[test]
fn too_few_labels_get_a_range_and_a_warning_against_looking_again() {
    let desk = Desk::new();
    desk.write("t.csv", table(&[(0.9, 35, 0, 0), (0.5, 5, 5, 0)]));
    let more = first_result(&desk, 1, "t.csv --score s --alpha 0.07")["more_rows_range"].take();
    assert!(number(&more["low"]) < number(&more["high"]));
    assert_says(
        &desk.expect(1, "calibrate t.csv --score s").out,
        &["too few labels", "weakens", "dvasim label"],
    );
}

#[test]
fn a_score_that_ranks_backwards_is_pointed_out() {
    let desk = Desk::new();
    desk.write("t.csv", table(&[(0.1, 300, 2, 0), (0.8, 20, 100, 0)]));
    assert_says(&desk.expect(1, "calibrate t.csv --score s").out, &["ranks backwards", "--lower-is-better"]);
    assert_eq!(first_result(&desk, 0, "t.csv --score s --lower-is-better")["cutoff"], 0.1);
}

#[test]
fn a_bound_counts_clusters_and_not_their_rows() {
    let desk = Desk::new();
    desk.write("t.csv", format!("prompt,s,correct\n{}", "a,0.97,1\nb,0.97,1\nc,0.97,1\n".repeat(100)));
    for flags in
        ["--score s --threshold 0.9", "--score s --threshold 0.9 --cluster-max 100", "--engine deepseek=s"]
    {
        let found = first_result(&desk, 1, &format!("t.csv --cluster prompt {flags}"));
        assert_eq!(found["current"]["approved"], 300);
        assert!(number(&found["current"]["error_upper_95"]) > 0.4, "{flags}");
    }
    assert_says(
        &desk.expect(2, "calibrate t.csv --score s --cluster prompt --cluster-max 99").err,
        &["100 rows"],
    );
}

#[test]
fn labels_drawn_row_by_row_do_not_favour_large_clusters() {
    let desk = Desk::new();
    // Single rows are wrong one time in five and large clusters never, so 15% with clusters weighted alike.
    let label = |is_labelled: bool, right: bool| if is_labelled { right.to_string() } else { String::new() };
    let singles = (0..1800).map(|user| format!("s{user},0.9,{}\n", label(user % 10 == 0, user % 50 != 0)));
    let large = (0..12_000).map(|row| format!("l{},0.9,{}\n", row / 20, label(row % 10 == 0, true)));
    desk.write("t.csv", format!("user,s,correct\n{}", singles.chain(large).join("")));
    let found = first_result(&desk, 1, "t.csv --score s --cluster user --alpha 0.1");
    assert!((210.0..270.0).contains(&number(&found["clusters"])));
}

#[test]
fn the_order_of_the_rows_changes_nothing() {
    let desk = Desk::new();
    let text = desk.read("fixtures/scores.csv");
    let (header, rows) = text.split_once('\n').unwrap();
    desk.write("turned.csv", format!("{header}\n{}\n", rows.lines().rev().join("\n")));
    for flags in [
        "--score judge_a --cluster batch --group topic --per-domain",
        "--score judge_a,judge_b,judge_d --combine logistic --no-id",
        &format!("{ENGINES} --cluster batch --cluster-max 10"),
    ] {
        let [plain, turned] = ["fixtures/scores.csv", "turned.csv"].map(|file| {
            let found: Value =
                serde_json::from_str(&desk.run(&format!("calibrate {file} {flags} --json")).out).unwrap();
            json!([found["results"], found["groups"], found["panels"], found["rule"]])
        });
        assert_eq!(plain, turned, "{flags}");
    }
    let fitted = |file: &str| {
        (desk.json(0, &format!("fit {file} {ENGINES}"))["held_out"].take(), desk.read("fitted.toml"))
    };
    assert_eq!(fitted("fixtures/scores.csv"), fitted("turned.csv"));
}

#[test]
fn a_tier_that_has_records_but_no_labels_is_not_passed_over() {
    let desk = Desk::new();
    let engines =
        json!({"claude": 0.99, "openai": 0.99, "antigravity": 0.99, "deepseek": 0.99, "echo": 0.99});
    let case = |id: usize| {
        let kind = if id < 100 { "MEMORY_RECALL" } else { "CIVIC_POLICY" };
        json!({"id": format!("q{id}"), "request": {"kind": kind, "risk": "LOW"}, "engines": engines})
            .to_string()
    };
    desk.write("cases.jsonl", (0..250).map(case).join("\n"));
    desk.write(
        "labels.csv",
        format!("id,correct\nnobody,0\n{}", (0..100).map(|id| format!("q{id},1\n")).join("")),
    );
    desk.expect(0, "decide cases.jsonl --ledger l.jsonl");
    let found = desk.json(1, "calibrate l.jsonl --labels labels.csv");
    let verdicts = items(&found["results"]).iter().map(|result| &result["verdict"]).collect_vec();
    assert_eq!(verdicts, ["certified", "not_applicable", "needs_more_rows", "not_applicable"]);
    assert_says(&found["notes"].to_string(), &["1 of the labels matched no record"]);
}

#[test]
fn a_ledger_whose_ids_repeat_is_refused() {
    let desk = Desk::new();
    desk.write(
        "cases.jsonl",
        format!("{}\n", json!({"id": "q1", "request": {"kind": "GENERAL", "risk": "LOW"}})).repeat(100),
    );
    desk.write("labels.csv", "id,correct\nq1,1\n");
    desk.expect(0, "decide cases.jsonl --ledger l.jsonl");
    assert_says(&desk.expect(2, "calibrate l.jsonl --labels labels.csv").err, &["`q1`", "several records"]);
}

#[test]
fn a_scenario_that_was_made_from_a_table_needs_its_rows_and_says_how_many_there_were() {
    let desk = Desk::new();
    desk.write("few.csv", desk.read("fixtures/scores.csv").lines().take(601).join("\n"));
    desk.expect(0, &format!("fit few.csv {ENGINES} --out made/fitted.toml"));
    let engines =
        (ENGINES.split("--engine ").skip(1)).map(|pair| pair.trim().replace('=', " = \"") + "\"").join(", ");
    desk.write("resampled.toml", format!("extends = \"made/fitted.toml\"\nmocks.resample = {{ table = \"few.csv\", engines = {{ {engines} }} }}"));
    let thresholds = |input: &str| {
        let found: Value = serde_json::from_str(&desk.run(&format!("calibrate {input} --json")).out).unwrap();
        let thresholds =
            items(&found["results"]).iter().map(|result| result["threshold"].as_f64().unwrap_or(2.0));
        (thresholds.collect_vec(), found["real_rows"].as_u64())
    };
    let own = thresholds(&format!("few.csv {ENGINES}")).0;
    for scenario in ["made/fitted.toml", "resampled.toml"] {
        let (simulated, real_rows) = thresholds(&format!("{scenario} --decisions 40000"));
        assert!(simulated.iter().zip(&own).all(|(simulated, own)| simulated >= own), "{simulated:?} {own:?}");
        assert!(simulated.iter().any(|threshold| *threshold <= 1.0) && real_rows == Some(600));
    }
    desk.write("made/fitted.rows.csv", desk.read("made/fitted.rows.csv") + "1,1,1,1,1,1\n");
    assert_says(&desk.expect(2, "calibrate made/fitted.toml").err, &["not the rows"]);
    std::fs::remove_file(desk.path("made/fitted.rows.csv")).unwrap();
    assert_eq!(thresholds("made/fitted.toml --decisions 2000"), (vec![2.0; 4], Some(600)));
}

#[test]
fn a_scenario_that_the_first_release_fitted_still_runs_and_certifies_nothing() {
    let desk = Desk::new();
    desk.write("derived.toml", "extends = \"fixtures/fitted-0.1.0.toml\"");
    desk.expect(0, "run fixtures/fitted-0.1.0.toml --decisions 100");
    let said = desk.expect(1, "calibrate derived.toml --decisions 2000 --alpha 0.3").out;
    assert_says(&said, &["No threshold can be certified", "4,000 real rows", "dvasim fit"]);
    desk.expect(0, "run derived.toml --decisions 200 --ledger l.jsonl");
    assert_eq!(desk.json(1, "calibrate l.jsonl --alpha 0.3")["results"][1]["verdict"], "withheld");
}

#[test]
fn a_fit_is_checked_at_the_tiers_that_apply_and_at_thresholds_that_approve_something() {
    let desk = Desk::new();
    let found =
        desk.json(0, "fit fixtures/scores.csv --engine claude=judge_a --engine openai=judge_b --scale 0..2");
    let checks = items(&found["held_out"]);
    assert_eq!(checks.len(), 4);
    assert!(
        checks.iter().all(|check| check["tier"] == "ONE" && number(&check["approved"]["held_out"]) > 0.1)
    );
}
