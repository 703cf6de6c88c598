//! The report that an auditor signs, with its findings and its sample as CSV.

use super::figure::gi_figure;
use super::{answer, sheets};
use crate::error::{Error, Result};
use crate::files::{cell, one_line};
use crate::job::ReportFiles;
use crate::protocol::Name;
use crate::replay::Audit;
use crate::replay::survey::sample::ApprovalSample;
use crate::replay::times::timestamp;
use crate::report::Bundle;
use crate::report::numbers::count;
use crate::report::page::{bullets, page};
use maud::{Markup, html};

const FINDINGS_MAX: usize = 2000;
const CHANGES_MAX: usize = 200;
/// A longer table is folded away.
const OPEN_ROWS_MAX: usize = 20;
const CAPTION: &str = "Each point is a record, and the dashed lines are the thresholds for automatic approval. A long series is thinned evenly to at most 3,000 points, and its breaches separately.";

pub(super) fn files(audit: &Audit) -> Result<ReportFiles> {
    let mut bundle = Bundle::default();
    let figure = bundle.figure("gi", gi_figure(audit), CAPTION);
    bundle.add("report.html", page("Audit report", &body(audit, &figure)));
    bundle.add("findings.csv", findings_csv(audit)?);
    if let Some(sample) = &audit.sample {
        bundle.add("sample.csv", sample_csv(sample)?);
    }
    Ok(bundle.into_files())
}

fn body(audit: &Audit, figure: &Markup) -> Markup {
    let findings = audit.findings().count();
    html! {
        @for sentence in answer::opening(audit) { p.lead { (one_line(&sentence)) } }
        @if !audit.cannot_prove().is_empty() { div.warning { strong { "What this cannot show" } (bullets(audit.cannot_prove())) } }
        @if findings > 0 {
            h2 { "Findings" }
            @if findings > audit.counts().len() { (sheets::kinds_of_finding(audit)) }
            p.aside { "Records are counted from 1, and a table's header is not one." }
            details open[findings <= OPEN_ROWS_MAX] {
                summary { @if findings > FINDINGS_MAX { "The first " (count(FINDINGS_MAX)) " findings; findings.csv has the rest" } @else { "Every finding" } }
                (sheets::findings(audit.findings().take(FINDINGS_MAX)))
            }
        }
        @if !audit.comparisons.is_empty() { h2 { "Files that share a history" } (bullets(audit.comparisons.iter().map(answer::comparison))) }
        @if !audit.outcomes.is_empty() {
            h2 { "Decisions by tier and outcome" }
            p { "A tier is a level of scrutiny. The outcome " code { "ok" } " means that the answer was released with no human." }
            (sheets::decisions(audit))
        }
        @if audit.gi.count > 0 { h2 { "GI over time" } (figure) }
        @if let Some(first) = audit.histories.values().next() { h2 { "Readings against the thresholds" } p { (first.hypothetical) } }
        @for (format, history) in &audit.histories {
            h3 { (format.replace('_', " ")) }
            (bullets(answer::readings(history)))
            (sheets::bands(history))
        }
        @if let Some(what_if) = audit.what_if.as_ref().filter(|what_if| what_if.changes_anything()) {
            h2 { "Decisions that would change" }
            (sheets::changes_by_rule(what_if))
            details { summary { "The first of them; --json lists more" } (sheets::changes(what_if, CHANGES_MAX)) }
        }
        @if !audit.unchecked_rules().is_empty() { h2 { "Not checked, and so not passed" } (bullets(audit.unchecked_rules())) }
        @if !answer::policies(audit).is_empty() { h2 { "The policy in force" } (bullets(answer::policies(audit).iter().map(|line| line.trim_start_matches("- ")))) }
        @if let Some(sample) = &audit.sample { h2 { "A sample to label" } p { (answer::sample(sample)) } }
        (evidence(audit))
        h2 { "Signature" }
        p { "I have read this report, and the files that it lists are the ones that I was asked to audit." }
        p { "Name: ______________________ Date: ______________ Signature: ______________________" }
    }
}

/// What a second auditor needs to confirm that they hold the same files.
fn evidence(audit: &Audit) -> Markup {
    let (tips, keys) = (sheets::tips(audit), sheets::keys(audit));
    html! {
        h2 { "What was read" }
        (sheets::formats(audit))
        details open[audit.sources.len() <= OPEN_ROWS_MAX] { summary { "Every file, with its SHA-256" } (sheets::sources(audit)) }
        @if let Some((file, sha256)) = &audit.map { p { "The log was read through the map " (one_line(file)) ", whose SHA-256 is " code { (sha256) } "." } }
        @if !tips.is_empty() {
            h2 { "Each chain's tip" }
            p { "Keep these. A later audit with " code { "--tip HASH" } " shows whether the chain still contains them." }
            (tips)
        }
        @if !keys.is_empty() {
            h2 { "Keys" }
            p { "A fingerprint is what " code { "openssl pkey -pubin -in KEY.pub -outform DER | sha256sum" } " prints." }
            (keys)
        }
        @if !audit.skipped.is_empty() {
            h2 { "What was not read" }
            p { "These files hold no ledger in a format that dvasim knows. " code { "--json" } " names each one." }
            @let folders = audit.skipped_by_top_folder();
            details open[folders.len() <= 2 * OPEN_ROWS_MAX] { summary { "By folder" } (sheets::folders(folders)) }
        }
        h2 { "How to reproduce this" }
        p { "This report was made by dvasim " (crate::VERSION) "." }
        @if !audit.command.is_empty() { pre { (one_line(&audit.command)) } }
    }
}

/// No cell of it can run as a formula.
fn csv<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Result<Vec<u8>> {
    let mut out = csv::Writer::from_writer(Vec::new());
    out.write_record(header).map_err(Error::new)?;
    for row in rows {
        out.write_record(row.iter().map(|text| cell(text).into_owned())).map_err(Error::new)?;
    }
    out.into_inner().map_err(Error::new)
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn findings_csv(audit: &Audit) -> Result<Vec<u8>> {
    let rows = audit.findings().map(|finding| {
        let breach = finding.breach.as_ref();
        [
            finding.file.clone(),
            finding.record.to_string(),
            or_blank(finding.id.as_ref()),
            finding.code.into(),
            or_blank(breach.map(|breach| breach.rule)),
            or_blank(breach.map(|breach| &breach.expected)),
            or_blank(breach.map(|breach| &breach.recorded)),
            or_blank(breach.map(|breach| breach.direction.name())),
            or_blank(breach.map(|breach| breach.basis)),
            finding.message.clone(),
        ]
    });
    csv(
        ["file", "record", "id", "code", "rule", "expected", "recorded", "direction", "basis", "message"],
        rows,
    )
}

fn sample_csv(sample: &ApprovalSample) -> Result<Vec<u8>> {
    let rows = sample.rows.iter().map(|(decision, file)| {
        [
            decision.id.clone().unwrap_or_else(|| format!("{file}#{}", decision.record)),
            or_blank(decision.time_ms.map(timestamp)),
            or_blank(decision.tier),
            or_blank(decision.domain.as_ref()),
            or_blank(decision.gi),
            file.clone(),
            decision.record.to_string(),
            String::new(),
        ]
    });
    csv(["id", "time", "tier", "domain", "gi", "file", "record", "correct"], rows)
}
