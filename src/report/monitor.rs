//! The monitor's result in words, and its report.

use super::chart::*;
use super::frame::Columns;
use super::numbers::*;
use super::page::{bullets, command, page, prose};
use super::{Bundle, Sheet, row};
use crate::error::Result;
use crate::job::{JobResult, ReportFiles};
use crate::monitor::{Checkpoint, CutoffHealth, Monitoring};
use crate::stats::share;
use crate::words::list;
use itertools::Itertools;
use maud::html;
use std::path::PathBuf;

/// A figure shows this many cutoffs at most, those with an alarm first.
const PANELS_MAX: usize = 8;
/// A rate over time is drawn in about this many stretches, each of at least `STRETCH_MIN` rows.
const STRETCHES: u64 = 20;
const STRETCH_MIN: u64 = 50;

impl JobResult for Monitoring {
    fn job(&self) -> &'static str {
        "monitor"
    }

    fn is_fine(&self) -> bool {
        !self.alarm
    }

    fn paragraphs(&self) -> Vec<String> {
        let table = if self.results.len() > 1 { table(self).to_string() } else { String::new() };
        vec![headline(self), table, shifts(self).join("\n"), advice(self), list("Notes:", notes(self))]
    }

    fn warnings(&self) -> Vec<String> {
        let unchecked = "no approved decision has a label, so the error rate was not checked; --min-audits 1 makes that an error";
        Vec::from_iter((self.audits == 0).then(|| unchecked.into()))
    }

    fn files(&self) -> Result<ReportFiles> {
        let mut bundle = Bundle::default();
        let shown = self.results.iter().sorted_by_key(|health| !health.alarm).take(PANELS_MAX).collect_vec();
        let audited = || shown.iter().copied().filter(|health| health.audits > 0);
        let body = html! {
            p.lead { (prose(&headline(self).replace('\n', " "))) }
            @for shift in shifts(self) { p { (prose(&shift)) } }
            p { (prose(&advice(self))) }
            (table(self))
            (bundle.figure("evidence", figure(audited().map(evidence)), "The evidence that more than the certified share of approvals are wrong. It starts at 1, rises with each wrong audit and falls with each right one. Reaching the dashed line raises the alarm. The curve is cut off at a thousand times that level."))
            (bundle.figure("error-rate", figure(audited().map(error_rate)), "The share of audits that were wrong, stretch by stretch. A short stretch can be over the limit by chance, which the evidence allows for."))
            (bundle.figure("share-approved", figure(shown.iter().filter_map(|health| share_approved(health))), "The share of decisions that the rule approves, stretch by stretch. It needs no labels."))
            h2 { "Method" }
            p {
                "Each audit of an approved decision settles bets that the error rate is above the certified limit, alpha. While the rule holds, the chance that the bets ever raise the alarm is at most "
                (exact_percent(self.delta)) ", however often this is run on a growing file. That assumes that the file is in time order, and that every approved decision had the same chance of being audited. The proof is in docs/proofs.md, under \"The monitor\"."
            }
            (bullets(notes(self)))
            p.aside { "The audits are " (self.source) ", with SHA-256 " (self.sha256) "." }
            @if let Some(line) = &self.command { (command(line)) }
        };
        bundle.add("report.html", page("Does the certified rule still hold?", &body));
        let points =
            self.results.iter().flat_map(|health| health.history.iter().map(move |point| (health, point)));
        let points = points.collect_vec();
        let history = Columns::of(&points)
            .text("scope", |(health, _)| Some(scope(health)))
            .number("alpha", |(health, _)| Some(health.alpha))
            .count("rows", |(_, point)| point.rows)
            .count("approved", |(_, point)| point.approved)
            .count("audits", |(_, point)| point.audits)
            .count("wrong", |(_, point)| point.wrong)
            .number("evidence", |(_, point)| Some(point.evidence));
        bundle.add_table("evidence", &history.finish())?;
        Ok(bundle.into_files())
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}

fn scope(health: &CutoffHealth) -> String {
    let parts = health.tier.map(|tier| tier.to_string()).into_iter().chain(health.domain.clone()).join(", ");
    if parts.is_empty() { "all".into() } else { parts }
}

/// "the rule", or which of several.
fn rule_name(health: &CutoffHealth) -> String {
    let is_whole = health.tier.is_none() && health.domain.is_none();
    let scope = if is_whole { String::new() } else { format!(" for {}", scope(health)) };
    format!("the rule{scope} (approve when {})", health.condition)
}

fn headline(found: &Monitoring) -> String {
    let alarm = |health: &CutoffHealth| {
        Some(format!(
            "Alarm: {} has stopped holding. By audit {} (row {}) the labels showed a stretch in which more than {} of its approvals were wrong. In the whole file, {} of {} are wrong ({}).",
            rule_name(health),
            count(health.alarm_at?),
            count(health.alarm_row?),
            exact_percent(health.alpha),
            count(health.wrong),
            counted(health.audits, "audit"),
            percent_of(health.wrong, health.audits),
        ))
    };
    match &found.results[..] {
        _ if found.alarm => found.results.iter().filter_map(alarm).join("\n"),
        _ if found.audits == 0 => {
            "The error rate was not checked, because no approved decision has a label.".into()
        }
        [only] => format!(
            "No alarm for {}. Of {}, {} wrong ({}), against a limit of {}. The evidence of a break, a number that starts at 1 and raises the alarm at {:.0}, stands at {:.2}.",
            rule_name(only),
            counted(only.audits, "audited approval"),
            if only.wrong == 1 { "1 is".into() } else { format!("{} are", count(only.wrong)) },
            percent_of(only.wrong, only.audits),
            exact_percent(only.alpha),
            only.alarm_level,
            only.evidence,
        ),
        all => format!(
            "No alarm. In {}, no error rate is shown above its limit. {} of the {} thresholds had audits.",
            counted(found.audits, "audited approval"),
            all.iter().filter(|health| health.audits > 0).count(),
            all.len(),
        ),
    }
}

fn advice(found: &Monitoring) -> String {
    if found.alarm {
        format!(
            "Send these decisions to review, and certify a new threshold on recent rows with `dvasim label` or `dvasim calibrate`. Had the rule held, the chance of ever seeing an alarm was at most {}. That assumes that the file is in time order, and not sorted by topic or anything else.",
            exact_percent(found.delta)
        )
    } else if found.audits == 0 {
        "To check it, label an even sample of the approved decisions. If the labels are there, name their column with --label or their file with --labels.".into()
    } else {
        "No alarm is not a new certificate: it says only that no break has been shown. Add new audits to the end of the file, and run this again as often as you like.".into()
    }
}

fn shifts(found: &Monitoring) -> Vec<String> {
    let is_alone = found.results.len() == 1;
    let sentence = |health: &CutoffHealth| {
        let Some(share) = health.share_approved else {
            return (is_alone && health.rows > 0).then(|| "Every decision in the file is approved, so it cannot show whether the share approved has shifted. For that, include the held decisions too, with no labels.".into());
        };
        let [certified, now, lately] = [share.certified, share.now, share.lately].map(percent);
        let scope = if is_alone { String::new() } else { format!(" for {}", scope(health)) };
        if share.shifted {
            Some(format!(
                "The share approved{scope} has shifted: it was {certified} when certified, and is {now} in this file and {lately} in its last quarter. The traffic or the judge has changed, so it is worth auditing more."
            ))
        } else {
            is_alone.then(|| format!("The rule approves {now} of these decisions, against {certified} when it was certified. Chance can explain that."))
        }
    };
    found.results.iter().filter_map(sentence).collect()
}

fn notes(found: &Monitoring) -> Vec<String> {
    found.columns.iter().map(ToString::to_string).chain(found.notes.clone()).collect()
}

fn table(found: &Monitoring) -> Sheet {
    let line = |health: &CutoffHealth| {
        let state = match health.alarm_at {
            Some(audit) => format!("ALARM at audit {}", count(audit)),
            None if health.audits == 0 => "not checked".into(),
            None => "no alarm".into(),
        };
        row![
            scope(health),
            or_none(health.cutoff),
            count(health.rows),
            percent_of(health.approved, health.rows),
            count(health.audits),
            percent_of(health.wrong, health.audits),
            exact_percent(health.alpha),
            state
        ]
    };
    let header = ["Scope", "Cutoff", "Decisions", "Approved", "Audits", "Wrong", "Limit", "State"];
    Sheet::new(&header, found.results.iter().map(line))
}

fn title(what: &str, health: &CutoffHealth) -> String {
    match (health.tier, &health.domain) {
        (None, None) => what.into(),
        _ => format!("{what}: {}", scope(health)),
    }
}

fn evidence(health: &CutoffHealth) -> Panel {
    let (x, level) = (0.0..health.audits as f64, libm::log10(health.alarm_level));
    // Far past the alarm, more evidence would only flatten the part that matters.
    let height = |point: &Checkpoint| (point.audits as f64, libm::log10(point.evidence).min(level + 3.0));
    let points = [(0.0, 0.0)].into_iter().chain(health.history.iter().map(height)).collect_vec();
    let (low, high) = points
        .iter()
        .fold((-1.0, level), |(low, high): (f64, f64), point| (low.min(point.1), high.max(point.1)));
    let alarm = health.history.iter().find(|point| Some(point.audits) == health.alarm_at).map(height);
    let mut series = vec![
        Series::new("evidence", Mark::Line, COLOURS[0], points),
        Series::level("alarm level", COLOURS[1], &x, level),
    ];
    series.extend(alarm.map(|point| Series::new("alarm raised", Mark::Ring, COLOURS[1], [point])));
    let tick =
        |power: &f64| if power.fract() == 0.0 { libm::exp10(*power).to_string() } else { String::new() };
    let y = Axis::new("Evidence (log scale)", low.floor()..high + 0.3, tick);
    Panel::new(title("Evidence of a break", health), Axis::plain("Audits so far", x), y, series)
}

/// Steps that show a share in each stretch. `counts` gives its part and its whole so far.
fn by_stretch(history: &[Checkpoint], counts: fn(&Checkpoint) -> (u64, u64)) -> Vec<(f64, f64)> {
    let total = history.last().map_or(0, |last| counts(last).1);
    let length = (total / STRETCHES).max(STRETCH_MIN);
    let (mut steps, mut start) = (Vec::new(), (0, 0));
    for (part, whole) in history.iter().map(counts) {
        let is_due = whole == total || whole - start.1 >= length && total - whole >= length / 2;
        if let Some(rate) = share(part - start.0, whole - start.1).filter(|_| is_due) {
            steps.extend([(start.1 as f64, rate), (whole as f64, rate)]);
            start = (part, whole);
        }
    }
    steps
}

fn error_rate(health: &CutoffHealth) -> Panel {
    let (x, steps) =
        (0.0..health.audits as f64, by_stretch(&health.history, |point| (point.wrong, point.audits)));
    let y = Axis::percent("Wrong among audits", up_to(steps.iter().map(|step| step.1).chain([health.alpha])));
    let series = vec![
        Series::new("wrong", Mark::Line, COLOURS[0], steps),
        Series::level("certified limit", COLOURS[1], &x, health.alpha),
    ];
    Panel::new(title("Error rate over time", health), Axis::plain("Audits so far", x), y, series)
}

fn share_approved(health: &CutoffHealth) -> Option<Panel> {
    let (x, certified) = (0.0..health.rows as f64, health.share_approved?.certified);
    let steps = by_stretch(&health.history, |point| (point.approved, point.rows));
    let y = Axis::percent("Approved", up_to(steps.iter().map(|step| step.1).chain([certified])));
    let series = vec![
        Series::new("approved", Mark::Line, COLOURS[0], steps),
        Series::level("when certified", GREY, &x, certified),
    ];
    Some(Panel::new(title("Share approved over time", health), Axis::plain("Decisions so far", x), y, series))
}
