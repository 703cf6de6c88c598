//! The calibration report's figures.

use super::score_axis::ScoreAxis;
use super::tables::{scope_name, tier_name};
use crate::calibrate::Calibration;
use crate::calibrate::claim::{CaseCurve, Curve, CurveStep};
use crate::calibrate::result::{Detail, ScopeCounts, ScopeResult, TierCurves, TierDetail};
use crate::calibrate::subject::ClaimSubject;
use crate::protocol::Score;
use crate::report::chart::*;
use crate::report::numbers::exact_percent;
use crate::stats::share;
use itertools::Itertools;

const PANELS_MAX: usize = 16;
/// The error rate of fewer approvals than this is mostly noise.
const APPROVED_MIN: u64 = 20;
/// A curve is drawn through about this many points.
const POINTS_MAX: u64 = 150;
/// An exact bound is dear to work out.
const BOUNDS_MAX: usize = 50;
const BINS: usize = 30;
const RELIABILITY_EDGES: [f64; 17] =
    [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.999];
const APPROVED: &str = "Share of answers approved";
const WRONG: &str = "Wrong among the approved";

/// The steps at which a curve moves enough to be seen, laxest first.
fn visible(curve: &Curve) -> impl Iterator<Item = CurveStep> + Clone {
    let rows = curve.all().approved;
    let least = APPROVED_MIN.max(rows / 500).min(rows);
    let place = move |step: &CurveStep| step.passed.approved * POINTS_MAX / rows;
    let steps = curve.steps().iter().rev().copied();
    steps.filter(move |step| step.passed.approved >= least).dedup_by(move |a, b| place(a) == place(b))
}

/// Each threshold's share approved and error rate.
fn risk_points(labelled: &Curve, all: &CaseCurve) -> Vec<(f64, f64)> {
    visible(labelled)
        .filter_map(|step| all.share_approved(step.threshold).zip(step.passed.error_rate()))
        .collect()
}

/// From no errors to well over alpha, and at least to where the curve is lowest.
fn error_axis(points: &[(f64, f64)], alpha: f64) -> Axis {
    let (least, most) = points.iter().map(|point| point.1).minmax().into_option().unwrap_or_default();
    Axis::percent(
        WRONG,
        0.0..(most * 1.15).min((3.0 * alpha).max(2.0 * least)).clamp(alpha * 1.25, 1.0_f64.max(alpha * 1.25)),
    )
}

fn limit_line(alpha: f64, across: &std::ops::Range<f64>) -> Series {
    Series::level("the limit (alpha)", COLOURS[1], across, alpha)
}

fn title(calibration: &Calibration, result: &ScopeResult, alone: &str) -> String {
    match &result.subject {
        ClaimSubject::Tier { tier: None, domain: None } => alone.into(),
        _ if calibration.tiers().is_none() => scope_name(result),
        subject => format!("{subject}, with a limit of {}", exact_percent(result.alpha)),
    }
}

fn score_label(calibration: &Calibration) -> String {
    match calibration.rule.judges() {
        _ if calibration.tiers().is_some() => "Score (GI)".into(),
        [only] if only.column.chars().count() <= 30 => only.column.clone(),
        _ => "Combined score".into(),
    }
}

/// Between two values of a coarse score there is no threshold, so no line joins them.
fn is_coarse(calibration: &Calibration) -> bool {
    matches!(calibration.detail, Detail::Judges { coarse_values: Some(_), .. })
}

fn observed(calibration: &Calibration, points: Vec<(f64, f64)>) -> Series {
    Series::new("observed", if is_coarse(calibration) { Mark::Dot } else { Mark::Line }, COLOURS[0], points)
}

fn risk_panel(
    calibration: &Calibration,
    title: String,
    counts: &ScopeCounts,
    result: Option<&ScopeResult>,
) -> Panel {
    let points = risk_points(&counts.labelled.curve, &counts.all);
    let y = result.map_or_else(
        || Axis::percent(WRONG, up_to(points.iter().map(|point| point.1))),
        |result| error_axis(&points, result.alpha),
    );
    let at = |threshold: Score| {
        counts.all.share_approved(threshold).zip(counts.labelled.curve.at(threshold).error_rate())
    };
    let bound = |step: CurveStep| {
        counts.all.share_approved(step.threshold).zip(calibration.pointwise_bound(counts, step.threshold))
    };
    let bound_every = points.len().div_ceil(BOUNDS_MAX).max(1);
    let mut series = vec![
        observed(calibration, points),
        Series::new(
            "95% upper bound, for one threshold alone",
            if is_coarse(calibration) { Mark::Specks } else { Mark::Dashed },
            GREY,
            visible(&counts.labelled.curve).step_by(bound_every).filter_map(bound),
        ),
    ];
    if let Some(result) = result {
        let current = result
            .current
            .and_then(|current| current.measured.share_approved.zip(current.measured.passed.error_rate()));
        series.push(limit_line(result.alpha, &(0.0..1.0)));
        series.push(Series::new("threshold in use", Mark::Ring, INK, current));
        series.push(Series::new(
            "certified threshold",
            Mark::Target,
            COLOURS[2],
            result.conclusion.threshold().and_then(at),
        ));
    }
    Panel::new(title, Axis::percent(APPROVED, 0.0..1.0), y, series)
}

fn shown(calibration: &Calibration) -> impl Iterator<Item = &ScopeResult> {
    calibration.chosen().filter(|result| result.subject != ClaimSubject::PublishGate).take(PANELS_MAX)
}

pub(super) fn risk_coverage(calibration: &Calibration) -> Option<String> {
    figure(shown(calibration).map(|result| {
        let title = title(calibration, result, "Errors against the share approved");
        risk_panel(calibration, title, &result.counts, Some(result))
    }))
}

pub(super) fn publish_gate(calibration: &Calibration, detail: &TierDetail) -> Option<String> {
    let counts = detail.gate.as_ref().filter(|counts| counts.labelled.curve.all().approved > 0)?;
    let result = calibration.claims().find(|result| result.subject == ClaimSubject::PublishGate);
    let by_share = risk_panel(calibration, "Errors against the share published".into(), counts, result);
    figure(
        [by_share]
            .into_iter()
            .chain(threshold_panels(calibration, "", counts, result).into_iter().flatten().skip(1)),
    )
}

/// The share approved and the error rate, each against the threshold.
fn threshold_panels(
    calibration: &Calibration,
    scope: &str,
    counts: &ScopeCounts,
    result: Option<&ScopeResult>,
) -> Option<[Panel; 2]> {
    let x = ScoreAxis::new(&calibration.rule, &counts.all.curve)?;
    let place = |threshold| x.place(calibration.stated(threshold));
    let steps = |curve| visible(curve).filter(|step| x.shows(calibration.stated(step.threshold)));
    let approved = |threshold| Some((place(threshold), counts.all.share_approved(threshold)?));
    let wrong = |threshold| Some((place(threshold), counts.labelled.curve.at(threshold).error_rate()?));
    let certified = result.and_then(|result| result.conclusion.threshold());
    let series = |points: Vec<(f64, f64)>, certified: Option<(f64, f64)>| {
        vec![
            observed(calibration, points),
            Series::new("certified threshold", Mark::Target, COLOURS[2], certified),
        ]
    };
    let shares = steps(&counts.all.curve).filter_map(|step| approved(step.threshold)).collect();
    let errors = steps(&counts.labelled.curve).filter_map(|step| wrong(step.threshold)).collect_vec();
    let y = result.map_or_else(
        || Axis::percent(WRONG, up_to(errors.iter().map(|point| point.1))),
        |result| error_axis(&errors, result.alpha),
    );
    let mut errors = series(errors, certified.and_then(wrong));
    errors.extend(result.map(|result| limit_line(result.alpha, &x.range)));
    Some([
        Panel::new(
            format!("How much is approved{scope}"),
            x.axis("Threshold"),
            Axis::percent(APPROVED, 0.0..1.0),
            series(shares, certified.and_then(approved)),
        ),
        Panel::new(format!("How much of it is wrong{scope}"), x.axis("Threshold"), y, errors),
    ])
}

pub(super) fn by_threshold(calibration: &Calibration) -> Option<String> {
    let panels = shown(calibration).take(PANELS_MAX / 2).filter_map(|result| {
        let is_whole = result.subject == ClaimSubject::Tier { tier: None, domain: None };
        let scope = if is_whole { String::new() } else { format!(": {}", scope_name(result)) };
        threshold_panels(calibration, &scope, &result.counts, Some(result))
    });
    figure(panels.flatten())
}

/// Each tier's scores, or the judges' joint one, with a title for it.
fn score_curves<'a>(calibration: &'a Calibration, alone: &'a str) -> Vec<(&'a str, &'a Curve)> {
    match calibration.tiers() {
        Some(detail) => detail.tiers.iter().map(|tier| (tier_name(tier.tier), &tier.gi)).collect(),
        None => vec![(alone, &calibration.rankings[0].labelled.curve)],
    }
}

pub(super) fn distributions(calibration: &Calibration) -> Option<String> {
    let panel = |(title, curve): (&str, &Curve)| {
        let x = ScoreAxis::new(&calibration.rule, curve)?;
        let width = (x.range.end - x.range.start).max(1e-9) / BINS as f64;
        let mut bins = [[0; 2]; BINS];
        for (score, [wrong, right]) in curve.counts().filter(|(score, _)| x.shows(calibration.stated(*score)))
        {
            let bin = &mut bins
                [(((x.place(calibration.stated(score)) - x.range.start) / width) as usize).min(BINS - 1)];
            *bin = [bin[0] + wrong, bin[1] + right];
        }
        let totals = [curve.all().wrong, curve.all().approved - curve.all().wrong];
        let outline = |truth: usize| {
            let bars = bins.iter().enumerate().map(|(bin, counts)| {
                (x.range.start + width * bin as f64, share(counts[truth], totals[truth]).unwrap_or(0.0))
            });
            bars.flat_map(|(edge, height)| [(edge, height), (edge + width, height)]).collect_vec()
        };
        let (wrong, right) = (outline(0), outline(1));
        let y =
            Axis::percent("Share of those answers", up_to(wrong.iter().chain(&right).map(|point| point.1)));
        let series = vec![
            Series::new("right answers", Mark::Area, COLOURS[0], right),
            Series::new("wrong answers", Mark::Area, COLOURS[1], wrong),
        ];
        Some(Panel::new(title, x.axis(&score_label(calibration)), y, series))
    };
    figure(score_curves(calibration, "Scores of right and wrong answers").into_iter().filter_map(panel))
}

pub(super) fn reliability(calibration: &Calibration) -> Option<String> {
    let panel = |(title, curve): (&str, &Curve)| {
        let bin = |score: Score| RELIABILITY_EDGES.partition_point(|edge| Score::clamped(*edge) <= score);
        let mut points = Vec::new();
        for (_, steps) in &curve.counts().chunk_by(|(score, _)| bin(*score)) {
            let (rows, right, sum) =
                steps.fold((0, 0, 0.0), |(rows, rights, sum), (score, [wrong, right])| {
                    (rows + wrong + right, rights + right, sum + score.to_f64() * (wrong + right) as f64)
                });
            points.extend((rows >= APPROVED_MIN).then(|| (sum / rows as f64, right as f64 / rows as f64)));
        }
        points.first()?;
        let series = vec![
            Series::new("if the score were a probability", Mark::Dashed, GREY, [(0.0, 0.0), (1.0, 1.0)]),
            Series::new("observed", Mark::Line, COLOURS[0], points.clone()),
            Series::new("", Mark::Specks, COLOURS[0], points),
        ];
        let (x, y) = (
            Axis::plain(&score_label(calibration), 0.0..1.0),
            Axis::percent("Answers that were right", 0.0..1.0),
        );
        Some(Panel::new(title, x, y, series))
    };
    figure(score_curves(calibration, "The score against how often it is right").into_iter().filter_map(panel))
}

/// Several scores, each as the only gate. The joint one is drawn in black.
fn comparison<'a>(
    title: &str,
    joint: Option<(&'a str, CaseCurve)>,
    others: impl Iterator<Item = (&'a str, CaseCurve)>,
) -> Panel {
    let coloured = others.zip(COLOURS).map(|((name, cases), colour)| (name, colour, cases));
    let all = coloured.chain(joint.map(|(name, cases)| (name, INK, cases)));
    let curves =
        all.map(|(name, colour, cases)| (name, colour, risk_points(&cases.curve, &cases))).collect_vec();
    let y = Axis::percent(WRONG, up_to(curves.iter().flat_map(|curve| &curve.2).map(|point| point.1)));
    let series =
        curves.into_iter().map(|(name, colour, points)| Series::new(name, Mark::Line, colour, points));
    Panel::new(title, Axis::percent(APPROVED, 0.0..1.0), y, series.collect())
}

pub(super) fn health(detail: &TierDetail) -> Option<String> {
    let tiers = detail.tiers.iter().filter(|tier| tier.degraded.curve.all().approved >= APPROVED_MIN);
    figure(tiers.map(|tier| {
        let curves = [("healthy", tier.healthy.clone()), ("degraded", tier.degraded.clone())];
        comparison(tier_name(tier.tier), None, curves.into_iter())
    }))
}

pub(super) fn engines(detail: &TierDetail) -> Option<String> {
    let of_answers = |curve: &Curve| CaseCurve { cases: curve.all().approved, curve: curve.clone() };
    let panel = |tier: &TierCurves| {
        let alone = tier.engines.iter().map(|(name, curve)| (name.as_str(), of_answers(curve)));
        comparison(tier_name(tier.tier), Some(("consensus", of_answers(&tier.consensus))), alone)
    };
    figure(detail.tiers.iter().filter(|tier| !tier.consensus.steps().is_empty()).map(panel))
}

/// The best judges, if there are more than there are colours.
pub(super) fn judges(calibration: &Calibration) -> Option<String> {
    let (joint, alone) = calibration.rankings.split_first().filter(|(_, alone)| !alone.is_empty())?;
    let best_first = alone.iter().sorted_by(|a, b| b.auroc.unwrap_or(0.0).total_cmp(&a.auroc.unwrap_or(0.0)));
    let alone = best_first.map(|ranking| (ranking.name.as_str(), ranking.labelled.clone()));
    figure([comparison("Each judge alone, and combined", Some(("combined", joint.labelled.clone())), alone)])
}
