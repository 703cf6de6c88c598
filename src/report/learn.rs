//! The learning loop by cycle, against a fixed policy.

use super::chart::*;
use super::frame::Columns;
use super::numbers::*;
use super::page::{page, reproduction};
use super::{Bundle, Recipe, Sheet, row};
use crate::error::Result;
use crate::job::{JobResult, ReportFiles};
use crate::protocol::{Name, Score, Tier};
use crate::research::learn::{Cycle, Learning, PolicyOutcome, TierCycle};
use crate::words;
use itertools::Itertools;
use maud::html;
use std::path::PathBuf;

const LEGEND: &str = "Each tier has three columns: its threshold, the share of its approvals that were really wrong (with its limit in the heading), and that share had the starting policy been kept. A * marks a threshold that the previous cycle did not certify, and a ! one on which the monitor has raised the alarm.";

impl JobResult for Learning {
    fn job(&self) -> &'static str {
        "learn"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        vec![
            summary(&self.cycles).into(),
            table(&self.cycles).to_string(),
            LEGEND.into(),
            words::overrides(&self.overrides),
        ]
    }

    fn files(&self) -> Result<ReportFiles> {
        let mut bundle = bundle(
            &self.cycles,
            &Recipe { command: self.command.clone(), overrides: self.overrides.clone() },
        )?;
        self.certificate.iter().for_each(|certificate| bundle.add("certificate.json", certificate.to_json()));
        Ok(bundle.into_files())
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}

fn summary(cycles: &[Cycle]) -> &'static str {
    if cycles[0].applied {
        "Each cycle audits a sample of its tasks and proposes thresholds, which take effect in the next cycle. A threshold's guarantee is for the cycle whose labels certified it, so while the world drifts the loop runs at least one cycle behind."
    } else {
        "Each cycle audits a sample of its tasks and proposes thresholds. They were not applied, so the starting policy stayed in force. To apply them, set `learn.apply = true`."
    }
}

fn table(cycles: &[Cycle]) -> Sheet {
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
                format!(
                    "{}{}{}",
                    found.learned.threshold,
                    if stands { "" } else { "*" },
                    if found.alarm { "!" } else { "" }
                ),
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

fn by_cycle(cycles: &[Cycle], label: &str, value: fn(&PolicyOutcome) -> Option<f64>) -> Option<String> {
    let panel = |tier: &Tier| {
        let points = |pick: fn(&TierCycle) -> PolicyOutcome| {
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

fn bundle(cycles: &[Cycle], recipe: &Recipe) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    let body = html! {
        p.lead { (summary(cycles)) }
        (bundle.figure("error-rate", by_cycle(cycles, "True error rate", |found| found.error_rate), "Wrong among auto-approved, over all of a cycle's tasks, labelled or not. A cycle that approves nothing has no point."))
        (bundle.figure("threshold", by_cycle(cycles, "Threshold", |found| Some(found.threshold.score().map_or(1.0, Score::to_f64))), "The threshold in force. Reviewing everything is drawn as 1."))
        (bundle.figure("review-load", by_cycle(cycles, "Sent to review", |found| found.review_share), "The share of tasks that a human is asked to review."))
        h2 { "In force" } (table(cycles)) p.aside { (LEGEND) }
        h2 { "Proposed" } (proposals(cycles))
        p.aside { "One task of each run is labelled, chosen before the gate. Thresholds are certified on those labels alone, and the monitor watches each threshold for as long as it stays in force (“The guarded ladder” and “The monitor” in docs/proofs.md). The drift warning is the level that 1% of labelled right answers exceed, and never loosens. The engines were simulated, so this holds for real ones only as far as the scenario describes them." }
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
        .switch("alarm", |row| Some(row.2.alarm))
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
