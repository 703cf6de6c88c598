//! The audit, for the terminal and as a page.

use super::chart::*;
use super::frame::Columns;
use super::numbers::*;
use super::page::{bullets, page, reproduction};
use super::{Bundle, Recipe, Sheet, row};
use crate::protocol::Name;
use crate::replay::finding::Finding;
use crate::replay::history::{History, timestamp};
use crate::replay::what_if::WhatIf;
use crate::replay::{Audit, Conformance, Intactness, Signer, Source};
use itertools::Itertools;
use maud::html;

const PAGE_ROWS_MAX: usize = 2000;

/// The three answers, and the signer.
pub(crate) fn answers(audit: &Audit) -> Sheet {
    let (integrity, conformance, signer) = audit.verdicts();
    let integrity_means = match integrity {
        Intactness::Intact => "every hash and link holds",
        Intactness::Partial => "sound as far as it goes, but its start or its end is missing",
        Intactness::RecordsOnly => "each record's hash holds, but with no chain a deletion would not show",
        Intactness::Unverifiable => "there are records with no hash to check",
        Intactness::Broken => "see the findings",
    };
    let conformance_means = match conformance {
        Conformance::Conforms => "no breach of any rule that could be checked",
        Conformance::Unverifiable => "some files do not give the facts to judge by",
        Conformance::Breached => "see the findings",
    };
    let signer_means = match signer {
        Signer::Trusted => "signed by the trusted key",
        Signer::Unchecked => "signed, but damaged or not shown to be by a key that you trust",
        Signer::None => "there are files with no signature that holds",
    };
    let unchecked = match audit.unchecked().len() {
        0 => row!["What was not checked?", "nothing", ""],
        kinds => {
            row!["What was not checked?", counted(kinds, "kind"), "listed below, and not counted as passed"]
        }
    };
    let rows = [
        row!["Is it intact?", integrity, integrity_means],
        row!["Does it follow the rules?", conformance, conformance_means],
        unchecked,
        row!["Who wrote it?", signer, signer_means],
    ];
    Sheet::new(&["Question", "Answer", "Meaning"], rows)
}

pub(crate) fn summary(audit: &Audit) -> String {
    let gi = &audit.gi;
    let spread = format!(
        " GI runs from {} to {}, with median {}.",
        fixed(gi.min, 3),
        fixed(gi.max, 3),
        fixed(gi.median, 3)
    );
    let files = if audit.sources.len() == 1 {
        audit.sources[0].file.clone()
    } else {
        format!("{} files", count(audit.sources.len()))
    };
    format!(
        "{} in {files} ({}).{}",
        counted(audit.records(), "record"),
        audit.format(),
        if gi.count > 0 { &spread } else { "" }
    )
}

fn place(finding: &Finding) -> String {
    format!("{}, record {}", finding.file, finding.record)
}

pub(crate) fn groups(audit: &Audit) -> Sheet {
    let line = |(kind, total)| {
        let first = audit.findings().find(|finding| finding.kind() == kind)?;
        Some(row![
            count(total),
            kind,
            first.breach.as_ref().map_or("", |breach| breach.basis),
            format!("{}: {}", place(first), first.message)
        ])
    };
    Sheet::new(&["Count", "Finding", "Rule from", "First"], audit.counts().into_iter().filter_map(line))
}

/// With `fold`, many files of one format and verdict share a line.
pub(crate) fn sources(audit: &Audit, fold: bool) -> Sheet {
    let verdict = |source: &Source| (source.format, source.integrity, source.conformance, source.signer);
    let line = |name: String, sha256: &str, records: u64, source: &Source| {
        row![name, source.format, count(records), source.integrity, source.conformance, source.signer, sha256]
    };
    let rows = audit.sources.chunk_by(|a, b| verdict(a) == verdict(b)).flat_map(|alike| match alike {
        [first, ..] if fold && alike.len() > 5 => vec![line(
            format!("{} and {} more", first.file, count(alike.len() - 1)),
            "see --json",
            alike.iter().map(|source| source.records).sum(),
            first,
        )],
        _ => alike
            .iter()
            .map(|source| line(source.file.clone(), &source.sha256, source.records, source))
            .collect(),
    });
    Sheet::new(&["File", "Format", "Records", "Integrity", "Conformance", "Signer", "SHA-256"], rows)
}

pub(crate) fn history(history: &History) -> (Vec<String>, Sheet) {
    let passing =
        history.passing.iter().map(|(tier, readings)| format!("{tier} {}", count(readings))).join(", ");
    let longest = history
        .gaps
        .first()
        .map_or(String::new(), |gap| format!(" The longest is {:.1} hours, after {}.", gap.hours, gap.after));
    let facts = vec![
        format!(
            "{} heartbeats from {} to {}, {} of them marked mock.",
            count(history.readings),
            history.first,
            history.last,
            count(history.marked_mock)
        ),
        format!(
            "Readings that reach each threshold: {passing}; the publish gate {}.",
            count(history.passing_publish_gate)
        ),
        format!("GI enters the halt band {}.", counted(history.entries_into_halt, "time")),
        format!(
            "There are {} gaps of over two hours.{longest} A reading stands for two hours at most.",
            count(history.gaps.len())
        ),
    ];
    let hours: f64 = history.bands.values().map(|band| band.hours).sum();
    let line = |(band, found): (crate::protocol::Band, &crate::replay::history::InBand)| {
        row![
            band,
            count(found.readings),
            fixed(found.hours, 1),
            percent((hours > 0.0).then(|| found.hours / hours))
        ]
    };
    (facts, Sheet::new(&["Band", "Readings", "Hours", "Share of time"], history.bands.iter().map(line)))
}

pub(crate) fn what_if(what_if: &WhatIf, listed: usize) -> (String, Sheet, Sheet) {
    let summary = format!(
        "Under the other policy, {} of {} decisions would change and {} are undetermined.",
        count(what_if.changed),
        count(what_if.decisions),
        count(what_if.undetermined)
    );
    let by_rule = what_if.by_rule.iter().flat_map(|(direction, rules)| {
        rules.iter().map(move |(rule, total)| row![direction, rule, count(total)])
    });
    let changes = what_if.changes.iter().take(listed).map(|change| {
        row![change.record, change.id, change.from, change.to.map_or("undetermined", Name::name), change.why]
    });
    (
        summary,
        Sheet::new(&["Direction", "Rule", "Decisions"], by_rule),
        Sheet::new(&["Record", "Id", "Recorded", "Would be", "Why"], changes),
    )
}

fn gi_figure(audit: &Audit, gate: f64) -> Option<String> {
    figure(audit.series.iter().filter(|(_, series)| !series.points.is_empty()).map(|(format, series)| {
        let is_timed = series.points.iter().all(|(time_ms, ..)| time_ms.is_some());
        let points = series
            .points
            .iter()
            .map(|(time_ms, record, gi)| {
                (
                    time_ms.filter(|_| is_timed).map_or(*record as f64, |time_ms| time_ms as f64),
                    gi.clamp(0.0, 1.0),
                )
            })
            .collect_vec();
        let (first, last) = points.iter().map(|point| point.0).minmax().into_option().unwrap_or_default();
        let lowest = (points.iter().map(|point| point.1).fold(gate, f64::min) * 10.0).floor() / 10.0;
        let shown = if last - first > 3.0 * 86_400_000.0 {
            5..10
        } else if last - first > 600_000.0 {
            11..16
        } else {
            11..19
        };
        let x = match is_timed {
            true => Axis::new(
                &format!("Time (UTC), from {}", timestamp(first as i64).get(..10).unwrap_or_default()),
                first..last,
                move |time| timestamp(*time as i64).get(shown.clone()).unwrap_or_default().into(),
            ),
            false => Axis::plain("Record", first..last),
        };
        let series = vec![
            Series::new("GI", Mark::Specks, COLOURS[0], points),
            Series::level("publish gate", COLOURS[1], &(first..last), gate),
        ];
        Panel::new(format, x, Axis::plain("GI", lowest..1.0), series)
    }))
}

pub(crate) fn bundle(audit: &Audit, gate: f64, recipe: &Recipe) -> Bundle {
    let (mut bundle, findings) = (Bundle::default(), audit.findings().collect_vec());
    let line = |finding: &&Finding| {
        row![place(finding), finding.id.as_deref().unwrap_or_default(), finding.kind(), finding.message]
    };
    let body = html! {
        p.lead { (crate::files::one_line(&summary(audit))) }
        (answers(audit))
        div.warning { strong { "What this cannot prove" } (bullets(audit.cannot_prove())) }
        (bullets(audit.sources.iter().flat_map(|source| source.overrides.iter().map(|each| format!("{}: {each}", source.file)))))
        h2 { "Findings" }
        @if findings.is_empty() { p { "There are none." } } @else {
            (groups(audit))
            details {
                summary { "The first " (count(findings.len().min(PAGE_ROWS_MAX))) " findings; findings.csv has them all" }
                (Sheet::new(&["Place", "Id", "Finding", "Detail"], findings.iter().take(PAGE_ROWS_MAX).map(line)))
            }
        }
        @if !audit.unchecked().is_empty() { h2 { "Not checked" } (bullets(audit.unchecked())) }
        @if audit.gi.count > 0 { h2 { "GI over time" } }
        (bundle.figure("gi", gi_figure(audit, gate), "A long ledger is thinned evenly to at most 1,500 points."))
        @if let Some(found) = &audit.history { h2 { "Heartbeats against the gates (hypothetical)" } p { (found.hypothetical) } (bullets(history(found).0)) (history(found).1) }
        @if let Some((summary, by_rule, changes)) = audit.what_if.as_ref().map(|found| what_if(found, 200)) { h2 { "What if" } p { (summary) } (by_rule) (changes) }
        h2 { "Sources" }
        (sources(audit, true))
        @if audit.sources.len() > 5 { details { summary { "Every source" } (sources(audit, false)) } }
        @if !audit.skipped.is_empty() { h2 { "Skipped" } (bullets(audit.skipped.iter().map(|skipped| format!("{}: {}", skipped.file, skipped.why)))) }
        (reproduction(recipe))
    };
    bundle.add("report.html", page("Ledger audit", &body));
    let table = Columns::of(&findings)
        .text("file", |finding| Some(finding.file.clone()))
        .count("record", |finding| finding.record)
        .text("id", |finding| finding.id.clone())
        .text("code", |finding| Some(finding.code))
        .text("rule", |finding| Some(finding.breach.as_ref()?.rule.name()))
        .text("expected", |finding| Some(finding.breach.as_ref()?.expected.clone()))
        .text("recorded", |finding| Some(finding.breach.as_ref()?.recorded.clone()))
        .text("direction", |finding| Some(finding.breach.as_ref()?.direction.name()))
        .text("basis", |finding| Some(finding.breach.as_ref()?.basis))
        .text("message", |finding| Some(finding.message.clone()));
    bundle.add("findings.csv", table.finish().csv(true));
    bundle
}
