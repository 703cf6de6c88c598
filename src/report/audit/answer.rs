//! An audit's scope and answer, in plain sentences.

use crate::replay::own::what_if::WhatIf;
use crate::replay::survey::history::ReadingHistory;
use crate::replay::survey::sample::ApprovalSample;
use crate::replay::times::timestamp;
use crate::replay::{
    Audit, Conformance, Intactness, Narrowing, Relation, SharedHistory, Signer, UNREAD, own,
};
use crate::report::numbers::{count, counted, fixed};
use itertools::Itertools;

pub(super) fn day(time_ms: i64) -> String {
    timestamp(time_ms).split('T').next().unwrap_or_default().into()
}

/// What was read, over which dates, and what was found.
pub(super) fn opening(audit: &Audit) -> Vec<String> {
    let mut sentences = vec![scope(audit)];
    sentences.extend(audit.period.as_ref().map(period));
    sentences.extend(verdicts(audit));
    sentences.extend(audit.what_if.as_ref().map(|found| what_if(found, audit.fail_if_changed)));
    sentences.push(match audit.counts().values().sum::<u64>() {
        0 if audit.what_if.as_ref().is_some_and(|found| found.required && found.changes_anything()) => {
            "There are no other findings.".into()
        }
        0 => "No findings.".into(),
        1 => "There is 1 finding.".into(),
        total => {
            format!("There are {} findings, of {}.", count(total), counted(audit.counts().len(), "kind"))
        }
    });
    sentences
}

fn scope(audit: &Audit) -> String {
    let (unread, read): (Vec<_>, Vec<_>) = audit.sources.iter().partition(|source| source.format == UNREAD);
    let files = match read[..] {
        [only] => format!("{} ({})", only.file, only.format),
        _ => counted(read.len(), "file"),
    };
    let dates = match audit.dates().map(|span| [day(span.first_ms), day(span.last_ms)]) {
        Some([first, last]) if first == last => format!(", dated {first}"),
        Some([first, last]) => format!(", dated from {first} to {last}"),
        None => ", with no real dates".into(),
    };
    let mut text = format!("We read {} in {files}{dates}.", counted(audit.records(), "record"));
    let copies: u64 = audit.sources.iter().filter_map(|source| source.copies).sum();
    if copies > 0 {
        text += &format!(" Pages or files overlap, so {} are distinct.", count(audit.records() - copies));
    }
    if audit.gi.count > 0 {
        let [min, max, median] = [audit.gi.min, audit.gi.max, audit.gi.median].map(|gi| fixed(gi, 3));
        text += &format!(" Their score, GI, runs from {min} to {max}, with median {median}.");
    }
    if !unread.is_empty() {
        text += &format!(" {} that may hold records could not be read.", counted(unread.len(), "file"));
    }
    if !audit.skipped.is_empty() {
        text += &format!(
            " We skipped {} with no ledger in {}.",
            counted(audit.skipped.len(), "file"),
            if audit.skipped.len() == 1 { "it" } else { "them" }
        );
    }
    text
}

fn period(Narrowing { period, outside, undated }: &Narrowing) -> String {
    let ends = [("from", period.since_ms), ("up to", period.until_ms)];
    let ends =
        ends.iter().filter_map(|(word, time)| Some(format!("{word} {}", timestamp((*time)?)))).join(" ");
    let kept =
        if *undated > 0 { format!(", and keeps {} with no time", count(undated)) } else { String::new() };
    format!(
        "The rules were applied only to records {ends}. That leaves out {}{kept}. Hashes and chains were checked whole.",
        counted(outside, "record")
    )
}

/// The three answers, each with its word from the JSON.
pub(super) fn verdicts(audit: &Audit) -> [String; 3] {
    let hashes = audit.hashes();
    let of_hashes =
        [(hashes.verified, "verify"), (hashes.failed, "do not"), (hashes.absent, "could not be checked")];
    let of_hashes = of_hashes
        .iter()
        .filter(|(records, _)| *records > 0)
        .map(|(records, what)| format!("{} {what}", count(records)))
        .join(", ");
    let integrity = match audit.integrity() {
        Intactness::Intact => "Every hash and every link holds.".into(),
        Intactness::Partial => "What is here is sound, but part of it is missing.".into(),
        Intactness::RecordsOnly if audit.sources.iter().any(|source| source.integrity == Intactness::Partial) => {
            "The hashes that could be checked hold, but some files are incomplete, and others have no chain to show a deletion.".into()
        }
        Intactness::RecordsOnly => "Each record's hash holds, but with no chain a deletion would not show.".into(),
        Intactness::Unverifiable if hashes.verified == 0 => "Nothing here has a hash that we can check, so a change would not show.".into(),
        Intactness::Unverifiable => format!("Not all of it has hashes that could be checked. Of the records, {of_hashes}."),
        Intactness::Broken => {
            let broken = audit.sources.iter().filter(|source| source.integrity == Intactness::Broken).count();
            let hashes = if of_hashes.is_empty() { String::new() } else { format!(" Of the records' own hashes, {of_hashes}.") };
            format!("Records were changed, lost or damaged in {}.{hashes}", counted(broken, "file"))
        }
    };
    let decisions: u64 = audit.outcomes.iter().flat_map(|(_, counts)| counts.values()).sum();
    let breaches: u64 =
        audit.counts().iter().filter(|(kind, _)| kind.rule.is_some()).map(|(_, total)| total).sum();
    let by_its_own = if audit.format() == own::FORMAT { " of the ledger's own policy" } else { "" };
    let conformance = match audit.conformance() {
        Conformance::Conforms if audit.unchecked_rules().is_empty() => {
            format!("In {} we found no breach{by_its_own}.", counted(decisions, "decision"))
        }
        Conformance::Conforms => format!(
            "In {} we found no breach, but they lack the facts for some rules.",
            counted(decisions, "decision")
        ),
        Conformance::Unverifiable if decisions == 0 => "There are no decisions to judge.".into(),
        Conformance::Unverifiable => format!(
            "In {} we found no breach, but some records do not give the facts to judge by.",
            counted(decisions, "decision")
        ),
        Conformance::Breached => format!(
            "In {} we found {} breach{}{by_its_own}.",
            counted(decisions, "decision"),
            count(breaches),
            if breaches == 1 { "" } else { "es" }
        ),
    };
    let keys = || audit.sources.iter().flat_map(|source| &source.keys);
    let signer = match audit.signer() {
        Signer::Trusted => "Every file is signed by a key that you trust.",
        Signer::Unchecked if audit.integrity() == Intactness::Broken => {
            "There are signatures, but the findings leave them in doubt."
        }
        Signer::Unchecked => {
            "The signatures are valid, but we do not know whose key it is. Pass their public key with --trust."
        }
        Signer::None if keys().next().is_some() => "Not every file has a signature that holds.",
        Signer::None => "Nothing is signed, so nothing shows who wrote it.",
    };
    [
        format!("Integrity: {}. {integrity}", audit.integrity()),
        format!("Rules: {}. {conformance}", audit.conformance()),
        format!("Signer: {}. {signer}", audit.signer()),
    ]
}

fn what_if(what_if: &WhatIf, fails: bool) -> String {
    let (policy, decisions) = (
        if what_if.required {
            "the policy that you require"
        } else {
            "your changes to the ledger's own policy"
        },
        count(what_if.decisions),
    );
    if !what_if.changes_anything() {
        return format!("Under {policy}, all {decisions} decisions would be the same.");
    }
    let verdict = if what_if.required {
        "The ledger does not meet the policy that you require. Under it".into()
    } else {
        format!("Under {policy}")
    };
    format!(
        "{verdict}, {} of {decisions} decisions would change and {} are undetermined. That includes {} that it would not have made.{}",
        count(what_if.changed),
        count(what_if.undetermined),
        counted(what_if.approvals_lost, "automatic approval"),
        if what_if.required && !fails { " Pass --fail-if-changed to exit 1 on this." } else { "" }
    )
}

/// Which policy each kind of record was really held to.
pub(super) fn policies(audit: &Audit) -> Vec<String> {
    let mut lines = Vec::new();
    let mut state = |subject: String, overrides: &[crate::Override]| {
        let ending = if overrides.is_empty() {
            "the documented protocol.".into()
        } else {
            format!("the documented protocol, with {}:", counted(overrides.len(), "change"))
        };
        lines.push(format!("{subject} {ending}"));
        lines.extend(overrides.iter().map(|each| format!("- {each}")));
    };
    let ledgers =
        audit.sources.iter().filter(|source| source.format == own::FORMAT && source.decisions > Some(0));
    let (changed, plain): (Vec<_>, Vec<_>) = ledgers.partition(|source| !source.overrides.is_empty());
    for source in changed {
        state(
            format!("{} was decided and judged under its own policy, which is", source.file),
            &source.overrides,
        );
    }
    match plain[..] {
        [] => {}
        [only] => state(format!("{} was decided and judged under", only.file), &[]),
        _ => state(format!("{} dvasim ledgers were decided and judged under", count(plain.len())), &[]),
    }
    if let Some(what_if) = &audit.what_if {
        state(
            if what_if.required {
                "The policy that you require is"
            } else {
                "With your changes, the policy is"
            }
            .into(),
            &what_if.overrides,
        );
    }
    if !audit.histories.is_empty()
        || audit.sources.iter().any(|source| source.format != own::FORMAT && source.decisions.is_some())
    {
        state("Records that carry no policy were held to".into(), &audit.overrides);
    }
    lines
}

pub(super) fn comparison(SharedHistory { file, relation, other }: &SharedHistory) -> String {
    match relation {
        Relation::Same => format!("{file} has the same history as {other}."),
        Relation::Extends => format!("{file} extends {other}: it has all of that history, and more."),
        Relation::Subset => format!("{file} is an ordered subset of {other}, as a filter would leave it."),
        Relation::Diverged => format!("{file} has diverged from {other}."),
    }
}

pub(super) fn readings(history: &ReadingHistory) -> Vec<String> {
    let passing =
        history.passing.iter().map(|(tier, readings)| format!("{tier} {}", count(readings))).join(", ");
    let longest = history
        .gaps
        .first()
        .map_or(String::new(), |gap| format!(" The longest is {:.1} hours, after {}.", gap.hours, gap.after));
    vec![
        format!(
            "We read {} from {} to {}, {} of them marked mock.",
            counted(history.readings, "reading"),
            history.first,
            history.last,
            count(history.marked_mock)
        ),
        format!(
            "Readings that reach each tier's threshold: {passing}. Those that reach the threshold for publishing: {}.",
            count(history.passing_publish_gate)
        ),
        format!(
            "GI falls into the band that would halt the system {}.",
            counted(history.entries_into_halt, "time")
        ),
        format!(
            "The readings have {} of over {} hours.{longest}",
            counted(history.gaps.len(), "gap"),
            history.gap_from_hours
        ),
    ]
}

pub(super) fn sample(sample: &ApprovalSample) -> String {
    format!(
        "sample.csv has {} of the {}, drawn at random with seed {}. Have a person fill in its `correct` column, and then give it to `dvasim monitor`.",
        count(sample.size),
        counted(sample.approvals, "automatic approval"),
        sample.seed
    )
}
