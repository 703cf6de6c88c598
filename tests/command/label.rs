//! `label`, used as a person with a spreadsheet would use it.

use crate::support::*;
use itertools::Itertools;
use serde_json::Value;

const ROUND: &str = "label pool.csv --score judge --alpha 0.1 --batch 150 --out work";

/// A number from 0 to 1 that belongs to a row and a purpose.
pub fn chance(row: usize, purpose: u64) -> f64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&(row as u64).to_le_bytes(), purpose) as f64 / u64::MAX as f64
}

fn score(row: usize) -> f64 {
    (chance(row, 1) * 1e4).floor() / 1e4
}

/// The error rate at a cutoff t is 0.2 (1 - t), so 0.5 is the laxest that keeps to 10%.
fn is_right(row: usize) -> bool {
    chance(row, 2) >= 0.4 * (1.0 - score(row))
}

/// A pool in which the column `row` says which row each is, whatever happens to its id.
fn pool(rows: usize, header: &str, cells: impl Fn(usize) -> String) -> Desk {
    let desk = Desk::new();
    desk.write(
        "pool.csv",
        format!("{header},row\n{}", (0..rows).map(|row| format!("{},{row}\n", cells(row))).join("")),
    );
    desk
}

fn plain_pool(rows: usize) -> Desk {
    pool(rows, "id,judge", |row| format!("{row},{}", score(row)))
}

fn records(desk: &Desk, path: &str) -> Vec<Vec<String>> {
    let text = desk.read(path);
    let records = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes()).into_records();
    records.map(|record| record.unwrap().iter().map(String::from).collect()).collect()
}

fn save(desk: &Desk, path: &str, records: &[Vec<String>], delimiter: u8) {
    let mut file = csv::WriterBuilder::new().delimiter(delimiter).from_path(desk.path(path)).unwrap();
    records.iter().for_each(|record| file.write_record(record).unwrap());
}

fn filled(desk: &Desk, path: &str, truth: impl Fn(usize) -> bool) -> Vec<Vec<String>> {
    let mut records = records(desk, path);
    let row = records[0].iter().position(|name| name == "row").unwrap();
    for record in &mut records[1..] {
        *record.last_mut().unwrap() = u8::from(truth(record[row].parse().unwrap())).to_string();
    }
    records
}

/// Fills in batches until none is asked for, or `rounds` have been filled.
fn label(desk: &Desk, command: &str, rounds: usize, truth: impl Fn(usize) -> bool) -> Value {
    for round in 0.. {
        let ran = desk.run(&format!("{command} --json"));
        assert!(ran.code < 2, "{}", ran.err);
        let found: Value = serde_json::from_str(&ran.out).unwrap();
        match found["next"].as_str().filter(|_| round < rounds) {
            Some(next) => save(desk, next, &filled(desk, next, &truth), b','),
            None => return found,
        }
    }
    unreachable!()
}

#[test]
fn a_few_batches_certify_a_safe_cutoff_that_the_monitor_can_apply() {
    let desk = plain_pool(8000);
    let first = desk.json(0, ROUND);
    assert_eq!(
        (&first["cutoff"], &first["labels"], &first["next"]),
        (&Value::Null, &0.into(), &"work/batch-001.csv".into())
    );
    assert_eq!(records(&desk, "work/batch-001.csv")[0], ["id", "judge", "row", "correct"]);
    assert!(!desk.path("work/certificate.json").exists());

    let found = label(&desk, ROUND, 3, is_right);
    assert!(found["labels"] == 450 && (0.5..0.75).contains(&number(&found["cutoff"])), "{found}");
    assert_eq!(found["results"][0]["cutoff"], found["cutoff"]);
    assert_says(
        &desk.expect(0, ROUND).out,
        &["Approve when judge is at least", "450 labels", "work/batch-004.csv"],
    );
    assert_says(&desk.read("work/report.html"), &["Approve when judge is at least", "The labelling so far"]);
    let watched = desk.json(0, "monitor pool.csv --certificate work/certificate.json");
    assert_eq!(watched["results"][0]["share_approved"]["now"], found["results"][0]["share_approved"]);
}

#[test]
fn a_batch_is_never_replaced_and_a_skipped_row_is_named_and_not_read_past() {
    let desk = plain_pool(4000);
    desk.expect(0, ROUND);
    let mut batch = filled(&desk, "work/batch-001.csv", |_| true);
    let (blank, deleted) = (batch[1][0].clone(), batch.remove(2)[0].clone());
    batch[1][3].clear();
    save(&desk, "work/batch-001.csv", &batch, b',');
    let before = desk.read("work/batch-001.csv");

    let found = desk.json(0, &format!("{ROUND} --force"));
    assert_eq!(
        (&found["cutoff"], &found["labels"], &found["next"]),
        (&Value::Null, &148.into(), &"work/batch-001.csv".into())
    );
    assert_says(
        &desk.expect(0, ROUND).err,
        &[&format!("`{blank}`"), &format!("`{deleted}`"), "mark it wrong"],
    );
    assert!(desk.read("work/batch-001.csv") == before && !desk.path("work/batch-002.csv").exists());

    batch[1][3] = "yes".into();
    save(&desk, "work/batch-001.csv", &batch, b',');
    assert_eq!(desk.json(0, ROUND)["skipped"], serde_json::json!([deleted]));
    assert_eq!(records(&desk, "work/batch-002.csv")[1][0], deleted);
}

#[test]
fn a_batch_is_safe_in_a_spreadsheet_and_is_read_however_that_saved_it() {
    let cells = |row| format!("{row:05},{},\"=1+{row}\nZoë; \"\"said\"\"\"", score(row));
    let [clean, mangled] = [(); 2].map(|()| pool(4000, "id,judge,answer", cells));
    let expected = label(&clean, ROUND, 1, is_right);

    mangled.expect(0, ROUND);
    let mut batch = filled(&mangled, "work/batch-001.csv", is_right);
    assert!(batch[1][2].starts_with("'=1+") && batch[1][2].ends_with("\nZoë; \"said\""), "{:?}", batch[1]);
    batch[1..].reverse();
    for record in &mut batch[1..] {
        record[0] = record[0].trim_start_matches('0').into();
        record[1] = record[1].replace('.', ",");
        record[5] = if record[5] == "1" { "WAHR" } else { "FALSCH" }.into();
    }
    save(&mangled, "work/Copy of batch-001.txt", &batch, b';');
    let utf16 =
        format!("\u{feff}{}", mangled.read("work/Copy of batch-001.txt")).encode_utf16().collect_vec();
    mangled.write("work/Copy of batch-001.txt", utf16.into_iter().flat_map(u16::to_le_bytes).collect_vec());
    mangled.write("work/~$batch-001.xlsx", "a lock file");
    assert_eq!(mangled.json(0, ROUND), expected);
    assert!(expected["cutoff"].is_number());

    save(&mangled, "work/batch-001.csv", &filled(&mangled, "work/batch-001.csv", |_| false), b',');
    assert_says(&mangled.expect(2, ROUND).err, &["opposite label", "Copy of batch-001.txt"]);
}

#[test]
fn nothing_may_change_between_rounds_but_the_order_of_the_pool_and_the_size_of_a_batch() {
    let desk = plain_pool(4000);
    let expected = label(&desk, ROUND, 1, is_right)["cutoff"].take();
    for (command, cause) in [
        (ROUND.replace("0.1", "0.2"), "--alpha 0.1"),
        (format!("{ROUND} --seed 99"), "--seed"),
        (format!("{ROUND} --delta 0.2"), "--delta 0.05"),
        (format!("{ROUND} --start 0.3"), "--start"),
        (format!("{ROUND} --lower-is-better"), "--lower-is-better"),
    ] {
        assert_says(&desk.expect(2, &command).err, &[cause, "another folder"]);
    }
    let mut rows = records(&desk, "pool.csv");
    rows[1..].reverse();
    save(&desk, "pool.csv", &rows, b'\t');
    assert_eq!(desk.json(0, &ROUND.replace("150", "20"))["cutoff"], expected);
    rows[7][1] = "0.12345".into();
    save(&desk, "pool.csv", &rows, b',');
    assert_says(&desk.expect(2, ROUND).err, &["the pool has changed"]);
}

#[test]
fn a_row_that_no_batch_asked_for_is_refused_and_so_are_batches_with_no_plan() {
    let desk = plain_pool(4000);
    desk.expect(0, ROUND);
    desk.write("work/batch-extra.csv", "id,correct\nnobody,1\n");
    assert_says(&desk.expect(2, ROUND).err, &["batch-extra.csv", "line 2", "no batch"]);
    std::fs::remove_file(desk.path("work/plan.json")).unwrap();
    assert_says(&desk.expect(2, ROUND).err, &["plan.json"]);
}

#[test]
fn it_says_when_more_labels_will_not_help_and_why() {
    let backwards = plain_pool(4000);
    let found = label(&backwards, ROUND, 9, |row| chance(row, 2) > 0.4 * score(row));
    assert_eq!(
        (&found["ending"], &found["labels"], &found["cutoff"]),
        (&"above_alpha".into(), &150.into(), &Value::Null)
    );
    assert_says(
        &backwards.expect(1, ROUND).out,
        &["will not help", "over the limit of 10%", "--lower-is-better"],
    );

    assert_says(&plain_pool(25).expect(1, ROUND).out, &["will not help", "too few rows"]);
    let perfect = label(&plain_pool(1000), ROUND, 9, |_| true);
    assert!(perfect["ending"] == "all_certified" && number(&perfect["cutoff"]) < 0.05, "{perfect}");
    let capped = label(&plain_pool(4000), &format!("{ROUND} --budget 200"), 9, is_right);
    assert_eq!((&capped["ending"], &capped["labels"]), (&"budget_spent".into(), &200.into()));
}

#[test]
fn labels_that_the_pool_already_has_are_used_however_they_were_chosen() {
    let known = |row| if score(row) > 0.9 { u8::from(is_right(row)).to_string() } else { String::new() };
    let desk = pool(4000, "id,judge,correct", |row| format!("{row},{},{}", score(row), known(row)));
    assert!(number(&desk.json(0, ROUND)["cutoff"]) >= 0.9);
    let batch = records(&desk, "work/batch-001.csv");
    assert!(
        batch[0] == ["id", "judge", "row", "correct"]
            && batch[1..].iter().all(|record| record[1].parse::<f64>().unwrap() <= 0.9)
    );
}

#[test]
fn it_works_for_ratings_a_fitted_panel_a_tier_and_clusters() {
    let cells = |row| {
        format!("{row},{},{},{},{}", score(row), chance(row, 3) - 7.0, 5 - (score(row) * 5.0) as u8, row / 2)
    };
    let desk = pool(3000, "id,judge,noise,harm,prompt", cells);
    let run = |out: &str, options: &str| {
        let is_right = |row| chance(row, 2) >= if score(row) > 0.6 { 0.01 } else { 0.7 };
        let found = label(
            &desk,
            &format!("label pool.csv --alpha 0.1 --batch 200 --out {out} {options}"),
            3,
            is_right,
        );
        let share = number(&found["results"][0]["share_approved"]);
        assert!((0.15..0.5).contains(&share), "{options}: {found}");
        found
    };
    assert!([1.0, 2.0].contains(&number(&run("a", "--score harm --scale 1..5 --lower-is-better")["cutoff"])));
    let fitted = run("b", "--score judge,noise --scale 0..1,any --combine logistic");
    assert!(number(&fitted["rule"]["combine"]["logistic"]["terms"][0]["weight"]) > 0.0);
    assert_eq!(
        run("c", "--engine claude=judge --engine openai=judge --tier ONE")["results"][0]["scope"],
        "ONE"
    );
    run("d", "--score judge --cluster prompt");
    let prompts = (1..=2).flat_map(|batch| records(&desk, &format!("d/batch-00{batch}.csv")).split_off(1));
    assert!(prompts.map(|record| record[4].clone()).all_unique());
}

#[test]
fn a_folder_and_a_certificate_of_format_1_give_what_they_gave_when_stored() {
    let desk = Desk::new();
    let found = desk.json(0, "label fixtures/format-1/pool.csv --score a,b --combine logistic --alpha 0.2 --seed 5 --out fixtures/format-1/labelling");
    let stored: Value = serde_json::from_str(&desk.read("fixtures/format-1/certificate.json")).unwrap();
    let written: Value =
        serde_json::from_str(&desk.read("fixtures/format-1/labelling/certificate.json")).unwrap();
    assert_eq!((&written["rule"], &written["cutoffs"]), (&stored["rule"], &stored["cutoffs"]));
    assert!(found["labels"] == 300 && found["cutoff"].is_number());
    let watched =
        desk.json(0, "monitor fixtures/format-1/pool.csv --certificate fixtures/format-1/certificate.json");
    assert_eq!(watched["results"][0]["approved"], stored["cutoffs"][0]["approved"]);

    let tiers: Value =
        serde_json::from_str(&desk.read("fixtures/format-1/certificate-of-tiers.json")).unwrap();
    let watched =
        desk.json(0, "monitor fixtures/scores.csv --certificate fixtures/format-1/certificate-of-tiers.json");
    let certified = items(&tiers["cutoffs"]).iter().filter(|cutoff| cutoff["cutoff"].is_number());
    let approved = |cutoff: &Value| (cutoff["tier"].clone(), cutoff["approved"].clone());
    assert_eq!(
        items(&watched["results"]).iter().map(approved).collect_vec(),
        certified.map(approved).collect_vec()
    );
}
