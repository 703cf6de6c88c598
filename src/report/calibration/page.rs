//! The calibration report's page: the answer first, then the evidence, then the method.

use super::{answer, figures, tables};
use crate::calibrate::Calibration;
use crate::calibrate::claim::Unit;
use crate::calibrate::result::{Detail, TierDetail};
use crate::certificate::{Combiner, Grid, Method, PanelStudy};
use crate::files::one_line;
use crate::report::numbers::{count, exact_percent};
use crate::report::page::{bullets, command, prose, reproduction};
use crate::report::{Bundle, Recipe, Sheet};
use crate::table::Scale;
use itertools::Itertools;
use maud::{Markup, html};

const AUROC: &str = "AUROC is the chance that a right answer scores better than a wrong one: 0.5 is chance, and 1 is perfect.";

const BRIER: &str = " A Brier score is the mean squared distance between score and truth; lower is better.";

/// `extra` goes right under the answer.
pub(super) fn body(calibration: &Calibration, extra: &Markup, bundle: &mut Bundle) -> Markup {
    let recipe = calibration
        .command
        .clone()
        .map(|command| Recipe { command, overrides: calibration.overrides.clone() });
    html! {
        (answer(calibration))
        (extra)
        (trade_off(calibration, bundle))
        (section("By group", &[noted(&tables::groups(calibration), "Under the proposed rule. A group is marked only if its approvals are over the limit beyond chance, allowing for the number of groups.")]))
        @match &calibration.detail {
            Detail::Judges { panels, .. } => (judges(calibration, panels.as_ref(), bundle)),
            Detail::Tiers(detail) => (tiers(calibration, detail, bundle)),
        }
        @if calibration.has_fair_labels() { (scores(calibration, bundle)) (cost(calibration)) }
        (method(calibration))
        @if let Some(recipe) = recipe {
            @if calibration.tiers().is_none() && recipe.overrides.is_empty() { (command(&recipe.command)) } @else { (reproduction(&recipe)) }
        }
    }
}

/// Nothing, if it has no parts.
fn section(title: &str, parts: &[Markup]) -> Markup {
    html! { @if parts.iter().any(|part| !part.0.is_empty()) { h2 { (title) } @for part in parts { (part) } } }
}

fn noted(sheet: &Sheet, note: &str) -> Markup {
    html! { @if !sheet.is_empty() { (sheet) p.aside { (note) } } }
}

/// What the column "At most" means.
fn about_bounds(calibration: &Calibration) -> String {
    let how = match calibration.unit {
        Unit::Row => "exact, by Clopper and Pearson",
        Unit::Cluster => "exact, from one row of each cluster",
        Unit::Run { .. } => "approximate, counting independent runs",
    };
    format!(
        "“At most” is a 95% upper bound for that one threshold alone ({how}). Unless it is marked certified, it is no guarantee for a threshold picked from this report."
    )
}

fn answer(calibration: &Calibration) -> Markup {
    let origin = match calibration.is_simulated() {
        true => "The proposal's figures come from simulating it again on fresh seeds.",
        false => "The figures come from the rows that were certified on.",
    };
    html! {
        p.lead { (prose(&answer::headline(calibration))) }
        @for alert in answer::alerts(calibration).iter().chain(&answer::warnings(calibration)) { p.warning { (prose(alert)) } }
        p.aside {
            "From " (one_line(&calibration.sources.iter().map(|source| &source.name).join(", "))) ". "
            (prose(&answer::what_was_read(calibration)))
            @if calibration.is_simulated() { "The engines were simulated, so this holds for real ones only as far as the scenario describes them. " }
            @if calibration.tiers().is_some() { " A tier is a level of scrutiny, from LITE to HIVE. It approves an answer whose score, called GI, reaches its threshold, unless another rule holds the answer." }
        }
        (noted(&tables::verdicts(calibration), "The limit (alpha) is the largest share of approved answers that may be wrong. To claim a lower alpha that this data would pass takes new data, as it would be chosen after seeing these."))
        (noted(&tables::current_and_proposed(calibration), &format!("{origin} {}{}", if calibration.tiers().is_some() { "Cases that end in an error or a stop are neither approved nor reviewed. " } else { "" }, about_bounds(calibration))))
        (bullets(answer::notes(calibration)))
        @if let Some((weights, sheet)) = tables::fitted_weights(calibration) {
            p { (weights) " Both columns are certified on cases that the fit never saw." } (sheet)
        }
    }
}

fn trade_off(calibration: &Calibration, bundle: &mut Bundle) -> Markup {
    let only = calibration.chosen().exactly_one().ok().filter(|_| calibration.tiers().is_none());
    let caption = match calibration.tiers() {
        Some(_) => {
            "Each point of a curve is a threshold, stricter to the left. A curve stops where other rules hold the remaining answers."
        }
        None => {
            "Each point of the curve is a threshold, stricter to the left. A certified threshold lies under the limit, to leave room for chance."
        }
    };
    let parts = [
        bundle.figure("risk-coverage", figures::risk_coverage(calibration), caption),
        bundle.figure("by-threshold", figures::by_threshold(calibration), "The same, by threshold."),
        html! { @if let Some(only) = only { (noted(&tables::alternatives(calibration, only), &about_bounds(calibration))) } },
    ];
    section("What does approving more cost in errors?", &parts)
}

fn judges(calibration: &Calibration, panels: Option<&PanelStudy>, bundle: &mut Bundle) -> Markup {
    if !calibration.has_fair_labels() {
        return html! {};
    }
    let alone = bundle.figure(
        "judges",
        figures::judges(calibration),
        "Each score as the only gate, on the same rows. Lower is better.",
    );
    let study = html! {
        @if let Some(study) = panels {
            (noted(&tables::best_panels(study), &format!("The best panel of each size, with fitted weights, and the most that it would approve within the limit. These are estimates from the {} labelled rows set aside for fitting, and carry no guarantee. To certify a panel on the other rows, use --combine logistic --keep N.", count(study.rows))))
            (noted(&tables::judge_gains(study), &format!("What the whole panel loses without each judge, on the same rows. {AUROC}")))
        }
    };
    section("Which judges are worth asking?", &[study, alone])
}

fn scores(calibration: &Calibration, bundle: &mut Bundle) -> Markup {
    let rule = &calibration.rule;
    let is_from_zero_to_one =
        rule.judges().iter().all(|judge| judge.scale == Scale::UNIT && !judge.lower_is_better);
    let could_be_chance =
        is_from_zero_to_one || matches!(rule.combiner(), Combiner::Logistic(_) | Combiner::Policy(_));
    let reliability = could_be_chance.then(|| figures::reliability(calibration)).flatten();
    let name = if calibration.tiers().is_some() { "gi-by-truth" } else { "score-by-truth" };
    let parts = [
        bundle.figure(name, figures::distributions(calibration), "Where the two overlap, no threshold can tell them apart."),
        bundle.figure("reliability", reliability, "Under the diagonal, the score claims more than the answers deliver. The guarantee does not rely on this. Bins of fewer than 20 answers are left out."),
        noted(&tables::rankings(calibration, could_be_chance), &format!("{AUROC}{}", if could_be_chance && !calibration.rankings.is_empty() { BRIER } else { "" })),
    ];
    section("How well does the score tell right from wrong?", &parts)
}

fn tiers(calibration: &Calibration, detail: &TierDetail, bundle: &mut Bundle) -> Markup {
    html! {
        (section("Why answers were held", &[noted(&tables::reasons(detail), "The share of each tier's cases, at the current thresholds. A case can have several reasons. docs/rules.md explains each rule.")]))
        (section("When an engine or an agent fails", &[
            bundle.figure("degraded", figures::health(detail), "Degraded means that an engine or an agent of the tier failed."),
            noted(&tables::health(calibration, detail), "At the proposed thresholds. The guarantee is for the two together, and for neither alone."),
        ]))
        (section("Each engine alone against the consensus", &[bundle.figure("engines", figures::engines(detail), "Each score as the only gate, on the same cases. Lower is better.")]))
        (section("The publish gate", &[bundle.figure("publish-gate", figures::publish_gate(calibration, detail), "Answers that go out to the public must also pass this gate. Here it moves while the tiers keep their proposed thresholds. The proposal changes it only with --publish-alpha.")]))
        @if detail.is_simulated {
            (section("What if the world is worse?", &[noted(&tables::robustness(calibration, detail), "The proposal on fresh seeds, first as assumed and then in worse worlds. The limit holds or breaks if the 95% bound is on that side of it. A certified threshold sits close to the limit by design, so it is often unclear here. To hold in a worse world, calibrate on that scenario too.")]))
        }
    }
}

fn cost(calibration: &Calibration) -> Markup {
    let note = format!(
        "The cost of one answer, counted in reviews: 1 if it is not approved, and {} if it is approved and wrong (--wrong-cost). The cheapest threshold carries no guarantee.",
        calibration.options.wrong_cost
    );
    section("What does it cost?", &[noted(&tables::costs(calibration), &note)])
}

fn method(calibration: &Calibration) -> Markup {
    let claims = (calibration.options.delta / calibration.delta_each).round();
    html! {
        h2 { "Method and assumptions" }
        p {
            @match (calibration.method, calibration.unit) {
                (Method::Walk, _) => "The threshold was certified by the walk, which tests thresholds from strict to lax on rows that are labelled in a fixed random order, and is valid whenever the labelling stops. Its proof is under “The walk” in docs/proofs.md. ",
                (_, Unit::Run { rows_max }) => { "Thresholds were certified by a betting test on independent runs or clusters of at most " (count(rows_max)) " rows, which allows any dependence inside each. A fifth of them choose where to start and how much to stake, and the rest test. Its proof is under “The betting test” in docs/proofs.md. " }
                (_, unit) => {
                    "Thresholds were certified by the guarded ladder: exact binomial tests, from the strictest threshold to the laxest, that start at a few places chosen by the scores alone. It assumes nothing about how errors vary with the score. Its proof is under “The guarded ladder” in docs/proofs.md. "
                    @if unit == Unit::Cluster { "It ran on one randomly drawn row of each cluster: see “Clusters” there. " }
                    "It is valid for one look: running it again as the table grows weakens the guarantee. "
                }
            }
            "The guarantee is for the certified threshold. It does not carry over to a stricter one, since a judge can be most wrong where it is surest. "
            "The chance that the guarantee fails (delta) is at most " (exact_percent(calibration.options.delta))
            @if claims > 1.0 { ", shared equally among " (claims) " claims" } ". "
            @match calibration.rule.grid() {
                Grid::Unit => "The thresholds tried were fixed in advance: steps of a thousandth of the scale, and finer ones at its top. ",
                Grid::SixDigits => "The thresholds tried were fixed in advance: every number with six significant digits. ",
            }
            @if calibration.tiers().is_some() { "Every rule other than the thresholds must stay as it is in policy.toml." }
        }
        @if let Some(formula) = calibration.rule.formula() {
            p { "The judges were combined by a logistic regression (“A fitted score” in docs/proofs.md). certificate.json holds it exactly:" }
            pre { (one_line(&formula)) }
        }
        (bullets(calibration.sources.iter().flat_map(|source| &source.assumptions).unique()))
        p.aside { @for source in &calibration.sources { (one_line(&source.name)) " has the SHA-256 " code { (source.sha256) } ", and the seed was " (source.seed) ". " } }
    }
}
