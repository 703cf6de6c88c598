//! Auditing files in the Mobius services' formats.

use crate::support::*;
use itertools::Itertools;
use serde_json::{Value, json};

const CHAIN: &str = "fixtures/services/civic-chain.json";

fn events(desk: &Desk) -> Vec<String> {
    desk.read(CHAIN)
        .lines()
        .filter(|line| line.contains("event_id"))
        .map(|line| line.trim_end_matches(',').into())
        .collect()
}

fn page<'a>(events: impl Iterator<Item = &'a String>) -> String {
    format!("{{\"events\":[{}]}}", events.format(","))
}

#[test]
fn a_folder_gets_a_verdict_for_each_file_and_lists_what_it_skipped() {
    let desk = Desk::new();
    desk.write("fixtures/services/notes.txt", "not a ledger");
    let audit = desk.json(1, "replay fixtures/services --out audit");
    let verdicts: Value = items(&audit["sources"]).iter().map(|source| source["integrity"].clone()).collect();
    assert_eq!(
        verdicts,
        json!(["records_only", "intact", "unverifiable", "unverifiable", "unverifiable", "intact", "intact"])
    );
    assert_eq!([found_at(&audit, "below_threshold"), found_at(&audit, "high_risk")], [[3], [4]]);
    assert_says(&audit["skipped"].to_string(), &["notes.txt"]);
    assert_eq!(desk.read("audit/findings.csv").lines().count(), 3);

    desk.write("accepted", "below_threshold\n");
    desk.expect(1, "replay fixtures/services --accept accepted");
    desk.write("accepted", "below_threshold\nhigh_risk H1 laxer  # known\n");
    desk.expect(0, "replay fixtures/services --accept accepted");
}

#[test]
fn pages_of_a_chain_join_in_either_order() {
    let desk = Desk::new();
    let events = events(&desk);
    desk.write("old.json", page(events[..4].iter().rev()));
    desk.write("new.json", page(events[4..].iter().rev()));
    assert_eq!(desk.json(0, "replay new.json")["integrity"], "partial");
    assert_eq!(desk.json(0, "replay new.json old.json")["integrity"], "intact");
}

#[test]
fn an_edit_a_gap_and_a_cut_tail_are_told_apart() {
    let desk = Desk::new();
    let events = events(&desk);
    desk.write("t", desk.read(CHAIN).replace("evt_003", "evt_00x"));
    assert_eq!(found_at(&desk.json(1, "replay t"), "hash"), [3]);
    desk.write("t", page(events[..2].iter().chain(&events[3..])));
    assert_eq!(found_at(&desk.json(1, "replay t"), "link"), [3]);
    desk.write("t", page(events[..7].iter()));
    let tip = serde_json::from_str::<Value>(&events[7]).unwrap()["event_hash"].take();
    desk.expect(0, &format!("replay {CHAIN} --tip {tip}"));
    assert_eq!(found_at(&desk.json(1, &format!("replay t --tip {tip}")), "truncated"), [7]);
}

#[test]
fn a_bad_record_is_a_finding_and_the_rest_are_still_audited() {
    let desk = Desk::new();
    desk.write("t", format!("{{\"task_id\": \n{}", desk.read("fixtures/services/attestations.jsonl")));
    let audit = desk.json(1, "replay t");
    assert_eq!([found_at(&audit, "unreadable"), found_at(&audit, "high_risk")], [[1], [5]]);
}

#[test]
fn a_block_that_is_missing_from_the_manifests_count_shows() {
    let (desk, file) = (Desk::new(), "fixtures/services/reserve/blk0000.dat");
    desk.write(file, desk.read(file).lines().take(5).join("\n"));
    assert_ne!(desk.json(1, "replay fixtures/services/reserve")["integrity"], "intact");
}

#[test]
fn a_damaged_heartbeat_in_a_folder_is_a_finding_and_is_not_skipped() {
    let (desk, file) = (Desk::new(), "fixtures/services/heartbeats/beat-2.json");
    desk.write(file, desk.read(file).replace("0.83", "NaN"));
    assert_eq!(desk.json(1, "replay fixtures/services/heartbeats")["findings"][0]["code"], "unreadable");
}

#[test]
fn a_record_cannot_leave_the_chain_by_naming_no_parent() {
    let desk = Desk::new();
    let mut events = events(&desk);
    let hash = const_hex::encode(<sha2::Sha256 as sha2::Digest>::digest("itcl{}2026-03-02T09:02:30Zx"));
    let forged = json!({"event_id": "i", "event_type": "t", "civic_id": "c", "lab_source": "l", "payload": {}, "timestamp": "2026-03-02T09:02:30Z", "previous_hash": "x", "event_hash": hash});
    events[3] = forged.to_string();
    desk.write("t", page(events.iter()));
    let audit = desk.json(1, "replay t");
    assert!(found_at(&audit, "link") == [4] && found_at(&audit, "hash").is_empty());
}

#[test]
fn no_record_vanishes_behind_a_cut_a_stray_bracket_or_a_second_list() {
    let desk = Desk::new();
    let records = json_lines(&desk.read("fixtures/services/attestations.jsonl"));
    let [first, second] = [0, 1].map(|index| format!("{:#}\n", records[index]));
    let chain = page(events(&desk).iter());
    for (text, code) in [
        (format!("{first}{}", &second[..80]), "truncated"),
        (format!("{first}]{second}"), "unreadable"),
        (format!("{},\"events\":[{{}}]}}", chain.strip_suffix('}').unwrap()), "unreadable"),
        (chain[..chain.len() - 80].to_owned(), "truncated"),
    ] {
        desk.write("t", text);
        assert_eq!(desk.json(1, "replay t")["findings"][0]["code"], code);
    }
}

#[test]
fn under_trust_a_file_that_nobody_signed_fails() {
    let audit = Desk::new().json(1, &format!("replay {CHAIN} --trust fixtures/format-1/key.pub"));
    assert_eq!(found_at(&audit, "signature"), [1]);
}

#[test]
fn a_release_that_only_a_human_could_excuse_is_neither_a_pass_nor_a_breach() {
    let desk = Desk::new();
    for (gi, conformance) in [(0.96, "conforms"), (0.3, "unverifiable")] {
        let entry = json!({"id": "e", "sentinels": [], "gi": gi, "intent": "notify", "channels": ["discord"], "hash": "sha256:0"});
        desk.write("t", entry.to_string());
        assert_eq!(desk.json(0, "replay t")["conformance"], conformance);
    }
}

/// Long enough to be cut into pieces, with payloads that look like the start of a record.
#[test]
fn a_long_chain_is_read_whole_whatever_its_payloads_hold() {
    use sha2::Digest;
    let (desk, mut previous) = (Desk::new(), "0".repeat(64));
    let event = |n: usize| {
        let (id, time) = (format!("e{n}"), "2026-03-02T09:00:00Z");
        let inner = vec![r#"{"event_id": "decoy"}"#; if n == 70 { 60_000 } else { n % 400 }].join(", ");
        let hash =
            const_hex::encode(sha2::Sha256::digest(format!(r#"{id}tcl{{"in": [{inner}]}}{time}{previous}"#)));
        let payload: Value = serde_json::from_str(&format!(r#"{{"in": [{inner}]}}"#)).unwrap();
        let parent = std::mem::replace(&mut previous, hash.clone());
        json!({"event_id": id, "event_type": "t", "civic_id": "c", "lab_source": "l", "payload": payload, "timestamp": time, "previous_hash": parent, "event_hash": hash}).to_string()
    };
    let events: Vec<_> = (0..800).map(event).collect();
    desk.write("t", page(events.iter()));
    let audit = desk.json(0, "replay t");
    assert!(audit["records"] == 800 && audit["integrity"] == "intact");
    desk.write("t", page(events.iter()).replace("\"e700\"", "\"e007\""));
    assert_eq!(found_at(&desk.json(1, "replay t"), "hash"), [701]);
}
