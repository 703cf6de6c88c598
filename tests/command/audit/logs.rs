//! Anyone's decision log, through a map.

use super::findings;
use crate::support::*;
use itertools::Itertools;
use serde_json::{Value, json};

const HELPDESK: &str = "replay fixtures/logs/helpdesk.csv --map fixtures/logs/helpdesk.toml";

const NESTED_MAP: &str = r#"
[fields]
id = "trace.id"
time = "trace.unix"
kind = "request.kind"
intent = "request.goal"
tier = "route.lane"
gi = "$.checks[?@.name == 'overall'].value"
decision = "result.auto"
reviewer = "result.by"
[constants]
risk = "HIGH"
[scores]
kea = "judges.kea"
moa = "judges.moa"
[values]
decision = { true = "ok", false = "needs_human_review" }
kind = { refund = "REFUND" }
"#;

const OWN_POLICY: &str = r#"
engines = ["kea", "moa", "tui", "weka"]
tiers.ONE = { engines = ["kea", "moa"], threshold = 0.92 }
routing.kinds.REFUND = { default = "ONE", allowed = ["ONE"] }
"#;

fn nested_row(id: &str, changes: &[(&str, Value)]) -> Value {
    let mut row = json!({
        "trace": {"id": id, "unix": 1_770_000_000}, "request": {"kind": "refund", "goal": "research"}, "route": {"lane": "one"},
        "judges": {"kea": 0.95, "moa": 0.93}, "checks": [{"name": "tone", "value": 0.1}, {"name": "overall", "value": 0.925}],
        "result": {"auto": true, "by": null},
    });
    changes.iter().for_each(|(pointer, value)| *row.pointer_mut(pointer).unwrap() = value.clone());
    row
}

#[test]
fn the_breaches_planted_in_a_csv_are_found_exactly() {
    let audit = Desk::new().json(1, HELPDESK);
    let planted = [
        "T-102 below_threshold",
        "T-104 high_risk_domain",
        "T-106 high_risk",
        "T-108 tier_not_allowed",
        "T-110 unreadable",
    ];
    assert_eq!(findings(&audit), planted);
    assert_eq!(found_at(&audit, "below_threshold"), [2]);
    assert_eq!([&audit["integrity"], &audit["conformance"]], ["unverifiable", "breached"]);
    assert_eq!(audit["dates"], json!({"first": "2026-02-27T09:15:00Z", "last": "2026-03-04T17:55:00Z"}));
    assert_eq!(audit["decisions_by_tier"]["FULL"], json!({"ok": 2, "needs_human_review": 1}));
    assert_says(&audit["unchecked"].to_string(), &["has no intent"]);
}

#[test]
fn the_breaches_planted_in_nested_json_are_found_exactly_under_a_teams_own_policy() {
    let desk = Desk::new();
    let rows = [
        nested_row("sound", &[]),
        nested_row("low", &[("/checks/1/value", json!(0.91))]),
        nested_row("held", &[("/checks/1/value", json!(0.5)), ("/result/auto", json!(false))]),
        nested_row("reviewed", &[("/checks/1/value", json!(0.5)), ("/result/by", json!("desk 4"))]),
        nested_row("robot", &[("/checks/1/value", json!(0.5)), ("/result/by", json!("System"))]),
        nested_row("deployed", &[("/request/goal", json!("deploy"))]),
        nested_row("lite", &[("/route/lane", json!("LITE"))]),
        nested_row("inflated", &[("/checks/1/value", json!(0.99))]),
        nested_row("split", &[("/judges/kea", json!(1.0)), ("/judges/moa", json!(0.86))]),
        nested_row("alone", &[("/judges/moa", Value::Null)]),
    ];
    desk.write("map.toml", NESTED_MAP);
    desk.write("policy.toml", OWN_POLICY);
    desk.write("log.jsonl", rows.iter().join("\n"));
    desk.write("log.json", json!({"meta": {}, "data": {"runs": rows}}).to_string());
    let planted = [
        "low below_threshold",
        "robot below_threshold",
        "deployed below_threshold",
        "deployed deploy",
        "lite tier_not_allowed",
        "inflated mismatch",
        "split no_consensus",
        "alone no_consensus",
        "alone unverified",
    ];
    for log in ["log.jsonl", "log.json"] {
        assert_eq!(
            findings(&desk.json(1, &format!("replay {log} --map map.toml --policy policy.toml"))),
            planted
        );
    }
    assert_says(&desk.expect(2, "replay log.jsonl --map map.toml").err, &["map.toml", "line", "kea"]);
}

#[test]
fn a_row_or_a_value_that_cannot_be_read_withholds_the_pass() {
    let desk = Desk::new();
    desk.write("map.toml", "[fields]\ngi = 'gi'\ndecision = 'd'\ntier = 'tier'");
    for (row, code, conformance) in [
        ("0.99,ok,ONE", 0, "conforms"),
        ("0.2,fine,ONE", 1, "unverifiable"),
        ("99,ok,ONE", 1, "unverifiable"),
        ("0.2,ok", 1, "unverifiable"),
        ("0.2,ok,", 1, "breached"),
        ("0.2,,ONE", 0, "unverifiable"),
        (",ok,ONE", 0, "unverifiable"),
    ] {
        desk.write("log.csv", format!("gi,d,tier\n0.99,ok,ONE\n{row}\n0.98,ok,ONE\n"));
        let audit = desk.json(code, "replay log.csv --map map.toml");
        assert!(audit["conformance"] == conformance && audit["records"] == 3, "{row}");
    }
}

#[test]
fn a_map_that_would_check_less_than_it_says_is_refused() {
    let desk = Desk::new();
    desk.write("log.csv", "when,gi,d\n01/02/2026,0.99,ok\n");
    for (map, complaint) in [
        ("[fields]\ngi = 'score'\ndecision = 'd'", "score"),
        ("[fields]\ngi = ['a', 'b']\ndecision = 'd'", "`a`"),
        ("[fields]\ngi = 'gi'\ndecison = 'd'", "decision"),
        ("[fields]\ndecision = 'd'\n[values.decision]\nyes = 'okay'", "okay"),
        ("[fields]\ndecision = 'd'\n[values.risk]\nh = 'HIGH'", "no effect"),
        ("[fields]\ndecision = 'd'\ntime = 'when'", "time_format"),
    ] {
        desk.write("map.toml", map);
        assert_says(&desk.expect(2, "replay log.csv --map map.toml").err, &[complaint]);
    }
    desk.write(
        "map.toml",
        "time_format = '%m/%d/%Y'\ntime_zone = '-05:00'\n[fields]\ndecision = 'd'\ntime = 'when'",
    );
    assert_eq!(desk.json(0, "replay log.csv --map map.toml")["dates"]["first"], "2026-01-02T05:00:00Z");
}

#[test]
fn a_log_that_the_map_is_meant_for_is_never_skipped_in_its_folder() {
    let desk = Desk::new();
    desk.write("map.toml", "[fields]\ntime = 'when'\ngi = 's'\ndecision = 'res'");
    desk.write("logs/january.csv", "when,s,res\n25/01/2026,0.99,ok\n");
    desk.write("logs/staff.csv", "when,desk\n25/01/2026,4\n");
    desk.expect(0, "replay logs --map map.toml");
    for text in ["when,s,res\n03/02/2026,0.1,ok\n", "when,score,res\n23/02/2026,0.1,ok\n"] {
        desk.write("logs/february.csv", text);
        assert_eq!(desk.json(1, "replay logs --map map.toml")["findings"][0]["file"], "logs/february.csv");
    }
}

#[test]
fn no_approval_hides_in_a_second_list_a_second_domain_or_behind_a_name() {
    let desk = Desk::new();
    let fields = "[fields]\ngi = 'gi'\ndecision = 'd'\ndomain = 'area'\nreviewer = 'by'";
    desk.write("map.toml", fields);
    let row = |gi: f64, area: &str, by: &str| json!({"gi": gi, "d": "ok", "area": area, "by": by});
    desk.write(
        "log",
        json!({"first": [row(0.99, "", ""), row(0.98, "", "")], "second": [row(0.2, "", "")]}).to_string(),
    );
    assert_says(
        &desk.expect(2, "replay log --map map.toml").err,
        &["more than one list", "$['first','second'][*]"],
    );
    desk.write("both.toml", format!("rows = \"$['first','second'][*]\"\n{fields}"));
    assert_eq!(findings(&desk.json(1, "replay log --map both.toml")), ["3 below_threshold"]);
    desk.write("log", row(0.99, "travel; Finance", "n/a").to_string());
    assert_eq!(findings(&desk.json(1, "replay log --map map.toml")), ["1 high_risk_domain"]);
    desk.write("log", row(0.2, "travel", "pending").to_string());
    assert_eq!(desk.json(0, "replay log --map map.toml")["conformance"], "unverifiable");
}

#[test]
fn an_unknown_log_gets_a_starter_map_that_works() {
    let desk = Desk::new();
    let row = |id: &str, score: f64, verdict: &str| json!({"requestId": id, "timestamp": "2026-03-01T10:00:00Z", "gi": score, "gate": {"verdict": verdict, "level": "DVA.ONE"}});
    desk.write(
        "log.jsonl",
        [row("a", 0.97, "AUTO_APPROVED"), row("b", 0.61, "AUTO_APPROVED"), row("c", 0.5, "SENT_TO_HUMAN")]
            .iter()
            .join("\n"),
    );
    let refused = desk.expect(2, "replay log.jsonl");
    assert_says(&refused.err, &["--map"]);
    desk.write("map.toml", refused.out);
    assert_eq!(findings(&desk.json(1, "replay log.jsonl --map map.toml")), ["b below_threshold"]);
}

#[test]
fn a_period_narrows_the_rules_and_not_the_chain() {
    let desk = Desk::new();
    let audit = desk.json(1, &format!("{HELPDESK} --since 2026-02-28 --until 2026-03-02"));
    assert_eq!(findings(&audit), ["T-104 high_risk_domain", "T-106 high_risk"]);
    assert!(audit["period"]["outside"] == 6 && audit["gi"]["count"] == 4);
    assert_says(&desk.expect(2, &format!("{HELPDESK} --since 2030-01-01")).err, &["2026-03-04"]);
    desk.write("chain", desk.read("fixtures/services/civic-chain.json").replace("evt_003", "evt_00x"));
    assert_eq!(desk.json(1, "replay chain --since 2030-01-01")["integrity"], "broken");
}

#[test]
fn a_sample_holds_only_approvals_and_depends_on_the_seed_and_not_on_the_order_of_rows() {
    let desk = Desk::new();
    let rows = (0..400).map(|id| format!("r{id},0.99,{}", ["ok", "blocked"][id % 2])).collect_vec();
    desk.write("map.toml", "[fields]\nid = 'id'\ngi = 'gi'\ndecision = 'd'");
    let ids = |rows: &[String], seed: u64| {
        desk.write("log.csv", format!("id,gi,d\n{}", rows.join("\n")));
        desk.expect(0, &format!("replay log.csv --map map.toml --sample 40 --seed {seed} --out o"));
        let sample = desk.read("o/sample.csv");
        assert!(
            sample.lines().next().unwrap().ends_with(",correct")
                && sample.lines().skip(1).all(|row| row.ends_with(','))
        );
        sample
            .lines()
            .skip(1)
            .map(|row| row[1..].split(',').next().unwrap().parse::<usize>().unwrap())
            .sorted()
            .collect_vec()
    };
    let drawn = ids(&rows, 1);
    assert!(drawn.len() == 40 && drawn.iter().all_unique() && drawn.iter().all(|id| id % 2 == 0));
    assert!((10..=30).contains(&drawn.iter().filter(|id| **id < 200).count()));
    assert_eq!(ids(&rows.iter().rev().cloned().collect_vec(), 1), drawn);
    assert_ne!(ids(&rows, 2), drawn);
}
