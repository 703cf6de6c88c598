//! A comparison in words, for a terminal and for a pull request.

use super::sentence::fate;
use super::{Direction, KeyReport, Metric, PairedMeans, PolicyComparison};
use crate::files::one_line;
use crate::words::{count, counted, first_few, list};
use itertools::Itertools;

/// A comment shows this many keys, so that it fits one screen.
const KEYS_IN_COMMENT_MAX: usize = 8;
const EXAMPLES_IN_COMMENT_MAX: usize = 3;
const KEYS_IN_SENTENCE_MAX: usize = 3;

/// What some changes come to, in one sentence. A laxer change must catch the eye.
pub(crate) fn verdict(changes: &[KeyReport]) -> String {
    let having = |direction| changes.iter().filter(|change| change.examples.contains_key(&direction)).count();
    let changed = counted(changes.len(), "key");
    match [Direction::Laxer, Direction::Stricter, Direction::Other].map(having) {
        _ if changes.is_empty() => "The policies are the same in every key.".into(),
        [0, ..] if having(Direction::LessGuarded) > 0 => format!(
            "LESS GUARDED: {changed} changed, and answers reach further channels, or the ledger or a human no longer hears of them."
        ),
        [0, 0, 0] => {
            format!("No effect found: {changed} changed, and every case that was tried is handled as before.")
        }
        [0, 0, _] => format!(
            "Same approvals: {changed} changed, and some cases are handled differently in other ways."
        ),
        [0, ..] => format!("Stricter: {changed} changed, and no case was found that is newly approved."),
        _ => format!("LAXER: {changed} changed, and cases that were held are now approved with no human."),
    }
}

pub(super) fn keys<'a>(changes: impl Iterator<Item = &'a KeyReport>) -> String {
    first_few(changes.map(|change| &change.key), KEYS_IN_SENTENCE_MAX)
}

pub(super) fn in_words(metric: Metric) -> &'static str {
    match metric {
        Metric::WrongApprovals => "wrong approvals",
        Metric::Reviews => "reviews",
        Metric::Latency => "latency",
        Metric::EngineCalls => "engine calls",
    }
}

const COLUMNS: [&str; 5] = ["", "A", "B", "B - A", "95% interval"];

fn metric_row((metric, means): (&Metric, &PairedMeans)) -> [String; 5] {
    let (name, scale) = match metric {
        Metric::WrongApprovals => ("Wrong approvals per 1,000", 1e3),
        Metric::Reviews => ("Reviews per 1,000", 1e3),
        Metric::Latency => ("Latency, ms", 1.0),
        Metric::EngineCalls => ("Engine calls per 1,000", 1e3),
    };
    // Adding zero turns -0 into 0.
    let signed = |value: f64| format!("{:+.2}", value * scale + 0.0);
    let interval = format!("{} to {}", signed(means.interval.low), signed(means.interval.high));
    let [a, b] = [means.a, means.b].map(|mean| format!("{:.2}", mean * scale));
    [name.into(), a, b, signed(means.difference), interval]
}

impl PolicyComparison {
    fn by_urgency(&self) -> Vec<&KeyReport> {
        self.changes.iter().sorted_by_key(|change| change.urgency()).collect()
    }

    fn flips_in_words(&self) -> String {
        let [approved, held] = self.workload.approvals_flipped().map(count);
        let (tasks, flipped) = (count(self.workload.decisions), count(self.workload.flipped));
        format!(
            "On the same {tasks} simulated tasks, {flipped} decisions flipped: {approved} are now approved, and {held} are now held."
        )
    }

    fn limits(&self) -> String {
        if self.changes.is_empty() {
            return String::new();
        }
        format!(
            "The search tried {} cases, each standing alone, with no drift or earlier halt. What it did not find may still exist: this is no proof.{}",
            count(self.cases_tried),
            if self.search_cut_short {
                " So much differs that some requests were tried with no failures: compare smaller steps."
            } else {
                ""
            }
        )
    }

    /// A comment for a pull request, which fits one screen.
    pub fn markdown(&self) -> String {
        let changes = self.by_urgency();
        let mut lines = vec![format!("### {}", verdict(&self.changes)), String::new()];
        lines.extend(self.failures.iter().map(|failure| format!("**Failed:** {}\n", inert(failure))));
        if !changes.is_empty() {
            lines.push("| Key | Change | Effect | Exercised by the workload |\n|---|---|---|---|".into());
        }
        for change in changes.iter().take(KEYS_IN_COMMENT_MAX) {
            let exercised = if change.exercised == Some(true) { "yes" } else { "no" };
            let effect = change.effect().replace("LAXER", "**LAXER**");
            lines.push(format!(
                "| {} | {} | {effect} | {exercised} |",
                inert(&change.key),
                inert(&change.summary)
            ));
        }
        if let Some(hidden @ [_, ..]) = changes.get(KEYS_IN_COMMENT_MAX..) {
            let laxer = hidden.iter().filter(|change| change.laxer.is_some()).count();
            lines.push(format!("| {} more | | {laxer} laxer | |", hidden.len()));
        }
        lines.push(String::new());
        let examples = changes.iter().filter_map(|change| change.examples.values().next());
        let examples = examples.unique_by(|example| &example.sentence).take(EXAMPLES_IN_COMMENT_MAX);
        lines.extend(examples.map(|example| format!("- {}", inert(&example.sentence))));
        lines.push(format!("\n{}\n", self.flips_in_words()));
        lines.push("| | Before | After | Difference | 95% interval |\n|---|--:|--:|--:|--:|".into());
        let is_shown = |(metric, _): &(&Metric, _)| {
            matches!(metric, Metric::WrongApprovals | Metric::Reviews) || self.worse.contains(metric)
        };
        let rows = self.workload.metrics.iter().filter(is_shown).map(metric_row);
        lines.extend(rows.map(|row| format!("| {} |", row.join(" | "))));
        lines.push(format!("\n{}", self.limits()));
        lines.join("\n").trim_end().to_owned() + "\n"
    }
}

/// A policy's own words must not become markup, a link or a mention in a comment.
fn inert(text: &str) -> String {
    let mut inert = String::new();
    for c in one_line(text)
        .replace("->", "→")
        .replace("://", ":\u{200b}//")
        .replace("www.", "www\u{200b}.")
        .chars()
    {
        match c {
            '<' => inert.push_str("&lt;"),
            '>' => inert.push_str("&gt;"),
            '&' => inert.push_str("&amp;"),
            '@' | '#' => inert.extend([c, '\u{200b}']),
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' => inert.extend(['\\', c]),
            // Inside a word, an underscore is only an underscore.
            '_' if !inert.ends_with(char::is_alphanumeric) => inert.push_str("\\_"),
            _ => inert.push(c),
        }
    }
    inert
}

pub(super) fn paragraphs(found: &PolicyComparison) -> Vec<String> {
    let mut paragraphs =
        vec![format!("{}\nA is {}, and B is {}.", verdict(&found.changes), found.a, found.b)];
    for change in found.by_urgency() {
        let exercised = if change.exercised == Some(true) {
            "The workload exercised this change."
        } else {
            "The workload never exercised this change."
        };
        let examples = change.examples.values().map(ToString::to_string);
        paragraphs.push(list(&one_line(&change.headline()), examples.chain([exercised.into()])));
    }
    let rows = [COLUMNS.map(String::from)].into_iter().chain(found.workload.metrics.iter().map(metric_row));
    let line = |[name, a, b, difference, interval]: [String; 5]| {
        format!("{name:<25} {a:>9} {b:>9} {difference:>9}  {interval}")
    };
    paragraphs.push(list(&found.flips_in_words(), rows.map(line)));
    paragraphs.extend(found.workload.flips.iter().map(|flip| {
        let heading =
            format!("{} went from {} to {}, such as:", count(flip.count), fate(flip.from), fate(flip.to));
        list(&heading, &flip.examples)
    }));
    // A key that differs between the sides has been shown already.
    let shared = found.overrides.b.iter().filter(|each| found.overrides.a.contains(each));
    paragraphs.extend([list("Overrides in force on both sides:", shared), found.limits()]);
    paragraphs.push(found.failures.iter().map(|failure| format!("FAILED {}", one_line(failure))).join("\n"));
    paragraphs
}
