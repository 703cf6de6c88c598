//! `calibrate`, on scenarios, tables and ledgers.

use crate::support::*;
use itertools::Itertools;
use serde_json::{Value, json};

pub const ENGINES: &str = "--engine claude=judge_a --engine openai=judge_b --engine antigravity=judge_c --engine deepseek=judge_d --engine echo=judge_e";

fn rows(desk: &Desk) -> Vec<Vec<String>> {
    desk.read("fixtures/scores.csv")
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(String::from).collect())
        .collect()
}

fn certificate(desk: &Desk, line: &str) -> Value {
    let result = desk.json(0, &format!("calibrate {line}"))["results"][0].take();
    json!([result["rows"], result["threshold"], result["approved"], result["wrong_approved"]])
}

#[test]
fn the_counts_are_the_tables_own_and_the_proposal_is_a_policy() {
    let desk = Desk::new();
    let found = certificate(&desk, "fixtures/scores.csv --score judge_a");
    let approved = rows(&desk)
        .into_iter()
        .filter(|row| row[3].parse::<f64>().unwrap() >= number(&found[1]))
        .collect_vec();
    let wrong = approved.iter().filter(|row| row[8] == "0").count();
    assert_eq!(found, json!([4000, found[1], approved.len(), wrong]));
    assert!(approved.len() > 3000 && wrong * 20 < approved.len());
    assert_says(
        &desk.expect(0, "run --decisions 10 --policy calibration/policy.toml").out,
        &[&found[1].to_string()],
    );
    assert_says(&desk.read("calibration/report.html"), &["<svg", "dvasim calibrate fixtures/scores.csv"]);
}

#[test]
fn a_table_gives_one_result_however_it_was_saved() {
    let desk = Desk::new();
    let clean = certificate(&desk, "fixtures/scores.csv --score judge_a");
    let table = |head: &str, line: &dyn Fn(&str, f64, bool) -> String| {
        let lines = rows(&desk).into_iter().map(|row| line(&row[0], row[3].parse().unwrap(), row[8] == "1"));
        std::iter::once(head.to_owned()).chain(lines).join("\r\n")
    };
    let sheet = table("\u{feff}Scores, March\r\n;;\r\nID;Judge_A;Correct", &|id, score, right| {
        format!("{id};{};{}\r\n;;", score.to_string().replace('.', ","), if right { "TRUE" } else { "FALSE" })
    });
    let utf16 = sheet.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let percent = table("judge_a\tlabel", &|_, score, right| {
        format!("{:.2}%\t{}", score * 100.0, if right { "yes" } else { "no" })
    });
    let lines = table("", &|_, score, right| json!({"judge_a": score, "correct": right}).to_string());
    let scaled =
        table("judge_a,correct", &|_, score, right| format!("{:.4},{}", 1.0 + 9.0 * score, u8::from(right)));
    let long = table("id,judge,score,correct", &|id, score, right| {
        format!("{id},a,{score},{right}\n{id},b,1,{right}")
    });
    for (bytes, flags) in [
        (sheet.into_bytes(), "--score judge_a"),
        (utf16, "--score judge_a"),
        (percent.into(), "--score judge_a"),
        (lines.into(), "--score judge_a"),
        (scaled.into(), "--score judge_a --scale 1..10"),
        (long.into(), "--long --combine min"),
    ] {
        desk.write("saved", bytes);
        assert_eq!(certificate(&desk, &format!("saved {flags}")), clean, "{flags}");
    }
}

#[test]
fn each_tier_gets_its_own_verdict() {
    let desk = Desk::new();
    let verdicts = |flags: &str| {
        let found = desk.json(1, &format!("calibrate fixtures/scores.csv {flags}"));
        items(&found["results"]).iter().map(|result| result["verdict"].as_str().unwrap().to_owned()).join(" ")
    };
    let two = "--engine claude=judge_a --engine openai=judge_b --alpha ONE=0.00001";
    assert_eq!(verdicts(two), "not_applicable needs_more_rows not_applicable not_applicable");
    desk.write("fixtures/scores.csv", format!("s,correct\n{}", "0.99,1\n0.99,0\n".repeat(500)));
    assert_eq!(verdicts("--score s"), "unattainable");
    assert_says(&desk.read("calibration/policy.toml"), &["threshold = \"review\""]);
}

#[test]
fn clusters_cost_coverage_and_groups_add_up() {
    let desk = Desk::new();
    let [rows, clusters] = ["", "--cluster batch --cluster-max 10"].map(|flags| {
        desk.json(0, &format!("calibrate fixtures/scores.csv --score judge_a --group topic {flags}"))
    });
    assert_eq!([&rows["method"], &clusters["method"]], ["ladder", "betting"]);
    assert!(number(&clusters["results"][0]["approved"]) <= number(&rows["results"][0]["approved"]));
    assert_eq!(items(&rows["groups"]).iter().map(|group| number(&group["rows"])).sum::<f64>(), 4000.0);
}

#[test]
fn rows_without_a_label_are_counted_with_a_warning() {
    let desk = Desk::new();
    desk.write("some.csv", desk.read("fixtures/scores.csv") + "x,law,b,0.5,,,,,\n");
    assert_says(&desk.expect(0, "calibrate some.csv --score judge_a").err, &["1 row has no label", "biased"]);
}

#[test]
fn shards_of_a_calibration_join_to_the_same_report() {
    let (desk, job) = (Desk::new(), "calibrate --decisions 60000 --alpha 0.15");
    let whole = desk.json(0, &format!("{job} --out whole"));
    for shard in 1..=2 {
        desk.expect(0, &format!("{job} --shard {shard}/2 --out {shard}.json"));
    }
    assert_eq!(desk.json(0, "merge 1.json 2.json --out joined"), whole);
    assert!(desk.read("joined/report.html") == desk.read("whole/report.html"));
}

#[test]
fn a_threshold_for_several_scenarios_holds_in_the_worst() {
    let desk = Desk::new();
    desk.write("worse.toml", "workload.wrong_rate = 0.3");
    let lite =
        |inputs: &str| number(&certificate(&desk, &format!("{inputs} --decisions 100000 --alpha 0.16"))[1]);
    assert!(lite("builtin:default worse.toml") > lite("builtin:default"));
}

#[test]
fn a_ledger_and_its_parquet_are_calibrated_from_their_truth() {
    let desk = Desk::new();
    let run = desk.json(0, "run --decisions 20000 --ledger l.jsonl --parquet d.parquet");
    let found = desk.json(0, "calibrate l.jsonl --alpha 0.3");
    assert_eq!(found["results"][1]["current"]["wrong_approved"], run["tiers"]["ONE"]["wrong_approved"]);
    assert_eq!(certificate(&desk, "d.parquet --score gi --alpha 0.2")[0], 20000);

    let ledger = std::fs::File::open(desk.path("l.jsonl")).unwrap();
    let piped = desk.command("calibrate - --alpha 0.3 --json").stdin(ledger).output().unwrap().stdout;
    assert_eq!(serde_json::from_slice::<Value>(&piped).unwrap()["results"], found["results"]);

    desk.write("labels.csv", "id,correct\nmemt_1,1\nmemt_3,0\n");
    let joined = desk.json(1, "calibrate fixtures/services/attestations.jsonl --labels labels.csv");
    assert_eq!([&joined["results"][1]["rows"], &joined["unlabelled"]], [2, 2]);
}

fn gi_outcome(desk: &Desk, gi: f64) -> Value {
    let engines = json!({"claude": "fail", "openai": gi, "antigravity": gi, "deepseek": gi, "echo": gi});
    desk.write(
        "case",
        json!({"request": {"kind": "CIVIC_POLICY", "risk": "LOW"}, "engines": engines}).to_string(),
    );
    json_lines(&desk.expect(0, "decide case --policy calibration/policy.toml").out)[0]["decision"].take()
}

#[test]
fn the_proposal_for_a_bare_score_approves_from_its_threshold_and_nothing_under_it() {
    let desk = Desk::new();
    let threshold = number(&certificate(&desk, "fixtures/scores.csv --score judge_a")[1]);
    assert_eq!(
        [gi_outcome(&desk, threshold), gi_outcome(&desk, threshold - 1e-6)],
        ["ok", "needs_human_review"]
    );
}

#[test]
fn nothing_is_certified_under_the_lowest_score_seen() {
    let desk = Desk::new();
    desk.write("passed.csv", format!("s,correct\n{}", "0.99,1\n0.9205,1\n".repeat(100)));
    assert_eq!(certificate(&desk, "passed.csv --score s"), json!([200, 0.92, 200, 0]));
}

#[test]
fn a_threshold_on_ratings_is_stated_at_a_rating_that_occurs() {
    let desk = Desk::new();
    desk.write("likert.csv", format!("s,correct\n{}", "9,1\n7,0\n".repeat(100)));
    assert_says(&desk.expect(0, "calibrate likert.csv --score s --scale 1..10").out, &["s is at least 9:"]);
    assert_eq!(desk.json(0, "calibrate likert.csv --score s --scale 1..10")["results"][0]["cutoff"], 9.0);
}

#[test]
fn each_domain_gets_a_threshold_that_holds_in_it_and_a_claim_never_ignores_one() {
    let desk = Desk::new();
    let rows = "easy,0.6,1\nEasy,0.9,1\nhard,0.6,0\nhard,0.9,1\n".repeat(200);
    desk.write("t.csv", format!("topic,s,correct\n{rows}"));
    let found = desk.json(0, "calibrate t.csv --score s --group topic --per-domain");
    let thresholds: Vec<_> = items(&found["results"])
        .iter()
        .filter(|result| result["rows"] != 0)
        .map(|result| json!([result["scope"], result["threshold"]]))
        .collect();
    assert_eq!(json!(thresholds), json!([["all/easy", 0.6], ["all/hard", 0.9]]));
    assert_says(
        &desk.expect(2, "calibrate t.csv --score s --policy calibration/policy.toml").err,
        &["--per-domain"],
    );
}

#[test]
fn a_certified_publish_gate_is_in_the_proposal_and_holds_on_fresh_seeds() {
    let found = Desk::new().json(0, "calibrate --decisions 400000 --alpha 0.15 --publish-alpha 0.05");
    let gate = items(&found["results"]).last().unwrap();
    assert!(gate["threshold"] == found["publish_gate"] && number(&gate["threshold"]) > 0.95);
    assert!(number(&gate["proposed"]["wrong_approved"]) <= 0.05 * number(&gate["proposed"]["approved"]));
}

#[test]
fn a_quoted_cell_may_span_lines_but_stray_quotes_may_not_swallow_rows() {
    let desk = Desk::new();
    let table = |notes: [&str; 2]| {
        format!("note,s,correct\n{},0.9,1\n{}{},0.9,1\n", notes[0], "n,0.9,1\n".repeat(98), notes[1])
    };
    desk.write("t.csv", table(["\"a, \"\"b\"\",\nc\"", "d"]));
    assert_eq!(certificate(&desk, "t.csv --score s")[0], 100);
    desk.write("t.csv", table(["\"open", "\"again"]));
    assert_says(&desk.expect(2, "calibrate t.csv --score s").err, &["line 2", "quote"]);
}

#[test]
fn a_repeated_record_is_not_more_evidence() {
    let desk = Desk::new();
    desk.write("twice.jsonl", desk.read("fixtures/services/attestations.jsonl").repeat(2));
    desk.write("labels.csv", "id,correct\nmemt_1,1\n");
    assert_says(
        &desk.expect(2, "calibrate twice.jsonl --labels labels.csv").err,
        &["memt_1", "several records"],
    );
}

/// The fixture's first judge, as another judge would have put it.
fn rescored(desk: &Desk, score: impl Fn(f64) -> f64) {
    let line = |row: Vec<String>| format!("{},{}\n", score(row[3].parse().unwrap()), row[8]);
    desk.write("own.csv", format!("s,correct\n{}", rows(desk).into_iter().map(line).join("")));
}

#[test]
fn a_score_on_any_scale_and_in_either_direction_gets_a_cutoff_in_its_own_units() {
    let desk = Desk::new();
    let plain = number(&certificate(&desk, "fixtures/scores.csv --score judge_a")[2]);
    let check = |score: fn(f64) -> f64, flags: &str, passes: fn(&f64, &f64) -> bool| {
        rescored(&desk, score);
        let found = desk.json(0, &format!("calibrate own.csv --score s {flags}"))["results"][0].take();
        let scores = rows(&desk).into_iter().map(|row| score(row[3].parse().unwrap()));
        let approved = scores.filter(|score| passes(score, &number(&found["cutoff"]))).count();
        assert_eq!(found["approved"], approved, "{flags}");
        assert!((approved as f64 / plain - 1.0).abs() < 0.01, "{flags}");
        assert_says(&desk.read("calibration/certificate.json"), &[&found["cutoff"].to_string()]);
    };
    check(|score| 40.0 * (score + 0.001).ln(), "--scale any", f64::ge);
    check(|score| -(score + 0.001).ln(), "--scale any --lower-is-better", f64::le);
    check(|score| (1e4 - score * 1e4).round() / 100.0, "--scale 0..100 --lower-is-better=s", f64::le);
}

#[test]
fn a_score_is_reported_with_no_word_of_tiers_or_of_a_threshold_that_nobody_chose() {
    let desk = Desk::new();
    let said = desk.expect(0, "calibrate fixtures/scores.csv --score judge_a").out;
    assert!(said.starts_with("Approve when judge_a is at least"), "{said}");
    assert_says(&said, &["for review", "95% confidence at most 5%", "labels from `correct`"]);
    let text = said + &desk.read("calibration/report.html");
    for word in ["FULL", "tier", "GI", "current", "in use"] {
        assert!(!text.contains(word), "{word}");
    }
    let found = desk.json(0, "calibrate fixtures/scores.csv --score judge_a --threshold 0.91234");
    let approved = rows(&desk).iter().filter(|row| row[3].parse::<f64>().unwrap() >= 0.91234).count();
    assert_eq!(
        json!([found["results"][0]["current"]["approved"], found["label_column"]]),
        json!([approved, "correct"])
    );
}

#[test]
fn several_alphas_give_one_table_and_share_delta() {
    let found = Desk::new().json(0, "calibrate fixtures/scores.csv --score judge_a --alpha 0.03,0.08");
    let [strict, lax] = items(&found["results"]) else { panic!("{found}") };
    assert_eq!([&strict["alpha"], &lax["alpha"], &lax["delta"]], [0.03, 0.08, 0.025]);
    assert!(number(&strict["approved"]) < number(&lax["approved"]));
}

#[test]
fn a_fitted_combination_finds_the_judges_that_matter_and_prices_each_panel() {
    let desk = Desk::new();
    let noise = |row: usize, salt: usize| (row * salt % 997) as f64 / 997.0;
    let line = |(number, row): (usize, Vec<String>)| {
        format!("{},{},{},{},{}\n", row[0], noise(number, 389), row[3], noise(number * number, 7), row[8])
    };
    desk.write(
        "t.csv",
        format!("id,x,good,y,correct\n{}", rows(&desk).into_iter().enumerate().map(line).join("")),
    );
    let job = "calibrate t.csv --score x,good,y --combine";
    let share = |found: &Value| number(&found["results"][0]["share_approved"]);
    let mean: Value = serde_json::from_str(&desk.run(&format!("{job} mean --json")).out).unwrap();
    assert_says(&mean["notes"].to_string(), &["--combine logistic --keep 1"]);
    let fitted = desk.json(0, &format!("{job} logistic --price 1,10,2"));
    assert!(share(&fitted) > share(&mean) + 0.2);
    assert!((2900.0..3100.0).contains(&number(&fitted["results"][0]["rows"])));
    let panels = items(&fitted["panels"]["best"]);
    assert_eq!(
        json!([panels[0]["judges"], panels[0]["price"], panels[2]["price"]]),
        json!([["good"], 10.0, 13.0])
    );
    let kept = desk.json(0, &format!("{job} logistic --keep 1"));
    assert_eq!(items(&kept["rule"]["judges"]).iter().map(|judge| &judge["column"]).collect_vec(), ["good"]);
}

#[test]
fn a_group_that_is_over_the_limit_is_flagged_at_the_top() {
    let desk = Desk::new();
    let law = "law,0.9,1\n".repeat(80) + &"law,0.9,0\n".repeat(20);
    desk.write("t.csv", format!("topic,s,correct\n{}{law}", "travel,0.9,1\n".repeat(3000)));
    let said = desk.expect(0, "calibrate t.csv --score s --group topic").out;
    assert_says(said.split("\n\n").nth(1).unwrap(), &["`law`", "20 of 100"]);
    let found = desk.json(0, "calibrate t.csv --score s --group topic");
    let [law, travel] = items(&found["groups"]) else { panic!("{found}") };
    assert_eq!([&law["shown_above_alpha"], &travel["shown_above_alpha"]], [true, false]);
    assert!(number(&law["error_lower_95"]) > 0.1 && number(&travel["error_upper_95"]) > 0.0);
}

#[test]
fn an_option_that_would_have_no_effect_is_an_error() {
    let desk = Desk::new();
    for (flags, part) in [
        ("--threshold 0.9", "--threshold"),
        ("--label correct", "--label"),
        ("--delta 0.95", "--delta 0.05"),
        ("--alpha 0.1,0.2", "one alpha"),
        ("fixtures/scores.csv --score judge_a --combine min", "only one judge"),
        ("fixtures/scores.csv --score judge_a --decisions 10", "--decisions"),
        ("fixtures/scores.csv --score judge_a --fit-weights", "--combine logistic"),
        ("fixtures/scores.csv --score judge_a,judge_b --combine mean --keep 1", "--combine logistic"),
        ("fixtures/scores.csv --engine claude=judge_a --engine openai=judge_b --alpha HIVE=0.1", "HIVE"),
    ] {
        assert_says(&desk.expect(2, &format!("calibrate {flags}")).err, &[part]);
    }
}

#[test]
fn a_teams_own_engines_are_calibrated_and_fitted_by_their_own_names() {
    let desk = Desk::new();
    let both = r#"engines = ["gpt-5", "llama.3"]"#;
    let tiers = ["LITE", "ONE", "FULL", "HIVE"].map(|tier| format!("tiers.{tier}.{both}\n")).concat();
    let quorums = "full_answers_min = 2\nhive_answers_min = 2\nhive_agree_min = 2\nhive_classes_min = 1";
    desk.write(
        "own.toml",
        format!("{both}\n{tiers}[consensus]\n{quorums}\nweights = {{ gpt-5 = 0.6, \"llama.3\" = 0.4 }}"),
    );
    let table = "fixtures/scores.csv --engine gpt-5=judge_a --engine llama.3=judge_b --policy own.toml";
    assert_eq!(desk.json(0, &format!("calibrate {table}"))["weights"]["llama.3"], 0.4);
    assert_says(&desk.read("calibration/report.html"), &["llama.3 (judge_b)"]);
    desk.expect(0, &format!("fit {table}"));
    assert_eq!(desk.json(0, "calibrate fitted.toml --decisions 20000 --alpha 0.1")["real_rows"], 4000);
}
