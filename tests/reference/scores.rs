//! Five real language models' scores.

use crate::desk;
use crate::support::*;
use itertools::Itertools;
use serde_json::Value;

const TABLE: &str = "scores/winogrande_5llm.csv";

fn engines(desk: &Desk) -> String {
    let table = desk.read(TABLE);
    let names = ["claude", "openai", "antigravity", "deepseek", "echo"];
    names
        .iter()
        .zip(table.split(',').skip(2))
        .map(|(name, column)| format!("--engine {name}={column}"))
        .join(" ")
}

#[test]
fn one_score_gives_the_published_figures_and_approves_at_least_what_mapie_does() {
    let desk = desk("data/scores");
    let facts = serde_json::from_str::<Value>(&desk.read("scores/expected.json")).unwrap()["files"]["winogrande_5llm.csv"].take();
    for (ladder, mapie) in items(&facts["ladder"]).iter().zip(items(&facts["mapie"])) {
        let found = desk.json(
            0,
            &format!(
                "calibrate {TABLE} --score {} --alpha {} --delta {}",
                facts["column"], ladder["alpha"], ladder["delta"]
            ),
        );
        let result = &found["results"][0];
        // The published ladder is that of release 0.1.0, which had no proof.
        assert!(number(&result["approved"]) >= 0.97 * number(&ladder["approved"]));
        assert!(number(&result["approved"]) >= number(&mapie["approved"]));
        ["auroc", "brier"]
            .iter()
            .for_each(|field| assert!((number(&result[field]) - number(&facts[field])).abs() < 1e-6));
        for expected in items(&facts["thresholds"]) {
            let point = items(&result["thresholds"])
                .iter()
                .find(|point| point["threshold"] == expected["threshold"])
                .unwrap();
            assert_eq!(
                [&point["approved"], &point["wrong_approved"]],
                [&expected["approved"], &expected["wrong_approved"]]
            );
            assert!((number(&point["cp95_upper"]) - number(&expected["cp95_upper"])).abs() < 1e-8);
        }
    }
}

#[test]
fn as_five_engines_lite_is_unattainable() {
    let desk = desk("data/scores");
    let found = desk.json(1, &format!("calibrate {TABLE} {}", engines(&desk)));
    assert_eq!(found["results"][0]["verdict"], "unattainable");
    assert_says(&desk.read("calibration/report.html"), &["Each engine alone"]);
}

#[test]
fn a_fit_on_half_the_rows_predicts_the_other_half() {
    let desk = desk("data/scores");
    let verdicts = |seed: u64| {
        let fit = desk.json(0, &format!("fit {TABLE} {} --seed {seed}", engines(&desk)));
        let figures =
            items(&fit["held_out"]).iter().flat_map(|check| [&check["approved"], &check["error_rate"]]);
        figures.map(|figure| figure["close"].as_bool()).collect_vec()
    };
    let all = (1..=20).flat_map(verdicts).counts();
    println!("close, off and unclear: {all:?}");
    assert_eq!(all.values().sum::<usize>(), 20 * 32);
    // Even a perfect model misses a 95% interval on some splits.
    assert!(all[&Some(false)] <= 20 * 32 * 5 / 100 && all[&Some(true)] >= 20 * 32 * 2 / 3);
}

#[test]
fn a_fitted_combination_approves_at_least_twice_what_the_mean_does() {
    let desk = desk("data/scores");
    let judges = desk.read(TABLE).split(',').skip(2).take(5).join(",");
    let share = |how: &str| {
        let ran = desk.run(&format!("calibrate {TABLE} --score {judges} --combine {how} --json"));
        number(&serde_json::from_str::<Value>(&ran.out).unwrap()["results"][0]["share_approved"])
    };
    let (fitted, mean) = (share("logistic"), share("mean"));
    println!("logistic approves {fitted:.3}, and the mean {mean:.3}");
    assert!(fitted >= 2.0 * mean && fitted > 0.25);
}

#[test]
fn inputs_that_misled_the_first_release_get_their_right_answers() {
    let desk = desk("faults/tables");
    for (flags, verdict, words) in [
        ("labels-follow-score.csv --score s --alpha 0.1", "withheld", "not a random sample"),
        (
            "next-month.csv --score g4,llama --combine mean --set tiers.FULL.threshold=0.999",
            "needs_more_rows",
            "shown to be unsafe",
        ),
        ("overconfident-top.csv --score score", "certified", "at least 0.8:"),
        ("200-unlucky-rows.csv --score g4 --alpha 0.1", "needs_more_rows", "too few labels to tell"),
        ("backwards.csv --score hallucination", "withheld", "lower scores are better"),
        ("three-clusters.csv --score score --cluster prompt", "needs_more_rows", "too few clusters"),
    ] {
        let found = desk.json(i32::from(verdict != "certified"), &format!("calibrate tables/{flags}"));
        assert_eq!(found["results"][0]["verdict"], verdict, "{flags}");
        assert_says(&found.to_string(), &[words]);
    }
    assert_says(&desk.expect(2, "calibrate tables/repeated-ids.csv --score score").err, &["repeat"]);
    let engines = "--engine claude=g4 --engine openai=llama --engine antigravity=solar --engine deepseek=mix --engine echo=g35";
    desk.expect(0, &format!("fit tables/200-rows.csv {engines}"));
    let found = desk.json(1, "calibrate fitted.toml --alpha 0.05 --decisions 200000");
    assert!(
        items(&found["results"]).iter().all(|result| result["threshold"].is_null())
            && found["real_rows"] == 200
    );
}

#[test]
fn fitted_weights_approve_more_held_out_rows() {
    let (desk, mut sums) = (desk("data/scores"), [0.0; 2]);
    for seed in 1..=20 {
        let line = format!("calibrate {TABLE} {} --fit-weights --alpha 0.1 --seed {seed}", engines(&desk));
        let full = desk.json(1, &line)["results"][2].take();
        sums = [sums[0] + number(&full["approved"]), sums[1] + number(&full["approved_unfitted"])];
    }
    println!("fitted weights approve {:.2} times as many", sums[0] / sums[1]);
    assert!(sums[0] >= 1.3 * sums[1]);
}
