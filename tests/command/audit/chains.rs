//! Chains, however the service cut, ordered or filtered them.

use super::{findings, sha256};
use crate::seeded::for_all;
use crate::support::*;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

/// One event at each of these milliseconds, of three types in turn.
fn chain(name: &str, times_ms: impl IntoIterator<Item = i64>) -> Vec<Value> {
    let mut previous = "0".repeat(64);
    let event = |(number, time_ms): (usize, i64)| {
        let time = jiff::Timestamp::from_millisecond(1_770_000_000_000 + time_ms).unwrap().to_string();
        let (id, kind, who) =
            (format!("{name}{number}"), ["opened", "paid", "closed"][number % 3], format!("c{}", number % 2));
        let lab = format!("l{}", number % 5);
        let hash = sha256(&format!("{id}{kind}{who}{lab}{{}}{time}{previous}"));
        let parent = std::mem::replace(&mut previous, hash.clone());
        json!({"event_id": id, "event_type": kind, "civic_id": who, "lab_source": lab, "payload": {}, "timestamp": time, "previous_hash": parent, "event_hash": hash})
    };
    times_ms.into_iter().enumerate().map(event).collect()
}

fn slow_chain(count: i64) -> Vec<Value> {
    chain("e", (0..count).map(|number| 2000 * number + 300))
}

fn page(events: &[Value]) -> String {
    json!({"events": events, "count": events.len()}).to_string()
}

/// The newest second first, and within it the oldest event first.
fn as_the_service_lists(events: &[Value]) -> Vec<Value> {
    let second = |event: &Value| event["timestamp"].as_str().unwrap()[..19].to_owned();
    events.iter().cloned().sorted_by_key(|event| std::cmp::Reverse(second(event))).collect()
}

#[test]
fn an_untouched_export_is_intact_however_it_was_paged_and_saved() {
    let steps = proptest::collection::vec(prop_oneof![Just(100), Just(700), Just(3000)], 4..30);
    for_all(20, (steps, 1..7_usize, any::<bool>()), |(steps, size, newest_first)| {
        let desk = Desk::new();
        let events =
            chain("e", steps.iter().scan(0, |time, step| Some(*time + step).inspect(|next| *time = *next)));
        let listed = if newest_first { as_the_service_lists(&events) } else { events };
        let pages = listed.chunks(size).map(page).chain([page(&[])]).collect_vec();
        pages.iter().enumerate().for_each(|(number, text)| desk.write(format!("pages/{number}.json"), text));
        desk.write("joined.json", pages.iter().rev().join("\n"));
        desk.write("slurped.json", format!("[{}]", pages.join(",")));
        desk.write("whole.json", page(&listed));
        for input in ["pages", "joined.json", "slurped.json", "whole.json", "whole.json pages"] {
            assert_eq!(desk.json(0, &format!("replay {input}"))["integrity"], "intact", "{input}");
        }
        for number in 0..pages.len().min(3) - 1 {
            let alone = desk.run(&format!("replay pages/{number}.json"));
            assert!(
                alone.out.contains("Integrity: ") && !alone.out.contains("Integrity: broken"),
                "{}",
                alone.out
            );
        }
    });
}

#[test]
fn a_missing_page_is_a_gap_and_a_missing_start_is_not() {
    let desk = Desk::new();
    for (number, events) in slow_chain(12).chunks(3).enumerate() {
        desk.write(format!("p{number}"), page(&as_the_service_lists(events)));
    }
    assert_eq!(findings(&desk.json(1, "replay p3 p0 p1")), ["e9 link"]);
    assert_eq!(findings(&desk.json(1, "replay p1 p3")), ["e9 link"]);
    assert_eq!(desk.json(0, "replay p2 p1 p3")["integrity"], "partial");
    let events = slow_chain(12);
    desk.write("info", json!({"chain_length": 12, "genesis_hash": events[0]["event_hash"], "latest_hash": events[11]["event_hash"]}).to_string());
    assert_eq!(findings(&desk.json(1, "replay p1 p2 p3 info")), ["1 truncated"]);
    desk.write("saved/p0", desk.read("p0"));
    desk.write("saved/p1", r#"{"detail": "Internal Server Error"}"#);
    assert_eq!(findings(&desk.json(1, "replay saved")), ["1 unreadable"]);
    desk.write("joined", desk.read("p0") + &desk.read("p2"));
    assert_eq!(findings(&desk.json(1, "replay joined")), ["e6 link"]);
}

#[test]
fn a_dropped_repeated_or_swapped_event_shows_even_beside_a_whole_copy() {
    let (desk, events) = (Desk::new(), slow_chain(14));
    desk.write("whole", page(&events));
    for_all(30, (0..3, any::<Index>(), any::<bool>()), |(change, at, newest_first)| {
        let (mut changed, at) = (events.clone(), 1 + at.index(events.len() - 2));
        match change {
            0 => drop(changed.remove(at)),
            1 => changed.insert(at, events[at].clone()),
            _ => changed.swap(at, at + 1),
        }
        if newest_first {
            changed.reverse();
        }
        desk.write("changed", page(&changed));
        for inputs in ["changed", "changed whole"] {
            let audit = desk.json(1, &format!("replay {inputs}"));
            // Alone, a hole beside the first or last event may be where the page was cut.
            let may_be_cut =
                change == 0 && newest_first && inputs == "changed" && [1, events.len() - 2].contains(&at);
            assert_eq!(audit["sources"][0]["integrity"], if may_be_cut { "partial" } else { "broken" });
            assert!(
                items(&audit["findings"])
                    .iter()
                    .all(|found| found["file"] == "changed" && found["code"] == "link")
            );
        }
    });
}

#[test]
fn a_filtered_export_is_a_subset_unless_it_omits_what_its_filter_keeps() {
    let (desk, events) = (Desk::new(), slow_chain(15));
    let mut closed = events.iter().filter(|event| event["event_type"] == "closed").cloned().collect_vec();
    desk.write("whole", page(&events));
    desk.write("closed", page(&as_the_service_lists(&closed)));
    let audit = desk.json(0, "replay closed whole");
    assert_eq!(audit["comparisons"], json!([{"file": "closed", "relation": "subset", "other": "whole"}]));
    assert_eq!(desk.json(1, "replay closed")["integrity"], "partial");
    closed.remove(2);
    desk.write("closed", page(&closed));
    assert_eq!(findings(&desk.json(1, "replay closed whole")), ["e11 link"]);
}

#[test]
fn pages_merged_into_one_list_are_intact_in_any_order_of_pages() {
    let (desk, events) = (Desk::new(), slow_chain(14));
    desk.write("merged", page(&events.chunks(4).rev().flatten().cloned().collect_vec()));
    assert_eq!(desk.json(0, "replay merged")["integrity"], "intact");
}

#[test]
fn separate_chains_are_not_compared_and_a_rewritten_one_has_diverged() {
    let desk = Desk::new();
    desk.write("a", page(&slow_chain(5)));
    desk.write("b", page(&chain("other", (0..5).map(|number| 2000 * number))));
    desk.write("rewritten", page(&chain("e", [300, 2300, 4400, 6300, 8300])));
    desk.expect(0, "replay a b");
    assert_eq!(findings(&desk.json(1, "replay a rewritten")), ["e2 diverged"]);
}

/// A folder of blocks with these numbers, whose manifest declares those gaps.
fn write_blocks(desk: &Desk, numbers: &[u64], known_gaps: &[u64]) {
    let (mut previous, mut text) = ("0".repeat(64), String::new());
    for (index, number) in numbers.iter().enumerate() {
        let mut block = json!({"block_id": format!("b{index}"), "block_number": number, "mic_value": 50, "sealed_at": "2026-01-01T00:00:00Z", "cycle": "C-1", "seal_quorum": [], "gi_at_seal": 0.9, "source_entries": 1, "prev_hash": previous});
        previous = format!("sha256:{}", sha256(&format!("{block}{previous}")));
        block["block_hash"] = json!(previous);
        text += &format!("{block}\n");
    }
    let listed = json!({"sha256": sha256(&text), "block_count": numbers.len()});
    let manifest = json!({"total_blocks": numbers.len(), "chain_tip_hash": previous, "files": {"blk0000.dat": listed}, "known_gaps": known_gaps});
    desk.write("blocks/blk0000.dat", text);
    desk.write("blocks/MANIFEST.json", manifest.to_string());
}

#[test]
fn block_numbers_that_repeat_or_skip_are_findings_and_a_declared_gap_is_named() {
    let desk = Desk::new();
    write_blocks(&desk, &[1, 2, 3], &[]);
    desk.expect(0, "replay blocks");
    for (numbers, declared, integrity, message) in [
        (&[1, 2, 2, 3][..], &[][..], "broken", "a repeat"),
        (&[1, 2, 5], &[], "broken", "skip blocks 3 to 4"),
        (&[1, 2, 5], &[3], "broken", "skip blocks 3 to 4"),
        (&[1, 2, 5], &[3, 4], "partial", "leaves out blocks 3 to 4"),
        (&[3, 4], &[], "partial", "skip blocks 1 to 2"),
    ] {
        write_blocks(&desk, numbers, declared);
        let audit = desk.json(1, "replay blocks");
        assert_eq!(audit["integrity"], integrity, "{message}");
        assert_says(&audit["findings"].to_string(), &[message]);
    }
}
