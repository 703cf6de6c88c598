//! What the real Mobius services wrote, and the specification's own schema.

use crate::support::*;
use crate::{desk, reference};
use serde_json::{Value, json};

fn ledgers() -> (Desk, Value) {
    let desk = desk("data/ledgers");
    let facts = serde_json::from_str(&desk.read("ledgers/expected.json")).unwrap();
    (desk, facts)
}

#[track_caller]
fn assert_gi(audit: &Value, facts: &Value) {
    for field in ["count", "min", "median", "max"] {
        assert!((number(&audit["gi"][field]) - number(&facts[field])).abs() < 1e-9, "{field}");
    }
}

#[test]
fn the_sound_chain_is_intact_and_the_forked_one_shows_every_fork() {
    let (desk, facts) = ledgers();
    let sound = desk.json(0, "replay ledgers/civic-chain.json --tip ledgers/civic-chain-info.json");
    assert_eq!(sound["integrity"], "intact");
    assert_gi(&sound, &facts["civic-chain.json"]["payload_gi"]);
    assert_eq!(desk.json(0, "replay ledgers/civic-chain-default-page.json")["integrity"], "partial");
    let forked = desk.json(1, "replay ledgers/civic-chain-forked.json");
    assert_eq!(
        json!(found_at(&forked, "fork")),
        facts["civic-chain-forked.json"]["link_not_to_preceding_event_positions"]
    );
    assert!(found_at(&forked, "hash").is_empty());
}

#[test]
fn the_reserve_blocks_verify_run_backwards_and_diverge() {
    let (desk, facts) = ledgers();
    let audit = desk.json(1, "replay ledgers/reserve-blocks");
    assert!(
        audit["integrity"] == "intact" && audit["records"] == 194 && items(&audit["findings"]).len() == 3
    );
    assert_says(
        &audit["findings"].to_string(),
        &["backwards: block 3 ", "backwards: block 34 ", "backwards: block 132 "],
    );
    assert_gi(&audit, &facts["reserve-blocks/"]["gi"]);
    let both = desk.json(1, "replay ledgers/reserve-blocks ledgers/reserve-blocks-earlier");
    assert_says(&both["findings"].to_string(), &["diverged by block 101"]);
}

#[test]
fn every_heartbeat_is_read() {
    let (desk, facts) = ledgers();
    let audit = desk.json(0, "replay ledgers/heartbeats");
    assert_eq!(audit["records"], 1235);
    assert_gi(&audit, &facts["heartbeats/"]["gi"]);
}

#[test]
fn the_brokers_breaches_are_found_at_their_lines() {
    let (desk, facts) = ledgers();
    let (audit, facts) =
        (desk.json(1, "replay ledgers/broker-attestations.jsonl"), &facts["broker-attestations.jsonl"]);
    assert_eq!(audit["integrity"], "records_only");
    assert_gi(&audit, &facts["gi"]);
    for (code, fact) in [
        ("tier_not_allowed", "tier_not_allowed_for_kind"),
        ("high_risk", "full_high_risk_approved_without_human"),
        ("blocked", "hive_approved_under_4_engines"),
        ("unverified", "one_approved_without_claude"),
    ] {
        assert_eq!(json!(found_at(&audit, code)), facts["breaches"][fact]["lines"], "{code}");
    }
    assert_eq!(audit["finding_counts"]["tier_not_allowed R3 laxer"], 40);
    assert_eq!(found_at(&audit, "critical").len(), 51);
    assert_eq!(found_at(&audit, "below_threshold").len(), 61);

    let replies = desk.json(1, "replay ledgers/broker-replies.jsonl");
    assert!(replies["records"] == 794 && replies["conformance"] == "breached");
    assert!(found_at(&replies, "tier_not_allowed").len() >= 92 && found_at(&replies, "critical").len() >= 51);
}

#[test]
fn each_ledger_that_once_got_a_wrong_verdict_gets_the_right_one() {
    let desk = desk("faults/ledgers");
    for (inputs, code, integrity, says) in [
        ("hidden", 1, "broken", "erased.jsonl"),
        ("rewritten/old.jsonl rewritten/new.jsonl", 1, "broken", "diverged at decision 2"),
        ("pages/p0.json pages/p2.json", 1, "broken", "a gap"),
        ("pages/p0.json pages/p1.json pages/p2.json pages/p3.json", 0, "intact", "p3.json"),
        ("same-second.json", 0, "intact", "civic_ledger_export"),
        ("filtered", 0, "intact", "subset"),
        ("known-gaps", 1, "partial", "blocks 3 to 6"),
        ("context-domain.jsonl", 1, "unverifiable", "high_risk_domain"),
    ] {
        let audit = desk.json(code, &format!("replay ledgers/{}", inputs.replace(' ', " ledgers/")));
        assert_eq!(audit["integrity"], integrity, "{inputs}");
        assert_says(&audit.to_string(), &[says]);
    }
    desk.write("map.toml", desk.expect(2, "replay ledgers/own-log.jsonl").out);
    assert_eq!(
        found_at(&desk.json(1, "replay ledgers/own-log.jsonl --map map.toml"), "below_threshold"),
        [1, 2]
    );
}

/// Needs `check-jsonschema` on the path.
#[test]
fn exported_events_and_our_scenarios_are_valid_by_their_schemas() {
    let desk = desk("spec").with(&repository().join("scenarios"));
    let schema: Value = serde_json::from_str(&desk.read("spec/dva_event_ledger.schema.json")).unwrap();
    desk.write("examples.json", schema["examples"].to_string());
    desk.expect(0, "replay examples.json");
    desk.expect(2, "replay spec/dva_event_ledger.schema.json");
    desk.expect(0, "run scenarios/11-research/many-faults.toml --decisions 1500 --ledger l");
    let events = desk.expect(0, "export l --format event").out
        + &desk.expect(0, "export fixtures/format-1/ledger.jsonl --format event").out;
    events.lines().enumerate().for_each(|(n, event)| desk.write(format!("events/{n}.json"), event));
    desk.expect(0, "init new");
    let schema = reference().join("spec/dva_event_ledger.schema.json");
    for (schema, folder) in [(schema, "events"), (desk.path("new/scenario.schema.json"), "scenarios")] {
        let files =
            walkdir::WalkDir::new(desk.path(folder)).into_iter().map(|entry| entry.unwrap().into_path());
        let files = files.filter(|path| path.extension().is_some_and(|extension| extension != "snap"));
        let status = std::process::Command::new("check-jsonschema")
            .arg("--schemafile")
            .arg(schema)
            .args(files)
            .status();
        assert!(status.unwrap().success(), "{folder}");
    }
}
