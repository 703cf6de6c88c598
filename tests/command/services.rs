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
