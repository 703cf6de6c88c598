//! `monitor`, on tables and on ledgers.

use crate::label::chance;
use crate::support::*;
use itertools::Itertools;

const WATCH: &str = "monitor audits.csv --certificate calibration/certificate.json";

/// Ratings of 1 to 5, in which 4s and 5s are wrong at the given rate, and the others half the time.
fn rows(ids: std::ops::Range<usize>, rate: f64) -> Vec<String> {
    let row = |id| {
        let stars = 1 + (chance(id, 1) * 5.0) as u8;
        format!(
            "{id},{stars},{}\n",
            if chance(id, 2) < if stars >= 4 { rate } else { 0.5 } { "I" } else { "C" }
        )
    };
    ids.map(row).collect()
}

fn write(desk: &Desk, name: &str, rows: &[String]) {
    desk.write(name, format!("id,stars,grade\n{}", rows.concat()));
}

/// Certifies "approve 4s and 5s" at alpha 0.05.
fn certified() -> Desk {
    let desk = Desk::new();
    write(&desk, "first.csv", &rows(0..4000, 0.02));
    desk.expect(0, "calibrate first.csv --score stars --scale 1..5 --label grade --right C");
    desk
}

#[test]
fn a_growing_file_raises_the_alarm_after_a_break_and_never_takes_it_back() {
    let (desk, mut audits) = (certified(), rows(10_000..15_000, 0.03));
    write(&desk, "audits.csv", &audits);
    let quiet = desk.json(0, WATCH);
    assert!(quiet["alarm"] == false && (1900.0..2100.0).contains(&number(&quiet["audits"])), "{quiet}");
    assert_eq!(quiet["results"][0]["share_approved"]["shifted"], false);

    audits.extend(rows(20_000..22_500, 0.12));
    write(&desk, "audits.csv", &audits);
    let row = desk.json(1, WATCH)["results"][0]["alarm_row"].take();
    assert!(number(&row) > 5000.0);
    assert_says(&desk.expect(1, WATCH).out, &["Alarm", "stars is at least 4", "more than 5%"]);
    assert_says(
        &desk.read("monitoring/report.html"),
        &["Alarm", "Evidence of a break", "Share approved over time"],
    );

    audits.extend(rows(30_000..50_000, 0.0));
    write(&desk, "audits.csv", &audits);
    assert_eq!(desk.json(1, WATCH)["results"][0]["alarm_row"], row);
}

#[test]
fn a_shift_in_the_share_approved_needs_no_labels_and_no_labels_is_not_called_a_pass() {
    let desk = certified();
    desk.write(
        "audits.csv",
        format!("id,stars\n{}", (0..1000).map(|id| format!("{id},{}\n", 3 + id % 3)).join("")),
    );
    assert_says(&desk.expect(0, WATCH).out, &["was not checked", "has shifted", "66.6%"]);
    assert_says(&desk.expect(2, &format!("{WATCH} --min-audits 1")).err, &["--min-audits"]);
    desk.write("audits.csv", "id,stars,label\n1,5,1\n");
    assert_says(&desk.expect(2, WATCH).err, &["--right 'C'", "`label`"]);
    desk.write("audits.csv", "id,rating\n1,5\n");
    assert_says(&desk.expect(2, WATCH).err, &["stars"]);
    assert_eq!(desk.json(0, &format!("{WATCH} --score rating"))["results"][0]["approved"], 1);
}

#[test]
fn sorted_repeated_or_unevenly_audited_rows_raise_no_false_alarm() {
    let (desk, audits) = (certified(), rows(10_000..15_000, 0.03));
    let sorted = |last: &str| audits.iter().cloned().sorted_by_key(|row| row.ends_with(last)).collect_vec();
    write(&desk, "audits.csv", &sorted("C\n"));
    assert_says(&desk.expect(2, WATCH).err, &["sudden break or a file that was sorted"]);
    let by_stars = audits.iter().cloned().sorted_by_key(|row| row.split(',').nth(1).map(String::from));
    write(&desk, "audits.csv", &by_stars.collect_vec());
    assert_says(&desk.expect(0, WATCH).out, &["No alarm", "sorted by their score"]);
    write(&desk, "audits.csv", &sorted("I\n"));
    assert_says(&desk.expect(2, WATCH).err, &["sudden break or a file that was sorted"]);

    write(&desk, "audits.csv", &[&audits[..], &audits[..50]].concat());
    assert_says(&desk.expect(2, WATCH).err, &["repeat"]);

    write(&desk, "audits.csv", &audits.iter().map(|row| row.replace(",5,C", ",5,")).collect_vec());
    assert_says(&desk.expect(2, WATCH).err, &["not an even sample"]);
}

#[test]
fn a_ledger_is_decided_again_by_the_certified_policy_and_its_sample_can_be_monitored() {
    let desk = Desk::new();
    let world = "--set workload.steps_per_run=1 --decisions 1500";
    desk.run("calibrate --set workload.steps_per_run=1 --decisions 10000 --alpha 0.15");
    let watch = |code, audits: &str| desk.json(code, &format!("monitor {audits} --certificate calibration"));
    desk.expect(0, &format!("run {world} --seed 8 --ledger same.jsonl"));
    assert!(number(&watch(0, "same.jsonl")["audits"]) > 200.0);
    desk.expect(0, &format!("run {world} --set workload.wrong_rate=0.7 --ledger worse.jsonl"));
    watch(1, "worse.jsonl");

    desk.run("replay same.jsonl --sample 200 --out audit");
    let sample = desk.read("audit/sample.csv");
    let (header, lines) = sample.split_once('\n').unwrap();
    desk.write(
        "sample.csv",
        format!("{header}\n{}", lines.lines().map(|line| format!("{line}0\n")).join("")),
    );
    assert!(number(&watch(1, "sample.csv")["audits"]) > 50.0);
}

#[test]
fn options_that_would_change_the_rule_are_refused() {
    let desk = certified();
    for option in ["--scale 1..10", "--policy builtin:hardened", "--seed 1", "--engine claude=stars"] {
        assert_says(
            &desk.expect(2, &format!("monitor first.csv --certificate calibration {option}")).err,
            &["no effect"],
        );
    }
    assert_says(&desk.expect(2, "monitor first.csv --certificate first.csv").err, &["first.csv"]);
}

#[test]
fn a_sudden_break_is_not_taken_for_a_sort_whichever_end_of_the_file_is_newest() {
    let desk = certified();
    let rows = (0..315).map(|id| format!("{id},5,{}\n", if id < 300 { "C" } else { "I" })).collect_vec();
    write(&desk, "audits.csv", &rows);
    let audit = desk.json(1, WATCH)["results"][0]["alarm_at"].take();
    desk.write("audits.csv", format!("time,stars,grade\n{}", rows.iter().rev().join("")));
    assert_eq!(desk.json(1, WATCH)["results"][0]["alarm_at"], audit);
}

#[test]
fn later_rows_of_the_same_clusters_cannot_take_an_alarm_back() {
    let desk = certified();
    let users = |first: usize, grade: &str| {
        (0..40).map(|user| format!("{},{user},5,{grade}\n", first + user)).join("")
    };
    let watch = format!("{WATCH} --cluster user");
    let early = format!("id,user,stars,grade\n{}", users(0, "I"));
    desk.write("audits.csv", &early);
    let alarm = desk.json(1, &watch)["results"][0]["alarm_at"].take();
    desk.write("audits.csv", early + &(1..30).map(|visit| users(100 * visit, "C")).join(""));
    let later = desk.json(1, &watch);
    assert_eq!((&later["results"][0]["alarm_at"], &later["audits"]), (&alarm, &40.into()));
}
