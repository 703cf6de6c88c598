//! The EPICON feed, day ledgers, readings of GI, and a broker's replies.

use super::findings;
use crate::support::*;
use serde_json::{Value, json};

#[test]
fn the_feeds_hashes_verify_and_an_edit_or_a_removed_hash_shows() {
    let (desk, feed) = (Desk::new(), "fixtures/mobius/feed.json");
    let audit = desk.json(0, &format!("replay {feed}"));
    assert_eq!(audit["hashes"], json!({"verified": 2, "failed": 0, "absent": 1}));
    assert_eq!(audit["integrity"], "unverifiable");
    desk.write("edited", desk.read(feed).replace("a gauge", "a door"));
    assert_eq!(findings(&desk.json(1, "replay edited")), ["E2 hash"]);
    desk.write("stripped", desk.read(feed).replacen("source_hash", "note", 1));
    assert_eq!(findings(&desk.json(1, "replay stripped")), ["E3 hash"]);
}

#[test]
fn a_day_ledger_is_sound_failing_or_incomplete() {
    let (line, part) =
        ("replay fixtures/mobius/days", |name: &str| format!("fixtures/mobius/days/2026-02-01.{name}.json"));
    let desk = Desk::new();
    let audit = desk.json(0, line);
    assert!(
        audit["integrity"] == "records_only"
            && audit["hashes"]["verified"] == 2
            && items(&audit["skipped"]).is_empty()
    );

    // With an odd number of leaves, a copy of the last leaves the root as it was.
    let [echoes, seal] =
        ["echo", "seal"].map(|name| serde_json::from_str::<Value>(&desk.read(&part(name))).unwrap());
    for edited in [json!([echoes[0], seal]), json!([{"type": "sweep"}])] {
        desk.write(part("echo"), edited.to_string());
        assert_eq!(findings(&desk.json(1, line)), ["2026-02-01 hash"]);
    }
    std::fs::remove_file(desk.path(part("seed"))).unwrap();
    let audit = desk.json(1, &format!("replay {}", part("ledger")));
    assert!(findings(&audit) == ["2026-02-01 truncated"] && audit["integrity"] == "partial");
}

#[test]
fn readings_come_from_three_formats_and_a_bad_time_does_not_break_integrity() {
    let desk = Desk::new();
    desk.write(
        "r/beat.json",
        json!({"timestamp": "2026-03-01T08-04-20Z", "signals": {"gi": 0.7}}).to_string(),
    );
    desk.write("r/close.json", json!({"timestamp": "2026-03-02T03:00:00Z", "gi_final": 0.8}).to_string());
    desk.write(
        "r/history.json",
        json!({"generated_at": "2026-03-03T03:00:00Z", "integrity": {"gi": 0.9}}).to_string(),
    );
    let audit = desk.json(1, "replay r");
    assert_eq!(audit["gi"], json!({"count": 3, "min": 0.7, "median": 0.8, "max": 0.9}));
    assert!(findings(&audit) == ["1 unreadable"] && audit["integrity"] == "unverifiable");
}

#[test]
fn a_record_that_holds_a_decision_is_never_a_heartbeat() {
    let (desk, beat) = (Desk::new(), json!({"timestamp": "2026-03-01T08:00:00Z", "gi": 0.5}));
    for (key, value) in [
        ("decision", json!("ok")),
        ("status", json!("shipped")),
        ("auto_approved", json!(true)),
        ("gate", json!({"decision": 1})),
    ] {
        let mut record = beat.clone();
        record[key] = value;
        desk.write("alone", record.to_string());
        assert_says(&desk.expect(2, "replay alone").out, &["[fields]"]);
        desk.write("later", format!("{beat}\n{record}\n"));
        assert_eq!(findings(&desk.json(1, "replay later")), ["2 unreadable"]);
    }
}

#[test]
fn a_replys_domain_counts_wherever_the_request_has_it() {
    let desk = Desk::new();
    let response = json!({"taskId": "t", "status": "ok", "kind": "GENERAL", "risk": "LOW", "dvaTier": "ONE", "giScore": 0.99});
    for (request, code) in [
        (json!({"context": {"domain": " Finance"}}), 1),
        (json!({"domain": "travel", "context": {"domain": "health"}}), 1),
        (json!({"domain": "health", "context": "some text"}), 1),
        (json!({"context": {"domain": "travel"}}), 0),
    ] {
        desk.write("replies", json!({"request": request, "response": response}).to_string());
        assert_eq!(found_at(&desk.json(code, "replay replies"), "high_risk_domain").len(), code as usize);
    }
}
