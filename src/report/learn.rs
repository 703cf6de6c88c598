//! The learning loop by cycle, against a fixed policy.

use super::chart::*;
use super::frame::Columns;
use super::numbers::*;
use super::page::{page, reproduction};
use super::{Bundle, Recipe, Sheet, row};
use crate::error::Result;
use crate::protocol::{Name, Score, Tier};
use crate::research::learn::{Cycle, InForce, TierCycle};
use itertools::Itertools;
use maud::html;

pub(crate) fn summary(cycles: &[Cycle]) -> &'static str {
    if cycles[0].applied {
        "Each proposal is in force in the next cycle. Its guarantee is for the cycle whose labels certified it, so while the world drifts the loop runs at least one cycle behind. Each tier shows its threshold, its true error rate against alpha, and that rate under the fixed policy. A * marks a threshold that the last cycle did not certify."
    } else {
        "Proposals were recorded and not applied, so the learned policy is the fixed one. To close the loop, set `learn.apply = true`. A * marks an uncertified threshold."
    }
}

pub(crate) fn table(cycles: &[Cycle]) -> Sheet {
    let of_tier = |(tier, found): (Tier, &TierCycle)| {
        row![tier, format!("vs {}", exact_percent(found.alpha)), "if fixed"]
    };
    let header = row!["Cycle"].into_iter().chain(cycles[0].tiers.iter().flat_map(of_tier)).collect_vec();
    let line = |(index, cycle): (usize, &Cycle)| {
        let before = index.checked_sub(1).map(|before| &cycles[before]).filter(|before| before.applied);
        let tiers = cycle.tiers.iter().flat_map(|(tier, found)| {
            let stands = found.learned.threshold.score().is_none()
                || before.is_some_and(|before| before.tiers[tier].verdict == "certified");
            row![
                format!("{}{}", found.learned.threshold, if stands { "" } else { "*" }),
                percent(found.learned.error_rate),
                percent(found.fixed.error_rate)
            ]
        });
        row![cycle.cycle].into_iter().chain(tiers).collect()
    };
    Sheet::new(&header.iter().map(String::as_str).collect_vec(), cycles.iter().enumerate().map(line))
}

fn proposals(cycles: &[Cycle]) -> Sheet {
    let worst = |counts: &[(String, u64)]| {
        or_none(counts.first().map(|(name, times)| format!("{name} ({})", count(times))))
    };
    let line = |cycle: &Cycle| {
        let tiers = cycle.tiers.values().map(|tier| {
            if tier.verdict == "certified" {
                tier.proposed.to_string()
            } else {
                format!("{} ({})", tier.proposed, tier.verdict)
            }
        });
        let rest = row![
            cycle.drift_warning,
            cycle.drift_critical,
            worst(&cycle.failed_handoffs),
            worst(&cycle.failed_templates)
        ];
        row![cycle.cycle].into_iter().chain(tiers).chain(rest).collect()
    };
    Sheet::new(
        &[
            &["Cycle"],
            Tier::NAMES,
            &["Drift warning", "Drift critical", "Handoff that failed most", "Template that failed most"],
        ]
        .concat(),
        cycles.iter().map(line),
    )
}

fn by_cycle(cycles: &[Cycle], label: &str, value: fn(&InForce) -> Option<f64>) -> Option<String> {
    let panel = |tier: &Tier| {
        let points = |pick: fn(&TierCycle) -> InForce| {
            cycles
                .iter()
                .filter_map(|cycle| Some((cycle.cycle.into(), value(&pick(&cycle.tiers[*tier]))?)))
                .collect_vec()
        };
        let (learned, fixed, x) =
            (points(|tier| tier.learned), points(|tier| tier.fixed), 1.0..cycles.len() as f64);
        let alpha = (label == "True error rate").then_some(cycles[0].tiers[*tier].alpha);
        let values = learned.iter().chain(&fixed).map(|point| point.1).chain(alpha).collect_vec();
        let y = match label {
            "Threshold" => {
                Axis::plain(label, (values.iter().copied().fold(0.9, f64::min) * 20.0).floor() / 20.0..1.0)
            }
            _ => Axis::percent(label, up_to(values)),
        };
        let mut series = vec![
            Series::new("fixed policy", Mark::Line, GREY, fixed),
            Series::new("learned", Mark::Line, COLOURS[0], learned.clone()),
            Series::new("", Mark::Specks, COLOURS[0], learned),
        ];
        series.extend(alpha.map(|alpha| Series::level("alpha", COLOURS[1], &x, alpha)));
        Panel::new(tier, Axis::plain("Cycle", x), y, series)
    };
    figure(Tier::ALL.iter().map(panel))
}

pub(crate) fn bundle(cycles: &[Cycle], recipe: &Recipe) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    let body = html! {
        p.lead { (summary(cycles)) }
        (bundle.figure("error-rate", by_cycle(cycles, "True error rate", |found| found.error_rate), "Wrong among auto-approved, over all of a cycle's tasks, labelled or not. A cycle that approves nothing has no point."))
        (bundle.figure("threshold", by_cycle(cycles, "Threshold", |found| Some(found.threshold.score().map_or(1.0, Score::to_f64))), "The threshold in force. Reviewing everything is drawn as 1."))
        (bundle.figure("review-load", by_cycle(cycles, "Sent to review", |found| found.review_share), "The share of tasks that a human is asked to review."))
        h2 { "In force" } (table(cycles))
        h2 { "Proposed" } (proposals(cycles))
        p.aside { "One task of each run is labelled, chosen before the gate. Thresholds are certified on those labels alone. The drift warning is the level that 1% of labelled right answers exceed, and never loosens. This certifies the mock, not the world." }
        (reproduction(recipe))
    };
    bundle.add("report.html", page("Learning loop", &body));
    let rows = cycles
        .iter()
        .flat_map(|cycle| cycle.tiers.iter().map(move |(tier, found)| (cycle.cycle, tier, found)))
        .collect_vec();
    let columns = Columns::of(&rows)
        .count("cycle", |row| u64::from(row.0))
        .text("tier", |row| Some(row.1.name()))
        .number("threshold", |row| row.2.learned.threshold.score().map(Score::to_f64))
        .number("error_rate", |row| row.2.learned.error_rate)
        .number("review_share", |row| row.2.learned.review_share)
        .number("fixed_error_rate", |row| row.2.fixed.error_rate)
        .number("fixed_review_share", |row| row.2.fixed.review_share)
        .count("labels", |row| row.2.labels)
        .text("verdict", |row| Some(row.2.verdict))
        .number("proposed", |row| row.2.proposed.score().map(Score::to_f64));
    bundle.add_table("cycles", &columns.finish())?;
    cycles.last().into_iter().for_each(|last| {
        bundle.add(
            "policy.toml",
            format!("# Proposed by `dvasim learn` after cycle {}.\n{}", last.cycle, last.proposal.to_toml()),
        )
    });
    Ok(bundle)
}
