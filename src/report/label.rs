//! What `label` says after a round, and its section of the calibration report.

use super::calibration::{bundle, headline};
use super::numbers::*;
use super::page::prose;
use super::{Bundle, Sheet, row};
use crate::error::Result;
use crate::files::one_line;
use crate::job::{JobResult, ReportFiles};
use crate::label::{Ending, Forecast, LabelRound, Step};
use crate::words;
use itertools::Itertools;
use maud::html;
use std::path::PathBuf;

const SKIPPED_SHOWN_MAX: usize = 20;
/// A forecast that reaches this far past the labelled rows says that it is a leap.
const UNSEEN_SHARE_MIN: f64 = 0.1;

impl JobResult for LabelRound {
    fn job(&self) -> &'static str {
        "label"
    }

    /// A round that asks for more labels has found nothing yet.
    fn is_fine(&self) -> bool {
        self.cutoff.is_some() || self.next.is_some()
    }

    fn paragraphs(&self) -> Vec<String> {
        let answer = match self.cutoff {
            Some(_) => {
                format!("{} That rests on {}.", headline(&self.calibration), counted(self.labels, "label"))
            }
            None if self.labels == 0 => "Nothing is certified yet, as no row has a label.".into(),
            None => format!("Nothing is certified after {}.", counted(self.labels, "label")),
        };
        let source = &self.calibration.sources[0];
        let sentences = [answer, outlook(self), what_to_do(self)].map(|text| one_line(&text).into_owned());
        let rest = [
            words::list("Notes:", &source.notes),
            words::list("This assumes:", source.assumptions.iter().filter(|_| self.cutoff.is_some())),
            source.columns.as_ref().map(|columns| one_line(&columns.to_string()).into()).unwrap_or_default(),
            words::overrides(&self.calibration.overrides),
        ];
        sentences.into_iter().chain(rest).collect()
    }

    fn warnings(&self) -> Vec<String> {
        Vec::from_iter(skipped(self))
    }

    fn files(&self) -> Result<ReportFiles> {
        let section = html! {
            h2 { "The labelling so far" }
            p { "Rows labelled: " (count(self.labels)) ". " (prose(&outlook(self))) }
            @if let Some(skipped) = skipped(self) { p.warning { (prose(&skipped)) } }
            (steps(self))
            @if !self.steps.is_empty() {
                p.aside { "Each threshold is tested on its own rows, in a random order that was fixed before any label. One label serves every threshold that approves its row. The other figures in this report use only the labels that are an even sample of what the certified threshold approves." }
            }
        };
        bundle(&self.calibration, &section).map(Bundle::into_files)
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.calibration.inputs()
    }
}

fn skipped(found: &LabelRound) -> Option<String> {
    let ids = found.skipped.iter().take(SKIPPED_SHOWN_MAX).map(|id| format!("`{}`", one_line(id))).join(", ");
    let more = found.skipped.len().checked_sub(SKIPPED_SHOWN_MAX).filter(|more| *more > 0);
    let which = match found.skipped.len() {
        0 => return None,
        1 => format!("The row with id {ids} was skipped"),
        all => format!(
            "{} rows were skipped, with ids {ids}{}",
            count(all),
            more.map(|more| format!(" and {more} more")).unwrap_or_default()
        ),
    };
    Some(format!(
        "{which}. A test cannot read past a row with no label, because the hard rows are the ones that get skipped. If you cannot tell whether an answer is right, mark it wrong."
    ))
}

fn what_to_do(found: &LabelRound) -> String {
    let Some(next) = &found.next else { return String::new() };
    let columns = found.label_columns.iter().map(|column| format!("`{column}`")).join(", ");
    let values = match &found.right {
        Some(right) => format!("where {right} counts as right"),
        None => "with 1 if the answer is right and 0 if it is wrong".into(),
    };
    let verb = if found.is_unfinished { "Finish filling in" } else { "Fill in" };
    let or_stop =
        if found.cutoff.is_some() { " Or stop here: the guarantee holds whenever you stop." } else { "" };
    format!("{verb} {columns} in {}, {values}. Then run this command again.{or_stop}", next.display())
}

/// What more labels would buy, or why they would buy nothing.
fn outlook(found: &LabelRound) -> String {
    match (found.ending, &found.forecast) {
        (Some(ending), _) => ending_in_words(found, ending),
        (None, Some(forecast)) => forecast_in_words(found, forecast),
        (None, None) => String::new(),
    }
}

fn forecast_in_words(found: &LabelRound, forecast: &Forecast) -> String {
    let batch = format!("next {}", counted(forecast.rows, "label"));
    if forecast.labels_to_fit > 0 {
        let left = counted(forecast.labels_to_fit, "more label");
        return format!("It takes {left} to fit the judges' weights. Thresholds are tested after that.");
    }
    let reached = found.steps.last().map_or(0.0, |open| open.share_approved);
    let hedge = match forecast.share_approved {
        _ if found.labels == 0 => "If the top scores are seldom wrong, the",
        Some(share) if share > reached + UNSEEN_SHARE_MIN => {
            "No label says yet how reliable the lower scores are. If they are nearly as good as those so far, the"
        }
        _ => "The",
    };
    if let Some((cutoff, share)) = forecast.cutoff.zip(forecast.share_approved) {
        return format!(
            "{hedge} {batch} will probably certify a cutoff near {cutoff}, which approves {}.",
            percent(share)
        );
    }
    let open = found.steps.last().map(describe).unwrap_or_default();
    match forecast.labels_to_next {
        Some(labels) => format!(
            "The {batch} will probably not be enough for the next step, {open}. A rough guess is that it takes {} more in all.",
            count(labels.next_multiple_of(10))
        ),
        None => format!(
            "The {batch} will probably buy nothing. The next step, {open}, looks close to the limit or over it, and could take thousands more."
        ),
    }
}

fn describe(step: &Step) -> String {
    format!("a cutoff of {} that approves {}", step.cutoff, percent(step.share_approved))
}

fn ending_in_words(found: &LabelRound, ending: Ending) -> String {
    let Some(open) = found.steps.last().filter(|_| ending != Ending::BudgetSpent) else {
        return match ending {
            Ending::BudgetSpent => "The budget of labels is spent. To go on, raise --budget.".into(),
            _ => "More labels will not help, because the pool is too small. Score more rows.".into(),
        };
    };
    let limit = exact_percent(found.calibration.options.alpha(None));
    let (step, is_first) = (describe(open), found.cutoff.is_none());
    let which = if is_first { "first" } else { "next" };
    let seen = format!(
        "{} of its {} are wrong ({})",
        count(open.wrong),
        counted(open.labelled, "label"),
        percent_of(open.wrong as u64, open.labelled as u64)
    );
    let why = match ending {
        Ending::AboveAlpha => format!("the {which} step, {step}, is over the limit of {limit}: {seen}"),
        Ending::NearAlpha => format!(
            "the {which} step, {step}, is too close to the limit of {limit} to be shown under it: {seen}"
        ),
        Ending::PoolTooSmall => {
            format!("the pool has too few rows to certify the {which} step, {step}. A larger pool would help")
        }
        Ending::AllCertified | Ending::BudgetSpent => {
            "the laxest threshold that was tried is already certified".into()
        }
    };
    let advice = match ending {
        Ending::AboveAlpha | Ending::NearAlpha if is_first => {
            " Check that the score points the right way (see --lower-is-better). Otherwise try a better judge, a larger --alpha or, if only the very top scores are unreliable, --start 0.3. Use a new folder; each new try adds its delta to the chance of a false certificate."
        }
        _ => "",
    };
    format!("More labels will not help, because {why}.{advice}")
}

fn steps(found: &LabelRound) -> Sheet {
    let line = |step: &Step| {
        row![
            step.cutoff,
            percent(step.share_approved),
            count(step.labelled),
            percent_of(step.wrong as u64, step.labelled as u64),
            if step.certified { "certified" } else { "not certified" }
        ]
    };
    Sheet::new(
        &["Cutoff", "Approves", "Labels read", "Wrong among them", "Verdict"],
        found.steps.iter().map(line),
    )
}
