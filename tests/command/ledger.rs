//! Our own ledger: writing, auditing, tampering, exporting and what-if.

use crate::seeded::for_all;
use crate::support::*;
use ed25519_dalek::pkcs8::DecodePrivateKey;
use ed25519_dalek::{Signer, SigningKey};
use proptest::prelude::*;
use proptest::sample::{Index, subsequence};
use sha2::{Digest, Sha256};

const FAULTS: [&str; 9] = [
    "{ kind = 'crash', on = ['ledger', 'telegram', 'discord', 'codex'], probability = 0.1 }",
    "{ kind = 'outage', probability = 0.1 }",
    "{ kind = 'rate_limit', on = ['claude', 'deepseek'], probability = 0.4 }",
    "{ kind = 'timeout', on = ['agent.ZEUS', 'agent.JADE', 'sentinel.eve'], probability = 0.3 }",
    "{ kind = 'mii_decay', from = '30m', until = '2h', amount = 0.4 }",
    "{ kind = 'mii_drop', probability = 0.05 }",
    "{ kind = 'resume', probability = 0.3 }",
    "{ kind = 'viral', probability = 0.2 }",
    "{ kind = 'overload' }",
];

fn signed_ledger() -> (Desk, Vec<String>) {
    let desk = Desk::new();
    desk.expect(0, "keygen key");
    desk.expect(0, "run --decisions 40 --ledger l.jsonl --key key");
    let lines = desk.read("l.jsonl").lines().map(|line| format!("{line}\n")).collect();
    (desk, lines)
}

/// Chains and signs lines afresh, by the recipe in docs/ledger.md.
fn forge(lines: &[String], key: &SigningKey) -> String {
    let (mut text, mut previous) = (String::new(), "0".repeat(64));
    for (n, line) in (1..).zip(lines) {
        let mut body = line.rsplit_once(",\"n\":").unwrap().0.to_owned();
        if let Some(kind) =
            ["seal", "restart"].iter().find(|kind| body.starts_with(&format!(r#"{{"type":"{kind}""#)))
        {
            let signature = key.sign(format!("dvasim ledger 1 {kind} {n} {previous}").as_bytes());
            body = format!(r#"{{"type":"{kind}","signature":"{}""#, const_hex::encode(signature.to_bytes()));
        }
        let covered = format!(r#"{body},"n":{n},"prev":"{previous}""#);
        previous = const_hex::encode(Sha256::digest(&covered));
        text += &format!("{covered},\"hash\":\"{previous}\"}}\n");
    }
    text
}

#[test]
fn any_simulated_ledger_replays_with_no_finding() {
    let desk = Desk::new();
    for_all(25, (any::<u64>(), subsequence(&FAULTS, 0..=9), any::<bool>()), |(seed, faults, hardened)| {
        let policy = if hardened { "builtin:hardened" } else { "builtin:default" };
        let reviewer = "{ rerun_rate = 0.4, absent_rate = 0.1, resume_every = '1h' }";
        desk.write(
            "s.toml",
            format!("policy = '{policy}'\nmocks.reviewer = {reviewer}\nfaults = [{}]", faults.join(",")),
        );
        desk.expect(0, &format!("run s.toml --decisions 600 --seed {seed} --ledger l"));
        let audit = desk.json(0, "replay l");
        std::fs::remove_file(desk.path("l")).unwrap();
        assert_eq!([&audit["integrity"], &audit["conformance"]], ["intact", "conforms"]);
    });
}

#[test]
fn any_changed_byte_is_found() {
    let (desk, lines) = signed_ledger();
    for_all(150, (any::<Index>(), any::<Index>(), 1..=u8::MAX), |(line, byte, flip)| {
        let mut lines: Vec<_> = lines.iter().cloned().map(String::into_bytes).collect();
        let line: &mut Vec<u8> = line.get_mut(&mut lines);
        *byte.get_mut(line) ^= flip;
        desk.write("t", lines.concat());
        assert_ne!(desk.json(1, "replay t")["integrity"], "intact");
    });
}

#[test]
fn any_dropped_repeated_swapped_or_appended_line_is_found() {
    let (desk, lines) = signed_ledger();
    for_all(100, (0..4, 0..lines.len(), 1..lines.len()), |(change, at, further)| {
        let mut changed = lines.clone();
        match change {
            0 => drop(changed.remove(at)),
            1 => changed.insert(at, lines[at].clone()),
            2 => changed.swap(at, (at + further) % lines.len()),
            _ => changed.push(lines[at].clone()),
        }
        desk.write("t", changed.concat());
        assert_ne!(desk.json(1, "replay t")["integrity"], "intact");
    });
}

#[test]
fn each_kind_of_damage_is_called_by_its_name() {
    let (desk, lines) = signed_ledger();
    let (whole, part) = (lines.concat(), |range: std::ops::Range<usize>| lines[range].concat());
    for (text, integrity, message) in [
        (whole.replacen("\"run\":1", "\"run\":9", 1), "broken", "an edit"),
        (part(0..5) + &part(7..lines.len()), "broken", "a gap: 2 missing"),
        (part(0..5) + &lines[6] + &lines[5] + &part(7..lines.len()), "broken", "out of order"),
        (part(0..20), "partial", "a cut tail"),
        (whole[..whole.len() - 400].to_owned(), "partial", "a cut tail"),
        (whole.clone() + &lines[3], "broken", "appended data"),
        (whole.replace('\n', "\r\n"), "intact", "line ends were changed"),
        (whole.replace('\n', "\r"), "intact", "line ends were changed"),
    ] {
        desk.write("t", text);
        let audit = desk.json(1, "replay t");
        assert_eq!(audit["integrity"], integrity, "{message}");
        assert_says(&audit["findings"].to_string(), &[message]);
    }
}

#[test]
fn a_decision_that_is_altered_and_signed_again_is_caught_by_deciding_it_again() {
    let (desk, lines) = signed_ledger();
    let key = SigningKey::from_pkcs8_pem(&desk.read("key")).unwrap();
    assert_eq!(forge(&lines, &key), lines.concat());
    let held: Vec<_> =
        (0..lines.len()).filter(|at| lines[*at].contains("\"decision\":\"needs_human_review\"")).collect();
    assert!(held.len() > 5);
    for at in held {
        let mut altered = lines.clone();
        altered[at] = lines[at].replace("needs_human_review", "ok");
        desk.write("t", forge(&altered, &key));
        let audit = desk.json(1, "replay t --trust key.pub");
        assert_eq!([&audit["integrity"], &audit["conformance"]], ["intact", "breached"]);
        assert!(audit["findings"][0]["record"] == at + 1 && audit["findings"][0]["direction"] == "laxer");
    }
}

#[test]
fn only_the_named_key_is_trusted_and_nothing_is_overwritten_unasked() {
    let (desk, lines) = signed_ledger();
    assert_eq!(desk.json(0, "replay l.jsonl")["signer"], "unchecked");
    assert_eq!(desk.json(0, "replay l.jsonl --trust key.pub")["signer"], "trusted");
    assert_eq!(found_at(&desk.json(1, "replay l.jsonl --trust fixtures/format-1/key.pub"), "signature"), [1]);
    desk.expect(2, "run --ledger l.jsonl");
    desk.expect(2, "keygen key");
    assert_eq!(desk.read("l.jsonl"), lines.concat());
}

#[test]
fn a_ledger_of_format_1_still_replays() {
    let audit =
        Desk::new().json(0, "replay fixtures/format-1/ledger.jsonl --trust fixtures/format-1/key.pub");
    assert_eq!(
        [&audit["integrity"], &audit["conformance"], &audit["signer"]],
        ["intact", "conforms", "trusted"]
    );
    assert_eq!(audit["records"], 100);
}

#[test]
fn each_exported_shape_is_read_back_and_an_edit_to_a_hashed_one_shows() {
    let desk = Desk::new();
    desk.expect(0, "run --decisions 1500 --ledger l");
    for (shape, integrity) in
        [("event", "records_only"), ("attestation", "unverifiable"), ("civic", "records_only")]
    {
        desk.expect(0, &format!("export l --format {shape} --out {shape}"));
        assert_eq!(desk.json(0, &format!("replay {shape}"))["integrity"], integrity);
    }
    for shape in ["event", "civic"] {
        desk.write("edited", desk.read(shape).replacen("2026-", "2025-", 1));
        assert_eq!(found_at(&desk.json(1, "replay edited"), "hash"), [1]);
    }
    assert_eq!(desk.expect(0, "export l --format csv").out.lines().count(), 1501);
}

#[test]
fn what_if_lists_the_changes_and_does_not_guess_an_engine_that_was_never_asked() {
    let desk = Desk::new();
    desk.expect(0, "decide fixtures/cases.jsonl --ledger l");
    desk.write("p.toml", "tiers.ONE.threshold = 0.96\nrouting.kinds.MEMORY_RECALL.default = 'ONE'");
    let what_if = desk.json(0, "replay l --policy p.toml")["what_if"].take();
    let changes: Vec<_> =
        items(&what_if["changes"]).iter().map(|change| [&change["id"], &change["to"]]).collect();
    assert_eq!(
        serde_json::json!(changes),
        serde_json::json!([["plain", "needs_human_review"], ["retried", null]])
    );
    assert_says(&desk.expect(0, "replay l --record 3 --explain").out, &["doubtful", "E5 dissent"]);
}

#[test]
fn a_ledger_that_was_written_again_or_emptied_is_not_skipped_in_its_folder() {
    let (desk, lines) = signed_ledger();
    desk.write("folder/sound.jsonl", lines.concat());
    for text in [lines.concat().replace("\":", "\": "), String::new()] {
        desk.write("folder/other.jsonl", text);
        assert_eq!(desk.json(1, "replay folder")["integrity"], "broken");
    }
}

#[test]
fn an_auditor_can_require_the_documented_policy() {
    let desk = Desk::new();
    desk.expect(0, "run --decisions 3000 --ledger lax --set tiers.FULL.domains.science=0.9");
    desk.expect(0, "replay lax");
    desk.expect(1, "replay lax --policy builtin:default --fail-if-changed");
    desk.expect(0, "replay fixtures/format-1/ledger.jsonl --policy builtin:default --fail-if-changed");
}

#[test]
fn a_servers_ledger_of_either_format_still_replays_and_exports() {
    let desk = Desk::new();
    for (format, reviewer) in [(1, serde_json::Value::Null), (2, "reviewer-1".into())] {
        let ledger = format!("fixtures/format-{format}/served.jsonl");
        let audit = desk.json(0, &format!("replay {ledger}"));
        assert_eq!([&audit["integrity"], &audit["conformance"]], ["intact", "conforms"]);
        let entries = json_lines(&desk.expect(0, &format!("export {ledger} --format civic")).out);
        assert_eq!(entries[0]["channels"], serde_json::json!(["livepatch", "telegram"]));
        assert_eq!(entries[0]["human_review"]["reviewer_id"], reviewer);
    }
}

#[test]
fn a_servers_records_must_follow_its_halts_and_only_a_signed_restart_follows_a_seal() {
    let desk = Desk::new();
    let lines: Vec<_> =
        desk.read("fixtures/format-2/served.jsonl").lines().map(|line| format!("{line}\n")).collect();
    let at = |kind: &str| {
        lines.iter().position(|line| line.starts_with(&format!(r#"{{"type":"{kind}""#))).unwrap()
    };
    let key = SigningKey::from_bytes(&Sha256::digest("dvasim ledger key for seed 1").into());
    assert_eq!(forge(&lines, &key), lines.concat());
    for (dropped, rule) in [("halt", "M5"), ("resume", "H3")] {
        let mut forged = lines.clone();
        forged.remove(at(dropped));
        desk.write("t", forge(&forged, &key));
        let audit = desk.json(1, "replay t");
        assert_eq!([&audit["integrity"], &audit["findings"][0]["rule"]], ["intact", rule]);
    }
    let other_key = SigningKey::from_bytes(&[7; 32]);
    desk.write("t", forge(&lines[..=at("restart")], &other_key));
    assert_says(&desk.json(1, "replay t")["findings"].to_string(), &["appended data"]);
}

#[test]
fn an_export_reads_a_pipe_and_passes_on_no_ledger_that_fails_its_audit() {
    let (desk, lines) = signed_ledger();
    let mut piped = desk.command("export - --format attestation");
    let piped = piped.stdin(std::fs::File::open(desk.path("l.jsonl")).unwrap()).output().unwrap();
    assert_eq!(piped.stdout, desk.expect(0, "export l.jsonl --format attestation").out.as_bytes());

    desk.write("edited", lines.concat().replacen("\"run\":1", "\"run\":9", 1));
    assert_says(&desk.expect(1, "export edited --format csv --out a.csv").err, &["fails its audit"]);
    assert!(!desk.path("a.csv").exists());
    desk.write("cut", lines[..2].concat());
    assert_eq!(desk.json(1, "export cut --format csv --out a.csv")["records"], 1);
    assert_eq!(desk.read("a.csv").lines().count(), 2);
    for idle in ["--key key", "--seed 2", "--set tiers.ONE.threshold=1", "--json"] {
        assert_says(&desk.expect(2, &format!("export l.jsonl --format csv {idle}")).err, &["has no effect"]);
    }
}

#[test]
fn a_step_that_no_decisions_life_allows_is_a_breach() {
    let desk = Desk::new();
    let lines: Vec<_> =
        desk.read("fixtures/format-2/served.jsonl").lines().map(|line| format!("{line}\n")).collect();
    let key = SigningKey::from_bytes(&Sha256::digest("dvasim ledger key for seed 1").into());
    let after_the_decision = |fields: &str| format!(r#"{{"type":{fields},"n":0"#);
    for (inserted, rule) in [
        (after_the_decision(r#""undelivered","id":"memt_1","cause":"ledger_down""#), "H3"),
        (after_the_decision(r#""unanswered","id":"memt_1","cause":"queue_full""#), "H3"),
        (
            after_the_decision(r#""undelivered","id":"memt_1","cause":"channel_down","channels":["labs"]"#),
            "O3",
        ),
        (lines[1].replace(r#""memt_1""#, r#""memt_9","rerun":true"#), "H3"),
    ] {
        let mut forged = lines.clone();
        forged.insert(2, inserted);
        desk.write("t", forge(&forged, &key));
        let audit = desk.json(1, "replay t");
        assert_eq!([&audit["integrity"], &audit["findings"][0]["rule"]], ["intact", rule]);
    }
}
