//! Bad input gets a clear error and no panic, and users' text stays text.

use crate::seeded::for_all;
use crate::support::*;
use proptest::prelude::*;
use proptest::sample::{Index, select};

#[test]
fn an_error_names_the_file_the_place_and_the_cause_and_spares_the_last_report() {
    let desk = Desk::new();
    desk.expect(0, "calibrate fixtures/scores.csv --score judge_a");
    let report = desk.read("calibration/report.html");
    let (table, deep) = ("calibrate bad.csv --score s", format!("seed = {}", "[".repeat(100_000)));
    let cases: [(&str, &str, &[&str]); 14] = [
        ("calibrate bad.toml", "\n", &["empty"]),
        (table, "s,correct\n0.5,1\n1.2,0", &["line 3", "column `s`", "1.2"]),
        (table, "s,correct\nNaN,1", &["line 2", "NaN"]),
        (table, "s,correct\n0.5,maybe", &["line 2", "maybe"]),
        (table, "t,correct\n0.5,1", &["column `s`"]),
        (table, "s,correct\n", &["no rows"]),
        (table, "", &["empty"]),
        ("calibrate bad.toml", "\n[workload]\nwrong_rat = 0.1", &["line 3", "wrong_rat", "wrong_rate"]),
        ("calibrate bad.toml", "mocks.engines.claud.failure_rate = 0", &["line 1", "claud", "claude"]),
        ("calibrate bad.toml", "format = 2", &["upgrade"]),
        ("calibrate bad.toml", "extends = 'bad.toml'", &["extends"]),
        ("calibrate bad.toml", &deep, &["line 1"]),
        ("calibrate --policy bad.toml", "consensus.weights.echo = 0.2", &["weights", "1.1"]),
        (
            "decide bad.jsonl",
            "\n{\"request\":{\"prompt\":\"x\"},\"engines\":{\"gpt\":1,\"openai\":1}}",
            &["line 2", "twice"],
        ),
    ];
    for (line, text, parts) in cases {
        let file = line.split(' ').find(|word| word.starts_with("bad")).unwrap();
        desk.write(file, text);
        assert_says(&desk.expect(2, line).err, &[&[file], parts].concat());
    }
    assert!(desk.read("calibration/report.html") == report);
}

#[test]
fn past_a_limit_the_refusal_names_it() {
    let desk = Desk::new();
    desk.write("long", "x".repeat(17 << 20));
    assert_says(&desk.expect(2, "decide long").err, &["16 MiB"]);
    assert_says(
        &desk.expect(2, "sweep --vary gate.publish=0..1:200 --vary gate.code=0..1:200").err,
        &["10000"],
    );
    assert_says(&desk.expect(2, "run --set workload.steps_per_run=100001").err, &["100000"]);
}

#[test]
fn markup_escapes_and_formulas_stay_text() {
    const NAME: &str = "=1+1<script>\u{1b}[2J";
    let (desk, quoted) = (Desk::new(), serde_json::to_string(NAME).unwrap());
    desk.write("t.csv", desk.read("fixtures/scores.csv").replace("law", NAME));
    desk.write("a.jsonl", desk.read("fixtures/services/attestations.jsonl").replace("\"memt_3\"", &quoted));
    desk.write(
        "s.toml",
        format!("extends = 'builtin:quiet'\n[[steps]]\nname = {quoted}\nexpect.decision = 'error'"),
    );
    desk.write("c.jsonl", desk.read("fixtures/cases.jsonl").replace("\"plain\"", &quoted));
    desk.expect(0, "decide c.jsonl --ledger l");
    let lines = [
        "calibrate t.csv --score judge_a --group topic --per-domain --out out/c",
        "replay a.jsonl --out out/a",
        "test s.toml --junit out/junit.xml",
        "export l --format csv --out out/d.csv",
        &format!("ask '{NAME}'"),
    ];
    let terminal = lines.map(|line| desk.run(line)).map(|ran| ran.out + &ran.err).concat();
    assert!(terminal.matches("<script>").count() >= 3 && !terminal.contains('\u{1b}'));
    let mut shown = 0;
    for path in walkdir::WalkDir::new(desk.path("out")).into_iter().map(|entry| entry.unwrap().into_path()) {
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let is_live = match path.extension().and_then(|extension| extension.to_str()) {
            Some("html" | "svg" | "xml") => text.contains("<script>") || text.contains('\u{1b}'),
            Some("csv") => [",=", ",\"=", "\n=", "\n\"="].iter().any(|start| text.contains(start)),
            _ => continue,
        };
        assert!(!is_live, "{}", path.display());
        shown += usize::from(text.contains("1+1"));
    }
    assert!(shown >= 6);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let desk = Desk::new();
    desk.write("many", desk.read("fixtures/cases.jsonl").repeat(2000));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = desk.command("decide many").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

/// `PROPTEST_CASES` raises the number of cases for a longer hunt.
#[test]
fn no_mangled_file_makes_a_reader_panic() {
    let desk = Desk::new();
    desk.write("fixtures/few.csv", itertools::join(desk.read("fixtures/scores.csv").lines().take(12), "\n"));
    let readers = vec![
        ("few.csv", "calibrate mangled --score judge_a --group topic"),
        ("cases.jsonl", "decide mangled --explain"),
        ("format-1/policy.toml", "run --decisions 20 --policy mangled"),
        ("format-1/scenario.toml", "run mangled --trace"),
        ("format-1/ledger.jsonl", "replay mangled"),
        ("services/civic-chain.json", "replay mangled"),
        ("services/attestations.jsonl", "replay mangled"),
        ("services/reserve/blk0000.dat", "replay mangled"),
        ("services/heartbeats/beat-1.json", "replay mangled"),
    ];
    desk.write("policy.toml", "format = 1");
    let scraps = [
        "",
        "\"",
        "{",
        "}",
        "[",
        "]",
        ",",
        "\n",
        "\\",
        "\0",
        "é",
        "-",
        "0",
        "1e999",
        "99999999999999999999",
        "null",
    ];
    let edits = prop::collection::vec((any::<Index>(), 0..12usize, select(scraps.to_vec())), 1..4);
    let cases = std::env::var("PROPTEST_CASES").map_or(200, |cases| cases.parse().unwrap());
    for_all(cases, (select(readers), edits), |((file, line), edits)| {
        let mut bytes = desk.read(&format!("fixtures/{file}")).into_bytes();
        for (place, length, scrap) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), scrap.bytes());
        }
        desk.write("mangled", bytes);
        let ran = desk.run(line);
        assert!(ran.code <= 2, "{line}: {}", ran.err);
    });
}
