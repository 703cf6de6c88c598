//! A verdict on a folder covers the whole folder.

use super::sha256;
use crate::support::*;
use std::io::Write;
use std::process::Stdio;

const LEDGER: &str = "fixtures/format-1/ledger.jsonl";
const CHAIN: &str = "fixtures/services/civic-chain.json";

fn desk_with_a_sound_folder() -> Desk {
    let desk = Desk::new();
    desk.write("f/sound.jsonl", desk.read(LEDGER));
    desk
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn zip(name: &str, text: &str) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(text.as_bytes()).unwrap();
    archive.finish().unwrap().into_inner()
}

fn tar(name: &str, text: &str) -> Vec<u8> {
    let (mut archive, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_size(text.len() as u64);
    archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    archive.into_inner().unwrap()
}

#[test]
fn an_edited_chain_is_found_wherever_it_is_hidden_or_packed() {
    let edited = Desk::new().read(CHAIN).replace("evt_003", "evt_00x");
    for (name, bytes, reported) in [
        (".cache/.old", edited.clone().into_bytes(), "f/.cache/.old"),
        ("notes.txt", edited.clone().into_bytes(), "f/notes.txt"),
        ("old.json.gz", gzip(edited.as_bytes()), "f/old.json.gz"),
        ("old.zip", zip("../in/chain.json", &edited), "f/old.zip/in/chain.json"),
        ("old.tgz", gzip(&tar("chain.json", &edited)), "f/old.tgz/chain.json"),
        ("wrapped.json", format!(r#"{{"ok": true, "data": {edited}}}"#).into_bytes(), "f/wrapped.json"),
    ] {
        let desk = desk_with_a_sound_folder();
        desk.write(format!("f/{name}"), bytes);
        let audit = desk.json(1, "replay f");
        assert_eq!(
            [&audit["integrity"], &audit["findings"][0]["code"], &audit["findings"][0]["file"]],
            ["broken", "hash", reported]
        );
    }
}

#[test]
fn what_may_be_a_ledger_and_cannot_be_read_is_a_finding() {
    let (chain, log) = (
        Desk::new().read(CHAIN),
        r#"{"id": 1, "timestamp": "2026-01-01T00:00:00Z", "gi": 0.5, "decision": "ok"}"#,
    );
    let packed = gzip(chain.as_bytes());
    for (name, bytes) in [
        ("cut.json.gz", &packed[..packed.len() / 2]),
        ("old.jsonl.xz", b"\xfd7zXZ\0\0\0"),
        ("headless.json", &chain.as_bytes()[chain.len() - 300..]),
        ("zeroed.jsonl", &[0; 500]),
        ("pointer.jsonl", b"version https://git-lfs.example/spec/v1\nsize 5\n"),
        ("log.jsonl", log.as_bytes()),
        ("log.csv", b"ref,confidence,verdict\na,0.4,approved\n"),
    ] {
        let desk = desk_with_a_sound_folder();
        desk.write(format!("f/{name}"), bytes);
        let audit = desk.json(1, "replay f");
        assert!(audit["integrity"] != "intact" && audit["conformance"] == "unverifiable", "{name}");
        assert_says(&audit["findings"].to_string(), &[name, "unreadable"]);
    }
}

#[cfg(unix)]
#[test]
fn a_dangling_link_is_a_finding_and_a_looping_one_is_harmless() {
    let desk = desk_with_a_sound_folder();
    std::os::unix::fs::symlink(".", desk.path("f/again")).unwrap();
    assert_eq!(items(&desk.json(0, "replay f")["sources"]).len(), 1);
    std::os::unix::fs::symlink("gone.jsonl", desk.path("f/march.jsonl")).unwrap();
    assert_says(&desk.json(1, "replay f")["findings"].to_string(), &["march.jsonl", "gone.jsonl"]);
}

#[test]
fn prose_schemas_and_our_own_reports_are_not_ledgers() {
    let desk = desk_with_a_sound_folder();
    let record = desk.read("fixtures/services/attestations.jsonl").lines().nth(2).unwrap().to_owned();
    desk.write(
        "f/README.md",
        format!("A record:\n\n```\n{record}\n{}\n```\n", desk.read(LEDGER).lines().nth(3).unwrap()),
    );
    desk.write("f/schema.json", format!(r#"{{"$schema": "x", "properties": {{}}, "examples": [{record}]}}"#));
    desk.write("f/._sound.jsonl", b"\0\x05\x16\x07\0\x02\0\0Mac OS X");
    desk.write("f/build.log", "[12:00] started\n[12:01] done\n");
    desk.write("f/scores.csv", desk.read("fixtures/scores.csv"));
    for _ in 0..2 {
        let audit = desk.json(0, "replay f --out f/audit --sample 3");
        assert!(audit["integrity"] == "intact" && items(&audit["sources"]).len() == 1);
        assert!(!audit["skipped"].to_string().contains(".dvasim-written"));
    }
    desk.expect(2, "replay f/README.md");
    desk.expect(2, "replay f/schema.json");
}

#[test]
fn a_pipe_gives_the_verdict_and_the_hash_of_the_file() {
    let desk = Desk::new();
    let gapped = desk
        .read(LEDGER)
        .lines()
        .enumerate()
        .filter(|(at, _)| *at != 9)
        .map(|(_, line)| format!("{line}\n"))
        .collect();
    let log = "replay - --map fixtures/logs/helpdesk.toml";
    for (line, text, code) in [
        ("replay -", desk.read(CHAIN), 0),
        ("replay -", gapped, 1),
        (log, desk.read("fixtures/logs/helpdesk.csv"), 1),
    ] {
        let mut child = desk
            .command(&format!("{line} --json"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        let piped: serde_json::Value =
            serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        desk.write("file", &text);
        let stored = desk.json(code, &line.replacen(" -", " file", 1));
        assert_eq!(
            [&piped["integrity"], &piped["finding_counts"]],
            [&stored["integrity"], &stored["finding_counts"]]
        );
        assert_eq!(piped["sources"][0]["sha256"], sha256(&text));
    }
}

#[test]
fn the_summary_of_a_large_folder_fits_on_a_screen_and_the_report_has_every_hash() {
    let desk = Desk::new();
    for number in 0..150 {
        desk.write(format!("fixtures/part{number}/notes.txt"), "words");
        desk.write(
            format!("fixtures/part{number}/beat.json"),
            format!(r#"{{"timestamp": "day {number}", "gi": 0.8}}"#),
        );
    }
    let line = "replay fixtures --out audit --policy builtin:hardened --trust fixtures/format-1/key.pub";
    assert!(desk.expect(1, line).out.lines().count() <= 60);
    let (audit, report) = (desk.json(1, line), desk.read("audit/report.html"));
    for source in items(&audit["sources"]) {
        let ends_a_chain = source["tip"].as_str().into_iter();
        let shown =
            ends_a_chain.chain(source["sha256"].as_str()).chain(source["keys"][0]["fingerprint"].as_str());
        assert_says(&report, &shown.collect::<Vec<_>>());
    }
    assert_says(
        &report,
        &[
            env!("CARGO_PKG_VERSION"),
            "Decisions by tier and outcome",
            "fixtures/part7",
            "Time (UTC)",
            "breach",
        ],
    );
}
