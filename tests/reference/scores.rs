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
        ["threshold", "approved", "wrong_approved"]
            .iter()
            .for_each(|field| assert_eq!(result[field], ladder[field]));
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
    let close = |seed: u64| {
        let fit = desk.json(0, &format!("fit {TABLE} {} --seed {seed}", engines(&desk)));
        let figures =
            items(&fit["held_out"]).iter().flat_map(|check| [&check["approved"], &check["error_rate"]]);
        figures.filter(|figure| figure["close"] == true).count()
    };
    assert_eq!(close(1), 16);
    // Even a perfect model misses a 95% interval on some splits.
    assert!((1..=20).map(close).sum::<usize>() >= 20 * 16 * 95 / 100);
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
