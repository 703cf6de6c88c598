//! The audit, for the terminal and as a page to sign.

mod answer;
mod figure;
mod page;
mod sheets;

use super::numbers::{count, counted};
use crate::error::Result;
use crate::job::{JobResult, ReportFiles};
use crate::protocol::name::listed;
use crate::replay::{Audit, ShownRecord};
use crate::words::list;
use itertools::Itertools;
use std::path::PathBuf;

/// One screen, with room for the line that names the report.
const SUMMARY_LINES_MAX: usize = 58;
const ITEMS_MAX: usize = 16;

impl JobResult for Audit {
    fn job(&self) -> &'static str {
        "replay"
    }

    fn is_fine(&self) -> bool {
        let differs = self.what_if.as_ref().is_some_and(|what_if| what_if.changes_anything());
        self.new_kinds().is_empty() && !(self.fail_if_changed && differs)
    }

    fn paragraphs(&self) -> Vec<String> {
        if let Some(shown) = &self.shown {
            return record(self, shown);
        }
        let lines = |text: &[String]| {
            text.iter().filter(|part| !part.is_empty()).map(|part| part.lines().count() + 1).sum::<usize>()
        };
        let mut shorter_and_shorter = (2..=ITEMS_MAX).rev().map(|items| summary(self, items));
        shorter_and_shorter.find(|text| lines(text) <= SUMMARY_LINES_MAX).unwrap_or_else(|| summary(self, 1))
    }

    fn files(&self) -> Result<ReportFiles> {
        page::files(self)
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}

/// A list that stops after `items`, and says how many it left out.
fn short_list(heading: &str, all: impl IntoIterator<Item = impl ToString>, items: usize) -> String {
    let all = all.into_iter().map(|item| item.to_string()).collect_vec();
    let shown = if all.len() == items + 1 { all.len() } else { items };
    let more = (all.len() > shown)
        .then(|| format!("and {} more, which --out and --json list", count(all.len() - shown)));
    list(heading, all.into_iter().take(shown).chain(more))
}

/// No list has more than `items`, but for the findings, which may have twice as many.
fn summary(audit: &Audit, items: usize) -> Vec<String> {
    let findings = sheets::first_findings(audit).map(|(total, first)| {
        format!("{} x {}, first in {}: {}", count(total), first.kind(), sheets::place(first), first.message)
    });
    let history = audit
        .histories
        .iter()
        .map(|(format, history)| format!("{format}: {}", answer::readings(history).join(" ")));
    let changes = audit.what_if.iter().flat_map(|what_if| &what_if.changes).map(|change| {
        let to = change.to.map_or("undetermined".into(), |to| to.to_string());
        format!("record {} ({}): {} would be {to}. {}", change.record, change.id, change.from, change.why)
    });
    let folders =
        audit.skipped_by_top_folder().into_iter().sorted_by_key(|(_, files)| std::cmp::Reverse(*files));
    let skipped = match &audit.skipped[..] {
        few if few.len() <= items.min(5) => {
            list("Not read:", few.iter().map(|skipped| format!("{}: {}", skipped.file, skipped.why)))
        }
        _ => short_list(
            "Not read, as they are not ledgers:",
            folders.map(|(folder, files)| format!("{} in {folder}", counted(files, "file"))),
            items,
        ),
    };
    let sources = match &audit.sources[..] {
        [only] => [format!("SHA-256 {}", only.sha256)]
            .into_iter()
            .chain(only.tip.iter().map(|tip| format!("Tip {tip}")))
            .join("\n"),
        _ => short_list("Read:", sheets::source_lines(audit), 2 * items),
    };
    vec![
        answer::opening(audit).iter().map(|sentence| crate::files::one_line(sentence)).join("\n"),
        short_list("Findings:", findings, 2 * items),
        short_list("Files that share a history:", audit.comparisons.iter().map(answer::comparison), items),
        short_list("Decisions that would change:", changes, items.min(10)),
        short_list("The policy in force:", answer::policies(audit), items),
        sources,
        short_list("What this cannot show:", audit.cannot_prove(), items),
        short_list("Not checked, and so not passed:", audit.unchecked_rules(), items),
        short_list("Readings of GI, which are not decisions and so cannot be breaches:", history, items),
        skipped,
        audit
            .accepted
            .as_ref()
            .map(|_| format!("Kinds of finding that are not accepted: {}", listed(audit.new_kinds())))
            .unwrap_or_default(),
        audit.sample.as_ref().map(answer::sample).unwrap_or_default(),
    ]
}

fn record(audit: &Audit, ShownRecord { record, decision }: &ShownRecord) -> Vec<String> {
    let findings = audit
        .findings()
        .filter(|finding| finding.record == *record)
        .map(|finding| format!("{}: {}", finding.kind(), finding.message));
    let change = audit.what_if.as_ref().and_then(|what_if| what_if.change_at(*record)).map(|change| {
        format!(
            "Under the other policy: {} ({})",
            change.to.map_or("undetermined".into(), |to| to.to_string()),
            change.why
        )
    });
    let mut text = match decision {
        Some(shown) => vec![
            format!("Record {record} is {}", crate::files::one_line(&shown.headline)),
            format!("Case: {}\nThe rules give: {}", shown.case, shown.result),
            list("Rules that decided:", &shown.notes),
        ],
        None => vec![
            format!("Record {record} is not a decision that can be made again from its record."),
            list("Not checked in this file:", audit.unchecked()),
        ],
    };
    text.extend(change);
    text.push(
        Some(list("Findings:", findings))
            .filter(|text| !text.is_empty())
            .unwrap_or("It has no findings.".into()),
    );
    text.push(list("The file as a whole:", answer::verdicts(audit)));
    text
}
