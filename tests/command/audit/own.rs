//! Our own ledgers: against each other, under another policy, and under several keys.

use super::findings;
use crate::support::*;
use serde_json::json;

fn decide(desk: &Desk, ledger: &str, scores: &[f64], flags: &str) {
    let case = |(id, score)| {
        let request = json!({"kind": "GENERAL", "risk": "LOW"});
        format!(
            "{}\n",
            json!({"id": format!("c{id}"), "request": request, "engines": {"openai": score, "claude": score}})
        )
    };
    desk.write("cases", (1..).zip(scores).map(case).collect::<String>());
    desk.expect(0, &format!("decide cases --ledger {ledger} {flags}"));
}

#[test]
fn ledgers_that_share_a_history_extend_each_other_or_have_diverged() {
    let desk = Desk::new();
    decide(&desk, "old", &[0.99, 0.5, 0.97], "");
    decide(&desk, "longer", &[0.99, 0.5, 0.97, 0.96], "");
    decide(&desk, "rewritten", &[0.99, 0.98, 0.97, 0.96], "");
    decide(&desk, "first", &[0.6, 0.5, 0.97], "");
    decide(&desk, "unrelated", &[0.71, 0.72], "");
    let audit = desk.json(0, "replay old longer unrelated");
    assert_eq!(audit["comparisons"], json!([{"file": "longer", "relation": "extends", "other": "old"}]));
    assert_eq!(findings(&desk.json(1, "replay old rewritten")), ["c2 diverged"]);
    assert_eq!(findings(&desk.json(1, "replay old first")), ["c1 diverged"]);

    desk.expect(0, "run --decisions 137 --ledger short");
    desk.expect(0, "run --decisions 900 --ledger long");
    assert_eq!(desk.json(0, "replay short long")["comparisons"][0]["relation"], "extends");
}

#[test]
fn a_required_policy_lies_over_the_protocol_and_a_setting_over_the_ledgers_own() {
    let desk = Desk::new();
    decide(&desk, "lax", &[0.91, 0.94], "--set tiers.ONE.threshold=0.9");
    desk.write("other.toml", "tiers.HIVE.threshold = 0.99");
    let changed = |flags: &str| desk.json(0, &format!("replay lax {flags}"))["what_if"]["changed"].clone();
    assert_eq!(changed("--policy other.toml"), 1);
    assert_eq!(changed("--policy other.toml --set tiers.ONE.threshold=0.95"), 2);
    assert_eq!(changed("--policy other.toml DVA_ONE_GI_THRESHOLD=0.95"), 2);
    assert_eq!(changed("--set tiers.HIVE.threshold=0.99"), 0);
    assert!(changed("DVA_ONE_GI_THRESHOLD=0.95").is_null());
    desk.expect(1, "replay lax --set tiers.ONE.threshold=0.92 --fail-if-changed");

    assert_says(
        &desk.expect(0, "replay lax --policy other.toml").out,
        &["does not meet the policy that you require"],
    );
    desk.expect(0, "replay lax --out audit");
    assert_says(&desk.read("audit/report.html"), &["under its own policy", "tiers.ONE.threshold = 0.9"]);
}

#[test]
fn a_policy_that_lists_the_engines_in_another_order_changes_nothing() {
    let desk = Desk::new();
    let policy = |engines: &str| {
        format!("engines = {engines}\ntiers.ONE.engines = ['kea', 'moa']\ntiers.LITE.engines = ['kea']\n")
    };
    desk.write("a.toml", policy("['kea', 'moa', 'tui', 'weka', 'ruru']"));
    desk.write("b.toml", policy("['ruru', 'weka', 'tui', 'moa', 'kea']"));
    desk.write(
        "cases",
        json!({"request": {"kind": "GENERAL", "risk": "LOW"}, "engines": {"kea": 0.99, "moa": 0.97}})
            .to_string(),
    );
    desk.expect(0, "decide cases --policy a.toml --ledger l");
    desk.expect(0, "replay l --policy b.toml --fail-if-changed");
    assert_eq!(
        desk.json(1, "replay l --policy builtin:default --fail-if-changed")["what_if"]["undetermined"],
        1
    );
}

#[test]
fn any_of_several_trusted_keys_may_have_signed() {
    let desk = Desk::new();
    for (name, score) in [("a", 0.99), ("b", 0.98)] {
        desk.expect(0, &format!("keygen {name}"));
        decide(&desk, &format!("ledgers/{name}"), &[score], &format!("--key {name}"));
    }
    assert_eq!(desk.json(0, "replay ledgers --trust a.pub --trust b.pub")["signer"], "trusted");
    assert_eq!(desk.json(1, "replay ledgers --trust a.pub")["findings"][0]["file"], "ledgers/b");
}

#[test]
fn our_tables_need_no_map_and_an_edited_decision_in_one_shows() {
    let desk = Desk::new();
    desk.expect(0, "run --decisions 3000 --ledger l");
    let by_tier = desk.json(0, "replay l")["decisions_by_tier"].take();
    for format in ["csv", "parquet"] {
        desk.expect(0, &format!("export l --format {format} --out table.{format}"));
        let audit = desk.json(0, &format!("replay table.{format}"));
        assert_eq!([&audit["integrity"], &audit["conformance"]], ["unverifiable", "conforms"]);
        assert_eq!(audit["decisions_by_tier"], by_tier);
    }
    let table = desk.read("table.csv");
    let (record, row) = table
        .lines()
        .enumerate()
        .find(|(_, row)| row.contains(",needs_human_review,below_threshold,") && row.contains(",false,"))
        .unwrap();
    desk.write("edited.csv", table.replace(row, &row.replace("needs_human_review", "ok")));
    assert_eq!(found_at(&desk.json(1, "replay edited.csv"), "below_threshold"), [record as u64]);
}

#[test]
fn an_option_that_would_check_nothing_is_refused() {
    let desk = Desk::new();
    decide(&desk, "undated", &[0.99], "");
    let chain = "fixtures/services/civic-chain.json";
    for flags in [
        "undated --since 2026-01-01",
        "undated --seed 3",
        "undated --sample 3",
        "undated --fail-if-changed",
        "undated --set decisions=5",
        "undated --map fixtures/logs/helpdesk.toml",
        "undated --tip fixtures/services/attestations.jsonl",
        &format!("{chain} --sample 3 --out o"),
        &format!("{chain} --policy builtin:hardened --fail-if-changed"),
        &format!("{chain} --since 2026-05-01 --until 2026-04-01"),
    ] {
        desk.expect(2, &format!("replay {flags}"));
    }
}
