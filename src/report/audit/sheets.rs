//! An audit's tables.

use super::answer::day;
use crate::protocol::Name;
use crate::replay::own::what_if::WhatIf;
use crate::replay::survey::history::ReadingHistory;
use crate::replay::{Audit, Finding, Source, Span, UNREAD};
use crate::report::numbers::{NONE, count, counted, fixed, percent};
use crate::report::{Sheet, row};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Up to this many files of one format and verdict are named one by one.
const FILES_NAMED_MAX: usize = 3;

pub(super) fn place(finding: &Finding) -> String {
    format!("{}, record {}", finding.file, finding.record)
}

/// For each kind of finding, how many there are, and the first.
pub(super) fn first_findings(audit: &Audit) -> impl Iterator<Item = (u64, &Finding)> {
    let first = |(kind, total)| Some((total, audit.findings().find(|finding| finding.kind() == kind)?));
    audit.counts().into_iter().filter_map(first)
}

pub(super) fn kinds_of_finding(audit: &Audit) -> Sheet {
    let line = |(total, first): (u64, &Finding)| {
        let basis = first.breach.as_ref().map_or("", |breach| breach.basis);
        row![count(total), first.kind(), basis, format!("{}: {}", place(first), first.message)]
    };
    Sheet::new(&["Count", "Finding", "Rule from", "The first"], first_findings(audit).map(line))
}

pub(super) fn findings<'a>(findings: impl Iterator<Item = &'a Finding>) -> Sheet {
    let line = |finding: &Finding| {
        row![place(finding), finding.id.as_deref().unwrap_or_default(), finding.kind(), finding.message]
    };
    Sheet::new(&["Place", "Id", "Finding", "Detail"], findings.map(line))
}

/// Files of one format and verdict, worst first.
fn alike(audit: &Audit) -> Vec<Vec<&Source>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for source in &audit.sources {
        let verdict = (
            std::cmp::Reverse((source.integrity.gravity(), source.conformance.gravity())),
            source.format,
            source.signer,
        );
        groups.entry(verdict).or_default().push(source);
    }
    groups.into_values().collect()
}

fn records(sources: &[&Source]) -> u64 {
    sources.iter().map(|source| source.records).sum()
}

pub(super) fn source_lines(audit: &Audit) -> Vec<String> {
    let line = |sources: Vec<&Source>| {
        let first = sources[0];
        let files = if sources.len() <= FILES_NAMED_MAX {
            sources.iter().map(|source| &source.file).join(", ")
        } else {
            counted(sources.len(), "file")
        };
        let rules = first.decisions.map_or(String::new(), |_| format!(", {}", first.conformance));
        match first.format {
            UNREAD => format!("could not be read: {files}"),
            format => format!(
                "{format}, {}{rules}: {} in {files}",
                first.integrity,
                counted(records(&sources), "record")
            ),
        }
    };
    alike(audit).into_iter().map(line).collect()
}

pub(super) fn formats(audit: &Audit) -> Sheet {
    let line = |sources: Vec<&Source>| {
        let span = Span::over(sources.iter().filter_map(|source| source.dates));
        let dates =
            span.map_or(NONE.into(), |span| format!("{} to {}", day(span.first_ms), day(span.last_ms)));
        let first = sources[0];
        row![
            first.format,
            count(sources.len()),
            count(records(&sources)),
            dates,
            first.integrity,
            first.conformance,
            first.signer
        ]
    };
    Sheet::new(
        &["Format", "Files", "Records", "Dates", "Integrity", "Rules", "Signer"],
        alike(audit).into_iter().map(line),
    )
}

pub(super) fn sources(audit: &Audit) -> Sheet {
    let lines = audit.sources.iter().flat_map(|source| {
        let parts =
            source.parts.iter().map(|(file, sha256)| row![file, "part of the day above", "", "", sha256]);
        [row![source.file, source.format, count(source.records), source.integrity, source.sha256]]
            .into_iter()
            .chain(parts)
    });
    Sheet::new(&["File", "Format", "Records", "Integrity", "SHA-256"], lines)
}

pub(super) fn tips(audit: &Audit) -> Sheet {
    let last_files = audit.sources.iter().filter(|source| !source.is_continued);
    Sheet::new(
        &["The file that ends a chain", "The hash of its last record"],
        last_files.filter_map(|source| Some(row![source.file, source.tip.as_ref()?])),
    )
}

pub(super) fn keys(audit: &Audit) -> Sheet {
    let signed = audit.sources.iter().flat_map(|source| source.keys.iter().map(move |key| (key, source)));
    let by_key = signed.into_group_map().into_iter().sorted_by_key(|(key, _)| &key.fingerprint);
    let lines = by_key.map(|(key, sources)| {
        let files = if let [only] = sources[..] { only.file.clone() } else { counted(sources.len(), "file") };
        row![
            files,
            if key.trusted { "yes" } else { "no" },
            format!("fingerprint {}, public key {}", key.fingerprint, key.public_key)
        ]
    });
    Sheet::new(&["Signed", "Trusted", "Key"], lines)
}

pub(super) fn decisions(audit: &Audit) -> Sheet {
    let outcomes = audit.outcomes.iter().flat_map(|(_, counts)| counts.keys()).sorted().dedup().collect_vec();
    let header = ["Tier"]
        .into_iter()
        .chain(outcomes.iter().map(|outcome| outcome.name()))
        .chain(["All"])
        .collect_vec();
    let lines = audit.outcomes.iter().map(|(tier, counts)| {
        let cells = outcomes
            .iter()
            .map(|outcome| counts.get(outcome).copied().unwrap_or(0))
            .chain([counts.values().sum()]);
        [tier.to_string()].into_iter().chain(cells.map(count)).collect()
    });
    Sheet::new(&header, lines)
}

pub(super) fn bands(history: &ReadingHistory) -> Sheet {
    let hours: f64 = history.bands.values().map(|band| band.hours).sum();
    let lines = history.bands.iter().map(|(band, found)| {
        row![
            band,
            count(found.readings),
            fixed(found.hours, 1),
            percent((hours > 0.0).then(|| found.hours / hours))
        ]
    });
    Sheet::new(&["Band", "Readings", "Hours", "Share of time"], lines)
}

pub(super) fn changes_by_rule(what_if: &WhatIf) -> Sheet {
    let lines = what_if.by_rule.iter().flat_map(|(direction, rules)| {
        rules.iter().map(move |(rule, total)| row![direction, rule, count(total)])
    });
    Sheet::new(&["Direction", "Rule", "Decisions"], lines)
}

pub(super) fn changes(what_if: &WhatIf, listed: usize) -> Sheet {
    let lines = what_if.changes.iter().take(listed).map(|change| {
        row![change.record, change.id, change.from, change.to.map_or("undetermined", Name::name), change.why]
    });
    Sheet::new(&["Record", "Id", "Recorded", "Would be", "Why"], lines)
}

pub(super) fn folders(folders: BTreeMap<String, usize>) -> Sheet {
    let largest_first = folders.into_iter().sorted_by_key(|(_, files)| std::cmp::Reverse(*files));
    Sheet::new(&["Files", "Folder"], largest_first.map(|(folder, files)| row![count(files), folder]))
}
