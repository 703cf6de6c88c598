//! The answer in words: the first sentence, what must not be missed, and what to do next.

use crate::calibrate::Calibration;
use crate::calibrate::MoreRows;
use crate::calibrate::claim::{Conclusion, Doubt, Unit};
use crate::calibrate::result::{Detail, ScopeResult};
use crate::calibrate::subject::ClaimSubject;
use crate::certificate::{Combiner, Method};
use crate::policy::Bar;
use crate::report::numbers::{count, counted, exact_percent, percent, percent_of};
use crate::words::in_a_sentence;
use itertools::Itertools;

/// More warnings of one kind than this are summed up.
const ALERTS_MAX: usize = 8;
/// A smaller panel is worth a word if it approves at least this much of what the whole one does.
const NEARLY_AS_MUCH: f64 = 0.95;
/// Fitted weights are worth a word if they approve this much more of the rows.
const WORTHWHILE_GAIN: f64 = 0.05;

/// A threshold in the table's own units, or "review".
pub(super) fn bar_text(calibration: &Calibration, bar: Bar) -> String {
    bar.score().map_or_else(|| bar.to_string(), |threshold| calibration.rule.cutoff_text(threshold))
}

/// What the user would have to label more of.
fn unit_noun(calibration: &Calibration, result: &ScopeResult) -> &'static str {
    match calibration.unit {
        Unit::Cluster => "clusters",
        _ if calibration.sources.iter().any(|source| source.real_rows.is_some()) => "real rows",
        _ if calibration.is_simulated() || result.subject == ClaimSubject::PublishGate => "cases",
        _ => "labelled rows",
    }
}

/// Such as "300 to 1,200 more labelled rows".
pub(super) fn more_rows(calibration: &Calibration, result: &ScopeResult, more: MoreRows) -> String {
    let noun = unit_noun(calibration, result);
    match more.high {
        Some(high) => format!("about {} to {} more {noun}", count(more.low), count(high)),
        None => format!("at least {} more {noun}", count(more.low)),
    }
}

/// The answer, as a manager would want it.
pub(crate) fn headline(calibration: &Calibration) -> String {
    let confidence = exact_percent(1.0 - calibration.options.delta);
    let chosen = calibration.chosen().collect_vec();
    if let ([only], None, false) = (&chosen[..], calibration.tiers(), calibration.options.per_domain) {
        return of_one_score(calibration, only, &confidence);
    }
    let certified = chosen.iter().filter(|result| result.conclusion.threshold().is_some()).collect_vec();
    if certified.is_empty() {
        return format!(
            "No threshold can be certified with {confidence} confidence. The table below says why for each."
        );
    }
    let limit = match certified.iter().map(|result| result.alpha).all_equal_value() {
        Ok(alpha) => format!(
            "at most {} of the answers that {} approves are wrong",
            exact_percent(alpha),
            if certified.len() > 1 { "each" } else { "it" }
        ),
        Err(_) => {
            "the share of wrong answers among those that each approves is within its limit (alpha)".into()
        }
    };
    let weighting = weighting(calibration);
    if calibration.options.per_domain {
        let cases = |result: &ScopeResult| result.counts.all.cases as f64;
        let approved = certified.iter().map(|result| result.share_certified() * cases(result)).sum::<f64>();
        let share = approved / chosen.iter().map(|result| cases(result)).sum::<f64>();
        return format!(
            "Approve by the thresholds below, of which {} of {} are certified: they approve {} of answers and leave {} for review, and with {confidence} confidence for all of them together, {limit}{weighting}.",
            certified.len(),
            chosen.len(),
            percent(share),
            percent(1.0 - share)
        );
    }
    let rule = |result: &&&ScopeResult| {
        let share = result.share_certified();
        let at = if result.subject == ClaimSubject::PublishGate {
            "for publishing".into()
        } else {
            format!("at {}", result.subject)
        };
        format!(
            "from {} {at} ({} approved, {} held)",
            result.proposed.bar,
            percent(share),
            percent(1.0 - share)
        )
    };
    let together = if certified.len() > 1 { " for all of these together" } else { "" };
    let others =
        chosen.iter().filter(|result| result.conclusion.threshold().is_none()).map(|result| &result.subject);
    let others = Some(in_a_sentence(others)).filter(|_| certified.len() < chosen.len());
    format!(
        "Approve scores {}: with {confidence} confidence{together}, {limit}{weighting}.{}",
        in_a_sentence(certified.iter().map(rule)),
        others.map(|others| format!(" No threshold is certified for {others}.")).unwrap_or_default()
    )
}

fn weighting(calibration: &Calibration) -> String {
    let cluster = calibration.sources[0].columns.as_ref().and_then(|columns| columns.cluster.as_ref());
    let cluster = cluster.filter(|_| calibration.unit == Unit::Cluster);
    cluster.map(|cluster| format!(", with every `{cluster}` weighted alike")).unwrap_or_default()
}

fn of_one_score(calibration: &Calibration, result: &ScopeResult, confidence: &str) -> String {
    let (score, alpha) = (calibration.rule.describe(), exact_percent(result.alpha));
    let why_not = match &result.conclusion {
        Conclusion::Certified(thresholds) => {
            let (threshold, share) = (thresholds[thresholds.len() - 1], result.share_certified());
            let pooled = (calibration.unit == Unit::Cluster).then(|| {
                format!(
                    " Counting every row alike, {} of the approved rows here were wrong.",
                    percent(result.certified().error_rate())
                )
            });
            return format!(
                "Approve{} when {}: that approves {} of answers and leaves {} for review, and with {confidence} confidence at most {alpha} of the approved ones are wrong{}.{}",
                result.subject.tier().map(|tier| format!(" at {tier}")).unwrap_or_default(),
                calibration.rule.condition(calibration.stated(threshold)),
                percent(share),
                percent(1.0 - share),
                weighting(calibration),
                pooled.unwrap_or_default()
            );
        }
        Conclusion::Unattainable => format!(
            "with {confidence} confidence, every threshold on {score} that approves a twentieth of the answers or more lets through more than {alpha} wrong ones"
        ),
        Conclusion::Withheld(Doubt::Backwards) => {
            format!("{score} ranks backwards, so no threshold is certified")
        }
        Conclusion::Withheld(Doubt::TopScoresMerged) => {
            format!("the best values of {score} are too close together to tell apart on this scale")
        }
        Conclusion::Withheld(Doubt::OnlyRightLabels { .. }) => {
            "blank labels may stand for wrong answers, so no threshold is certified".into()
        }
        Conclusion::Withheld(_) => {
            "the labelled rows are not a random sample, so no threshold is certified".into()
        }
        Conclusion::Stalled => {
            format!("the labels could not certify the first threshold on {score}, and more would not help")
        }
        Conclusion::NeedsMoreRows(_) | Conclusion::NotApplicable => format!(
            "there are too few {} to tell whether any threshold on {score} keeps wrong approvals to {alpha}, with {confidence} confidence",
            if calibration.unit == Unit::Cluster { "clusters" } else { "labels" }
        ),
    };
    let is_kept = result.proposed.bar != Bar::Review;
    format!("{}: {why_not}.", if is_kept { "Nothing is certified" } else { "Review every answer" })
}

/// The words "for LITE", or nothing if there is only one score.
fn for_scope(result: &ScopeResult) -> String {
    match &result.subject {
        ClaimSubject::Tier { tier: None, domain: None } => String::new(),
        ClaimSubject::Tier { tier: None, domain: Some(domain) } => format!(" for {domain}"),
        subject => format!(" for {subject}"),
    }
}

fn at_most_a_few(alerts: impl Iterator<Item = String>, what: &str) -> Vec<String> {
    let mut alerts = alerts.unique().collect_vec();
    if alerts.len() > ALERTS_MAX {
        let more = alerts.split_off(ALERTS_MAX).len();
        alerts.push(format!("The same is true of {}.", counted(more, &format!("more {what}"))));
    }
    alerts
}

/// What goes right under the first sentence.
pub(super) fn alerts(calibration: &Calibration) -> Vec<String> {
    let unsafe_thresholds = calibration.chosen().filter(|result| result.is_current_shown_unsafe()).filter_map(|result| {
        let current = result.current?;
        Some(format!(
            "The threshold in use{}, {}, is shown to be unsafe{}: {} of the {} answers that it approves are wrong ({}), where the limit is {}. {}",
            for_scope(result),
            bar_text(calibration, current.bar),
            if calibration.is_simulated() { " in the simulation" } else { "" },
            count(current.measured.passed.wrong),
            count(current.measured.passed.approved),
            percent(current.measured.passed.error_rate()),
            exact_percent(result.alpha),
            if result.proposed.bar == Bar::Review { "The proposal is to review every answer instead." } else { "The proposal replaces it." }
        ))
    });
    let groups = calibration.groups.iter().filter(|group| calibration.is_flagged(group)).map(|group| {
        format!(
            "In the group `{}`{}, {} of {} approved answers are wrong ({}), which is above {} beyond chance. A guarantee for all groups together does not hold for each: --per-domain gives each its own threshold.",
            group.name,
            group.tier.map(|tier| format!(" at {tier}")).unwrap_or_default(),
            count(group.measured.passed.wrong),
            count(group.measured.passed.approved),
            percent(group.measured.passed.error_rate()),
            exact_percent(group.alpha)
        )
    });
    let doubts = calibration.claims().filter_map(|result| match &result.conclusion {
        Conclusion::Withheld(doubt) => doubt_in_words(calibration, result, doubt),
        _ => None,
    });
    [
        at_most_a_few(doubts, "threshold"),
        at_most_a_few(backwards(calibration), "score"),
        at_most_a_few(unsafe_thresholds, "threshold"),
        at_most_a_few(groups, "group"),
    ]
    .concat()
}

fn doubt_in_words(calibration: &Calibration, result: &ScopeResult, doubt: &Doubt) -> Option<String> {
    Some(match doubt {
        Doubt::LabelsFollowScore { in_band, elsewhere } => format!(
            "Whether a row has a label depends on its score{}: {} of the rows in one band of scores have one, against {} of the others. Such labels are a biased sample, and say little about all that a threshold approves.",
            for_scope(result),
            percent(*in_band),
            percent(*elsewhere)
        ),
        Doubt::LabelsFollowGroup { group, in_group, elsewhere } => format!(
            "Whether a row has a label depends on its group: {} of the rows in `{group}` have one, against {} of the others. Such labels are a biased sample of the whole. With --per-domain each group is certified on its own labels.",
            percent(*in_group),
            percent(*elsewhere)
        ),
        Doubt::OnlyRightLabels { blanks } => format!(
            "No label says that an answer was wrong, and {} are blank. If a blank means wrong, as with a tick box, fill those in. If they were only never looked at, leave those rows out.",
            count(blanks)
        ),
        Doubt::TopScoresMerged => "Many of the best scores differ only in digits that this scale rounds away, so no threshold can be tried among them. For scores that bunch near 0, use --scale any. For scores that bunch just under 1, leave --scale out.".into(),
        Doubt::RealRowsMissing => {
            let source = calibration.sources.iter().find(|source| source.real_rows.is_some())?;
            format!(
                "{} rests on {}, which are not at hand. A simulation knows no more than those rows do, so nothing is certified without them. Calibrate the table itself, or run `dvasim fit` on it again and calibrate that scenario.",
                source.name,
                counted(source.real_rows?, "real row")
            )
        }
        Doubt::BeyondRealRows => "The scenario was made from a table, whose rows say nothing of publishing, so no publish gate is certified.".into(),
        Doubt::Backwards => return None,
    })
}

fn backwards(calibration: &Calibration) -> impl Iterator<Item = String> {
    calibration.rankings.iter().filter(|ranking| ranking.backwards && calibration.method != Method::Walk).filter_map(|ranking| {
        let judge = ranking.judge.as_ref()?;
        let (better, fix) = match judge.lower_is_better {
            true => ("higher", "leave it out of --lower-is-better".into()),
            false => ("lower", format!("add --lower-is-better={}", judge.column)),
        };
        Some(format!(
            "`{}` ranks backwards: {better} scores are better (AUROC {:.2}, where 0.5 is chance). If that is what it means, {fix}. If the truth column marks the wrong answers, add --right 0.",
            judge.column, ranking.auroc?
        ))
    })
}

/// What to do next, and what else a reader should know.
pub(super) fn notes(calibration: &Calibration) -> Vec<String> {
    let mut notes = Vec::new();
    let (is_recorded, only) = (!calibration.is_simulated(), calibration.chosen().exactly_one().ok());
    let is_short =
        calibration.claims().any(|result| matches!(result.conclusion, Conclusion::NeedsMoreRows(_)));
    if calibration.method == Method::Walk {
        return calibration.sources[0].notes.clone();
    }
    if let Some(result) = only.filter(|result| result.conclusion.threshold().is_none()) {
        if let Conclusion::NeedsMoreRows(more) = result.conclusion {
            let doubt = if more.high.is_none() {
                " If the true error rate is over the limit, no number will do."
            } else {
                ""
            };
            notes.push(format!(
                "It would take {} to certify a threshold.{doubt}",
                more_rows(calibration, result, more)
            ));
        }
        notes.extend(result.smallest_alpha.filter(|alpha| *alpha > result.alpha).map(|alpha| {
            format!("The lowest alpha that these labels would pass is {}. An alpha that is chosen after seeing them needs new labels to confirm it.", exact_percent(alpha))
        }));
    }
    if is_recorded && is_short {
        notes.push("The guarantee is for one look. Adding labels and running this again until it passes weakens it. `dvasim label` picks the rows that are worth labelling, needs fewer, and may be stopped at any time.".into());
    }
    let is_ticks = |result: &ScopeResult| {
        matches!(result.conclusion, Conclusion::Withheld(Doubt::OnlyRightLabels { .. }))
    };
    if calibration.has_biased_labels() && !calibration.claims().any(is_ticks) {
        notes.push("`dvasim label` picks rows to label in a way that keeps the guarantee. If you know each row's chance of having been labelled, name that column with --label-chance.".into());
    }
    for source in &calibration.sources {
        notes.extend(source.real_rows.map(|rows| {
            format!("{} was made from {}. A threshold is certified only if those rows certify it too, however many cases are simulated.", source.name, counted(rows, "real row"))
        }));
    }
    // Too few clusters are too few for any panel.
    if !(is_short && calibration.unit == Unit::Cluster) {
        notes.extend(smaller_panel(calibration));
    }
    if calibration.tiers().is_none() && calibration.options.per_domain {
        notes.push("A group that is not certified here, or was not seen, goes to review.".into());
    }
    if calibration.chosen().count() < calibration.claims().count() {
        notes.push("The confidence is shared among the limits in the table, so you may pick any of them. The certificate holds the first that is certified; run again with one --alpha for another.".into());
    }
    [notes, calibration.notes.clone(), calibration.sources[0].notes.clone()].concat()
}

/// Says so if fewer judges, or a fitted combination, would do about as well or better.
fn smaller_panel(calibration: &Calibration) -> Option<String> {
    let Detail::Judges { panels: Some(study), .. } = &calibration.detail else { return None };
    let most = study.best.iter().map(|panel| panel.approved_share).fold(0.0, f64::max);
    let panel =
        study.best.iter().find(|panel| most > 0.0 && panel.approved_share >= NEARLY_AS_MUCH * most)?;
    let is_fitted = matches!(calibration.rule.combiner(), Combiner::Logistic(_));
    let is_smaller = panel.judges.len() < calibration.rule.judges().len();
    let (own, alpha) = (&calibration.rankings[0].labelled, calibration.results[0].alpha);
    let laxest = own.curve.steps().iter().rfind(|step| step.passed.error_rate() <= Some(alpha));
    let own_share = laxest.and_then(|step| own.share_approved(step.threshold)).unwrap_or(0.0);
    let is_better = !is_fitted && panel.approved_share > own_share + WORTHWHILE_GAIN;
    (calibration.has_fair_labels() && (is_smaller && is_fitted || is_better)).then(|| {
        format!(
            "With fitted weights, {} would approve up to {} within the limit, {}. That is an estimate from a quarter of the rows, with no room left for chance. To try it, use --combine logistic --keep {}.",
            in_a_sentence(&panel.judges),
            percent(panel.approved_share),
            if is_fitted { "which is about as much as all the judges do".into() } else { format!("against {} for the present combination", percent(own_share)) },
            panel.judges.len()
        )
    })
}

/// Which columns were read, and what they held. A misread truth column shows here first.
pub(super) fn what_was_read(calibration: &Calibration) -> String {
    let source = &calibration.sources[0];
    let counts = source.labelled.zip(source.wrong).filter(|_| calibration.method != Method::Walk).map(
        |(labelled, wrong)| {
            let rows = counted(labelled + source.unlabelled, "row");
            format!(
                "Of {rows}, {} have a label, and {} of those are wrong ({}).",
                count(labelled),
                count(wrong),
                percent_of(wrong, labelled)
            )
        },
    );
    source.columns.iter().map(ToString::to_string).chain(counts).join(" ")
}

/// What the command prints to standard error.
pub(super) fn warnings(calibration: &Calibration) -> Vec<String> {
    let unlabelled =
        calibration.sources.iter().filter(|source| source.unlabelled > 0 && calibration.has_fair_labels());
    let warn = |rows: u64| {
        format!(
            "{} no label, and only counted toward the share approved. The guarantee needs the labelled rows to be a random sample: labels from human review alone are biased.",
            if rows == 1 { "1 row has".into() } else { format!("{} rows have", count(rows)) }
        )
    };
    unlabelled.map(|source| warn(source.unlabelled)).collect()
}
