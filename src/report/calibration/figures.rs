//! The calibration report's figures.

use super::tables::tier_name;
use crate::calibrate::evidence::Diagnostics;
use crate::calibrate::grid::{self, Histogram, POINTS, Passed};
use crate::calibrate::plan::Subject;
use crate::calibrate::result::{Calibration, ScopeResult};
use crate::report::chart::*;
use crate::stats::share;
use itertools::Itertools;

const PANELS_MAX: usize = 16;
/// The error rate of fewer approvals than this is mostly noise.
const APPROVED_MIN: u64 = 20;
const RELIABILITY_EDGES: [f64; 17] =
    [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.999];

/// The points at which a curve moves enough to be seen.
fn visible(curve: &[Passed], cases: u64) -> impl Iterator<Item = Passed> + Clone {
    let least = APPROVED_MIN.max(cases / 500).min(curve[POINTS - 1].approved).max(1);
    let step = move |passed: &&Passed| passed.approved * 200 / cases.max(1);
    curve
        .iter()
        .rev()
        .filter(move |passed| passed.approved >= least)
        .dedup_by(move |a, b| step(a) == step(b))
        .copied()
}

fn risk_coverage(
    name: &str,
    colour: plotters::style::RGBColor,
    curve: &[Passed],
    cases: u64,
) -> (Series, f64) {
    let points = visible(curve, cases)
        .filter_map(|passed| share(passed.approved, cases).zip(passed.error_rate()))
        .collect_vec();
    let highest = points.iter().map(|point| point.1).fold(0.0, f64::max);
    (Series::new(name, Mark::Line, colour, points), highest)
}

fn risk_panel(
    title: impl ToString,
    curves: Vec<(Series, f64)>,
    others: Vec<Series>,
    least_top: f64,
) -> Panel {
    let y = Axis::percent(
        "Wrong among auto-approved",
        up_to(curves.iter().map(|curve| curve.1).chain([least_top])),
    );
    Panel::new(
        title,
        Axis::percent("Share of cases auto-approved", 0.0..1.0),
        y,
        curves.into_iter().map(|curve| curve.0).chain(others).collect(),
    )
}

fn scope_panel(calibration: &Calibration, result: &ScopeResult, is_claimed: bool) -> Panel {
    let at = |passed: Passed| share(passed.approved, result.rows).zip(passed.error_rate());
    let current = result.current.0.score().map(|threshold| result.curve[grid::point(threshold)]);
    let curve = risk_coverage("observed", COLOURS[0], &result.curve, result.rows);
    let top = (curve.1 * 1.15).max(result.alpha * 1.2);
    let bounds = visible(&result.curve, result.rows)
        .filter_map(|passed| share(passed.approved, result.rows).zip(calibration.pointwise_bound(passed)));
    let bounds = bounds.filter(|point| point.1 <= top).collect_vec();
    let mut others = vec![Series::new("current threshold", Mark::Ring, INK, current.and_then(at))];
    others.extend(
        (!bounds.is_empty()).then(|| Series::new("pointwise 95% bound", Mark::Line, COLOURS[5], bounds)),
    );
    if is_claimed {
        others.push(Series::level("alpha", COLOURS[1], &(0.0..1.0), result.alpha));
        others.push(Series::new("certified threshold", Mark::Dot, COLOURS[2], at(result.certified())));
    }
    risk_panel(&result.subject, vec![curve], others, if is_claimed { top } else { 0.0 })
}

fn shown(calibration: &Calibration) -> impl Iterator<Item = &ScopeResult> {
    calibration
        .claims()
        .map(|(_, result)| result)
        .filter(|result| result.rows > 0 && result.subject != Subject::PublishGate)
        .take(PANELS_MAX)
}

pub(super) fn risk_coverages(calibration: &Calibration) -> Option<String> {
    figure(shown(calibration).map(|result| scope_panel(calibration, result, true)))
}

pub(super) fn publish_gate(calibration: &Calibration) -> Option<String> {
    let gate = &calibration.results
        [calibration.plan.gate_scope.filter(|scope| calibration.results[*scope].rows > 0)?];
    figure([scope_panel(calibration, gate, calibration.plan.certifies_gate), threshold_panel(gate)])
}

/// From the score under which only one case in a hundred lies, to a tenth.
fn span(counts: impl Iterator<Item = u64> + Clone) -> std::ops::Range<f64> {
    let total = counts.clone().last().unwrap_or(0);
    let point = counts.into_iter().position(|passed| passed * 100 >= total * 99).unwrap_or(POINTS - 1);
    ((grid::threshold(point).to_f64() * 10.0).floor() / 10.0).min(0.9)..1.0
}

fn threshold_panel(result: &ScopeResult) -> Panel {
    let x = span(result.curve.iter().map(|passed| passed.approved));
    let along = || {
        (0..POINTS)
            .map(|point| (grid::threshold(point).to_f64(), result.curve[point]))
            .filter(|(threshold, _)| *threshold >= x.start)
    };
    let approved =
        along().filter_map(|(threshold, passed)| Some((threshold, share(passed.approved, result.rows)?)));
    let wrong = along()
        .filter(|(_, passed)| passed.approved >= APPROVED_MIN)
        .filter_map(|(threshold, passed)| Some((threshold, passed.error_rate()?)));
    let series = vec![
        Series::new("share auto-approved", Mark::Line, GREY, approved),
        Series::new("wrong among them", Mark::Line, COLOURS[3], wrong),
    ];
    Panel::new(&result.subject, Axis::plain("Threshold", x), Axis::percent("Share", 0.0..1.0), series)
}

pub(super) fn by_threshold(calibration: &Calibration) -> Option<String> {
    figure(shown(calibration).map(threshold_panel))
}

fn by_tier(calibration: &Calibration, panel: impl Fn(&str, &Diagnostics) -> Option<Panel>) -> Option<String> {
    figure(
        calibration
            .plan
            .tiers
            .iter()
            .zip(&calibration.diagnostics)
            .filter_map(|(tier, found)| panel(tier_name(*tier), found)),
    )
}

/// Wrong answers, right answers and the sum of scores, between each edge and the next.
fn binned(histogram: &Histogram, edges: &[f64]) -> Vec<(f64, f64, f64)> {
    let mut bins = vec![(0.0, 0.0, 0.0); edges.len()];
    for (point, [wrong, right]) in histogram.0.iter().enumerate() {
        let score = grid::threshold(point).to_f64();
        if let Some(index) = edges.partition_point(|edge| *edge <= score + 1e-12).checked_sub(1) {
            bins[index] = (
                bins[index].0 + *wrong as f64,
                bins[index].1 + *right as f64,
                bins[index].2 + score * (wrong + right) as f64,
            );
        }
    }
    bins
}

pub(super) fn distributions(calibration: &Calibration) -> Option<String> {
    by_tier(calibration, |name, found| {
        let curve = Some(found.gi.curve()).filter(|_| found.gi.total() > 0)?;
        let (x, all) = (span(curve.iter().map(|passed| passed.approved)), curve[POINTS - 1]);
        let width = (x.end - x.start) / 50.0;
        let edges = (0..50).map(|bin| x.start + width * f64::from(bin)).collect_vec();
        let bins = binned(&found.gi, &edges);
        let shares = [
            bins.iter().map(|bin| bin.0 / all.wrong.max(1) as f64).collect_vec(),
            bins.iter().map(|bin| bin.1 / (all.approved - all.wrong).max(1) as f64).collect(),
        ];
        let steps = |shares: &[f64]| {
            edges
                .iter()
                .zip(shares)
                .flat_map(|(edge, share)| [(*edge, *share), (edge + width, *share)])
                .collect_vec()
        };
        let series = vec![
            Series::new("right answers", Mark::Area, COLOURS[0], steps(&shares[1])),
            Series::new("wrong answers", Mark::Area, COLOURS[1], steps(&shares[0])),
        ];
        Some(Panel::new(
            name,
            Axis::plain("GI", x),
            Axis::percent("Share of those answers", up_to(shares.concat())),
            series,
        ))
    })
}

pub(super) fn reliability(calibration: &Calibration) -> Option<String> {
    by_tier(calibration, |name, found| {
        let filled = binned(&found.gi, &RELIABILITY_EDGES)
            .into_iter()
            .filter(|(wrong, right, _)| wrong + right >= APPROVED_MIN as f64);
        let points =
            filled.map(|(wrong, right, sum)| (sum / (wrong + right), right / (wrong + right))).collect_vec();
        let series = vec![
            Series::new("if GI were a probability", Mark::Dashed, GREY, [(0.0, 0.0), (1.0, 1.0)]),
            Series::new("observed", Mark::Line, COLOURS[0], points.clone()),
            Series::new("", Mark::Dot, COLOURS[0], Some(points).filter(|points| !points.is_empty())?),
        ];
        Some(Panel::new(
            name,
            Axis::plain("Mean GI", 0.0..1.0),
            Axis::percent("Answers that were right", 0.0..1.0),
            series,
        ))
    })
}

pub(super) fn health(calibration: &Calibration) -> Option<String> {
    by_tier(calibration, |name, found| {
        let labelled = ["healthy", "degraded"].iter().zip(COLOURS).zip(&found.by_health);
        let curves = labelled.map(|((name, colour), (candidates, cases))| {
            risk_coverage(name, colour, &candidates.curve(), *cases)
        });
        (found.by_health[1].0.total() >= APPROVED_MIN)
            .then(|| risk_panel(name, curves.collect(), Vec::new(), 0.0))
    })
}

pub(super) fn engines(calibration: &Calibration) -> Option<String> {
    by_tier(calibration, |name, found| {
        let alone = found
            .engines
            .iter()
            .zip(COLOURS)
            .map(|((engine, scores), colour)| (engine.to_string(), colour, scores));
        let all = alone
            .chain([("consensus".into(), INK, &found.consensus)])
            .filter(|(.., scores)| scores.total() > 0);
        let curves = all
            .map(|(name, colour, scores)| risk_coverage(&name, colour, &scores.curve(), scores.total()))
            .collect_vec();
        (!curves.is_empty()).then(|| risk_panel(name, curves, Vec::new(), 0.0))
    })
}
