//! The calibration report: the answer first, then the evidence, then how to reproduce it.

mod figures;
pub(crate) mod tables;

use super::frame::{Columns, Frame};
use super::numbers::{count, exact_percent};
use super::page::{bullets, page, reproduction};
use super::{Bundle, Recipe};
use crate::calibrate::certify::Finding;
use crate::calibrate::grid::{self, POINTS};
use crate::calibrate::plan::Unit;
use crate::calibrate::result::Calibration;
use crate::error::Result;
use crate::files::one_line;
use itertools::Itertools;
use maud::{Markup, html};

/// The guarantee, in one sentence.
pub(crate) fn claim(calibration: &Calibration) -> String {
    let certified = calibration.claims().filter(|(_, result)| result.finding.point().is_some()).count();
    let (claims, confidence) = (
        calibration.claims().filter(|(_, result)| result.rows > 0).count(),
        exact_percent(1.0 - calibration.options.delta),
    );
    let alphas = calibration
        .claims()
        .filter(|(_, result)| result.finding.point().is_some())
        .map(|(_, result)| result.alpha);
    let alpha = alphas.dedup().exactly_one().map_or("alpha".into(), exact_percent);
    match (certified, claims) {
        (0, _) => format!("No threshold can be certified with {confidence} confidence."),
        (1, 1) => format!(
            "With {confidence} confidence, at most {alpha} of what the certified threshold auto-approves is wrong."
        ),
        _ => format!(
            "{certified} of {claims} thresholds are certified. With {confidence} confidence for all of them together, at most {alpha} of what each certified one auto-approves is wrong."
        ),
    }
}

pub(crate) fn bundle(calibration: &Calibration, recipe: &Recipe) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    let (evidence, data) = rayon::join(
        || (evidence(calibration, &mut bundle), bundle),
        || {
            let mut data = Bundle::default();
            data.add_table("curves", &curves(calibration)).map(|()| data)
        },
    );
    let (evidence, mut bundle) = evidence;
    bundle.files.extend(data?.files);
    bundle.add(
        "report.html",
        page(
            "Threshold calibration",
            &html! { (answer(calibration)) (evidence) (method(calibration)) (reproduction(recipe)) },
        ),
    );
    bundle.add("policy.toml", policy_file(calibration));
    Ok(bundle)
}

fn answer(calibration: &Calibration) -> Markup {
    let (weights, fitted) = tables::fitted(calibration);
    html! {
        p.aside { (one_line(&calibration.sources.iter().map(|source| &source.name).join(", "))) }
        p.lead { (claim(calibration)) @if calibration.simulated { " This certifies the mock, not the world." } }
        @for warning in calibration.warnings() { p.warning { (warning) } }
        (tables::verdicts(calibration))
        (tables::current_and_proposed(calibration))
        p.aside {
            @if calibration.simulated { "The proposal's figures come from simulating it again on fresh seeds. " }
            @else { "Both policies' figures come from the rows that were certified on. " }
            "A bound that is not certified is a one-sided 95% limit for that threshold alone"
            @if calibration.plan.unit == Unit::Row { " (Clopper-Pearson). " } @else { " (approximate, with runs as units). " }
            "The smallest alpha is the least that this data could certify; choosing alpha after seeing it needs new data."
        }
        (bullets(&calibration.notes))
        @if !fitted.is_empty() { p { (weights) " Both columns are certified on cases that the fit never saw." } (fitted) }
    }
}

fn evidence(calibration: &Calibration, bundle: &mut Bundle) -> Markup {
    let section = |title: &str, parts: &[Markup]| html! { @if parts.iter().any(|part| !part.0.is_empty()) { h2 { (title) } @for part in parts { (part) } } };
    let sheet =
        |sheet: super::Sheet, note: &str| html! { @if !sheet.is_empty() { (sheet) p.aside { (note) } } };
    let has_tiers = calibration.plan.tiers[0].is_some();
    let cost = format!(
        "Cost per case, in reviews: 1 for each case that is not auto-approved, and {} for each wrong approval. The cheapest threshold carries no guarantee.",
        calibration.options.wrong_cost
    );
    html! {
        (section("Risk against coverage", &[
            bundle.figure("risk-coverage", figures::risk_coverages(calibration), "Each point is a threshold, stricter to the left. A curve stops where other rules hold the remaining cases."),
            bundle.figure("by-threshold", figures::by_threshold(calibration), "The same curves, by threshold."),
            html! { @if !has_tiers { (tables::familiar(calibration, &calibration.results[0])) } },
        ]))
        (section("GI of right and wrong answers", &[bundle.figure("gi-by-truth", figures::distributions(calibration), "Where the two overlap, no threshold can tell them apart.")]))
        (section("Is GI a probability?", &[bundle.figure("reliability", figures::reliability(calibration), "Reliability diagram. Under the diagonal, GI claims more than the answers deliver. Bins of fewer than 20 cases are left out.")]))
        (section("Why cases went to review", &[sheet(tables::reasons(calibration), "Share of each tier's cases, at the current thresholds. A case can have several reasons.")]))
        (section("Healthy against degraded operation", &[
            bundle.figure("degraded", figures::health(calibration), "Degraded means that an engine or an agent of the tier failed."),
            sheet(tables::health(calibration), "At the proposed thresholds. The guarantee is for the two together, and for neither alone."),
        ]))
        (section("Each engine alone against the consensus", &[
            bundle.figure("engines", figures::engines(calibration), "Each score as the only gate, on the same cases. Lower is better."),
            sheet(tables::rankings(calibration), "AUROC is the chance that a right answer outscores a wrong one."),
        ]))
        (section("The publish gate", &[bundle.figure("publish-gate", figures::publish_gate(calibration), "Outward cases other than code, as the gate moves and the tiers keep their proposed thresholds. The gate changes only with --publish-alpha.")]))
        (section("By group", &[sheet(tables::groups(calibration), "Under the proposal. The guarantee is for all groups together, unless --per-domain gave each its own threshold.")]))
        @if calibration.simulated {
            (section("Robustness", &[sheet(tables::checks(calibration), "The proposal on fresh seeds, first as assumed and then in worse worlds. Alpha holds or breaks if the approximate one-sided 95% limit is on that side of it. A certified threshold sits close to alpha by design, so it is often unclear here; to hold in a worse world, calibrate on that scenario too.")]))
        }
        (section("Cost", &[sheet(tables::costs(calibration), &cost)]))
    }
}

fn method(calibration: &Calibration) -> Markup {
    html! {
        h2 { "Method and assumptions" }
        p {
            @match calibration.plan.unit {
                Unit::Row => { "Exact binomial tests walk a fixed grid of thresholds from strict to lax, and gain a share of delta at a few starts that depend on scores only. The proof assumes that answers under the last safe threshold are each wrong with probability at least alpha; for other shapes the evidence is simulation. " }
                Unit::Run { rows_max } => { "A betting test on independent runs of at most " (count(rows_max)) " rows walks a fixed grid of thresholds from strict to lax. A fifth of the runs choose its start and its stake, and the rest test. It bounds the pooled error rate, whatever the dependence inside a run. " }
            }
            "Delta is " (calibration.options.delta) ", of which each claim has " (format!("{:.4}", calibration.delta_each)) ". The grid has steps of 0.001, and a log-spaced tail above 0.999. Every rule other than the thresholds must stay as in policy.toml."
        }
        (bullets(calibration.sources.iter().flat_map(|source| &source.assumptions).unique()))
        (bullets(calibration.sources.iter().map(|source| format!("{}: SHA-256 {}, seed {}", source.name, source.sha256, source.seed))))
    }
}

fn curves(calibration: &Calibration) -> Frame {
    let rows = calibration
        .results
        .iter()
        .filter(|result| result.rows > 0)
        .cartesian_product(0..POINTS)
        .collect_vec();
    Columns::of(&rows)
        .text("scope", |(result, _)| Some(result.subject.to_string()))
        .number("threshold", |(_, point)| grid::threshold(*point).to_f64())
        .count("rows", |(result, _)| result.rows)
        .count("approved", |(result, point)| result.curve[*point].approved)
        .count("wrong_approved", |(result, point)| result.curve[*point].wrong)
        .number("share_approved", |(result, point)| crate::stats::share(result.curve[*point].approved, result.rows))
        .number("error_rate", |(result, point)| result.curve[*point].error_rate())
        .switch("certified", |(result, point)| {
            let is_claimed = calibration.claims().any(|(_, claimed)| std::ptr::eq(claimed, *result));
            is_claimed && matches!(&result.finding, Finding::Certified(points) if points.binary_search(point).is_ok())
        })
        .finish()
}

fn policy_file(calibration: &Calibration) -> String {
    let verdicts = tables::verdicts(calibration).to_string();
    let one_score = (calibration.plan.tiers[0].is_none()).then_some(
        "One score was certified and every tier has its threshold, which holds only where GI is that score.",
    );
    let claim = claim(calibration);
    let lines = ["Proposed by `dvasim calibrate`. Use it with --policy.", &claim]
        .into_iter()
        .chain(one_score)
        .chain(verdicts.lines());
    format!("{}\n{}", lines.map(|line| format!("# {line}\n")).join(""), calibration.proposal.to_toml())
}
