//! The calibration report's tables.

use super::answer::{bar_text, more_rows};
use crate::calibrate::Calibration;
use crate::calibrate::claim::{Conclusion, Doubt, Passed, Unit};
use crate::calibrate::result::{GroupResult, Measured, MeasuredBar, Ranking, ScopeResult, TierDetail};
use crate::calibrate::subject::ClaimSubject;
use crate::certificate::PanelStudy;
use crate::policy::Bar;
use crate::protocol::{Name, Reason, Score, Tier};
use crate::report::numbers::*;
use crate::report::{Sheet, row};
use itertools::Itertools;

const GROUPS_SHOWN_MAX: usize = 200;
/// With more thresholds than this, the table of alternatives has one for each tenth of the rows.
const THRESHOLDS_SHOWN_MAX: usize = 20;

pub(super) fn tier_name(tier: Option<Tier>) -> &'static str {
    tier.map_or("all", Tier::name)
}

/// A table whose first column is each result's scope. A score has no tiers, so its scopes are its groups, and
/// with one threshold for all of them that column is left out.
fn by_scope(calibration: &Calibration, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Sheet {
    match (calibration.tiers(), calibration.options.per_domain) {
        (Some(_), _) => Sheet::new(&[&["Tier"], header].concat(), rows),
        (None, true) => Sheet::new(&[&["Group"], header].concat(), rows),
        (None, false) => Sheet::new(header, rows.map(|row| row[1..].to_vec())),
    }
}

pub(super) fn scope_name(result: &ScopeResult) -> String {
    match &result.subject {
        ClaimSubject::Tier { tier: None, domain: Some(domain) } => domain.clone(),
        subject => subject.to_string(),
    }
}

fn cutoff(calibration: &Calibration, threshold: Score) -> String {
    calibration.rule.cutoff_text(calibration.stated(threshold))
}

fn verdict(calibration: &Calibration, result: &ScopeResult) -> String {
    match &result.conclusion {
        Conclusion::Certified(_) => "certified".into(),
        Conclusion::NeedsMoreRows(more) => {
            format!("too few to tell: needs {}", more_rows(calibration, result, *more))
        }
        Conclusion::Unattainable if result.subject == ClaimSubject::PublishGate => "unattainable".into(),
        Conclusion::Unattainable => "unattainable: review everything".into(),
        Conclusion::Withheld(Doubt::LabelsFollowScore { .. } | Doubt::LabelsFollowGroup { .. }) => {
            "withheld: the labels are not random".into()
        }
        Conclusion::Withheld(Doubt::OnlyRightLabels { .. }) => "withheld: blank labels may mean wrong".into(),
        Conclusion::Withheld(Doubt::TopScoresMerged) => "withheld: the scale is too coarse".into(),
        Conclusion::Withheld(Doubt::Backwards) => "withheld: the score ranks backwards".into(),
        Conclusion::Withheld(Doubt::RealRowsMissing | Doubt::BeyondRealRows) => {
            "withheld: no real rows to check it on".into()
        }
        Conclusion::Stalled => "stalled: more labels would not help".into(),
        Conclusion::NotApplicable => "not applicable: it has no cases".into(),
    }
}

/// Empty if there is one score and one alpha, for which the first sentence says it all.
pub(super) fn verdicts(calibration: &Calibration) -> Sheet {
    let is_needed =
        calibration.tiers().is_some() || calibration.results.len() > 1 || calibration.options.per_domain;
    let claimed = calibration.results.iter().filter(|_| is_needed).map(|result| {
        let threshold = result.conclusion.threshold();
        row![
            scope_name(result),
            exact_percent(result.alpha),
            verdict(calibration, result),
            or_none(threshold.map(|threshold| cutoff(calibration, threshold))),
            percent(threshold.map(|_| result.share_certified())),
            or_none(result.smallest_alpha.map(exact_percent)),
            count(result.counts.labelled.cases)
        ]
    });
    let absent = calibration.tiers().into_iter().flat_map(|detail| &detail.not_applicable).map(|tier| {
        let alpha = exact_percent(calibration.options.alpha(Some(*tier)));
        row![tier, alpha, "not applicable: the input lacks its engines or its records", NONE, NONE, NONE, 0]
    });
    let cases = if calibration.is_simulated() { "Cases" } else { "Labels" };
    let header = ["Limit (alpha)", "Verdict", "Threshold", "Approved", "Lowest alpha passed", cases];
    by_scope(calibration, &header, claimed.chain(absent))
}

/// Share approved, error rate, its upper limit, and reviews per 1,000.
fn measures(calibration: &Calibration, measured: &Measured) -> Vec<String> {
    row![
        percent(measured.share_approved),
        percent(measured.passed.error_rate()),
        percent(calibration.limits(measured).map(|limits| limits.high)),
        fixed(measured.share_reviewed.map(|share| share * 1000.0), 0)
    ]
}

/// Empty if the user has no threshold in use.
pub(super) fn current_and_proposed(calibration: &Calibration) -> Sheet {
    let rows = calibration.chosen().filter_map(|result| {
        let line = |scope: String, policy: &str, threshold: String, in_force: &MeasuredBar| {
            [row![scope, policy, threshold], measures(calibration, &in_force.measured)].concat()
        };
        let current = result.current.as_ref()?;
        let proposed = match result.conclusion.threshold() {
            Some(threshold) => {
                let mut cells =
                    line(String::new(), "proposed", cutoff(calibration, threshold), &result.proposed);
                // The threshold was chosen by looking at these rows, so only the guarantee bounds it.
                cells[5] = format!("{} (certified)", exact_percent(result.alpha));
                cells
            }
            None => {
                let policy =
                    if result.proposed.bar == Bar::Review { "proposed" } else { "kept, uncertified" };
                line(String::new(), policy, bar_text(calibration, result.proposed.bar), &result.proposed)
            }
        };
        Some([line(scope_name(result), "current", bar_text(calibration, current.bar), current), proposed])
    });
    let header = ["", "Threshold", "Approved", "Wrong among them", "At most", "Reviews per 1,000"];
    by_scope(calibration, &header, rows.flatten())
}

pub(super) fn robustness(calibration: &Calibration, detail: &TierDetail) -> Sheet {
    let fresh = calibration.results.iter().map(|result| result.proposed.measured).collect_vec();
    let stresses = detail.stresses.iter().map(|stress| (stress.name.as_str(), &stress.scopes));
    let rows = [("As assumed", &fresh)].into_iter().chain(stresses).flat_map(|(name, scopes)| {
        calibration.results.iter().zip(scopes).take(GROUPS_SHOWN_MAX).enumerate().map(
            move |(line, (result, measured))| {
                let head =
                    row![if line == 0 { name } else { "" }, result.subject, exact_percent(result.alpha)];
                [head, measures(calibration, measured), row![measured.tested.standing(result.alpha)]].concat()
            },
        )
    });
    let header = [
        "World",
        "Tier",
        "Limit",
        "Approved",
        "Wrong among them",
        "At most",
        "Reviews per 1,000",
        "The limit",
    ];
    Sheet::new(&header, rows)
}

/// What other thresholds would do: each value of a coarse score, or one for each tenth of the rows.
pub(super) fn alternatives(calibration: &Calibration, result: &ScopeResult) -> Sheet {
    let (labelled, all) = (&result.counts.labelled.curve, &result.counts.all);
    let mut thresholds = labelled.steps().iter().map(|step| step.threshold).collect_vec();
    if thresholds.len() > THRESHOLDS_SHOWN_MAX {
        let tenths =
            (1..=10).filter_map(|tenth| labelled.reaching((labelled.all().approved * tenth).div_ceil(10)));
        thresholds = tenths
            .map(|step| step.threshold)
            .chain(result.conclusion.threshold())
            .sorted()
            .rev()
            .dedup()
            .collect();
    }
    let wrong_of = |passed: Passed| format!("{} of {}", count(passed.wrong), count(passed.approved));
    let one_each = result.counts.one_each.as_ref();
    let line = |threshold: Score| {
        let passed = labelled.at(threshold);
        let mut cells = row![
            cutoff(calibration, threshold),
            percent(all.share_approved(threshold)),
            wrong_of(passed),
            percent(passed.error_rate())
        ];
        cells.extend(one_each.map(|kept| wrong_of(kept.curve.at(threshold))));
        cells.push(percent(calibration.pointwise_bound(&result.counts, threshold)));
        cells.push(if Some(threshold) == result.conclusion.threshold() { "certified" } else { "" }.into());
        cells
    };
    let approve = if calibration.rule.lower_is_better() { "Approve up to" } else { "Approve from" };
    let header = [approve, "Approved", "Labelled wrong", "Error rate"].into_iter();
    let header = header.chain(one_each.map(|_| "Wrong in one row of each cluster")).chain(["At most", ""]);
    Sheet::new(&header.collect_vec(), thresholds.into_iter().map(line))
}

pub(super) fn reasons(detail: &TierDetail) -> Sheet {
    let total =
        |reason: &Reason| detail.tiers.iter().filter_map(|tier| tier.reasons.get(reason)).sum::<u64>();
    let given = Reason::ALL
        .iter()
        .filter(|reason| total(reason) > 0)
        .sorted_by_key(|reason| std::cmp::Reverse(total(reason)));
    let line = |reason: &Reason| {
        let shares = detail
            .tiers
            .iter()
            .map(|tier| percent_of(tier.reasons.get(reason).copied().unwrap_or(0), tier.cases));
        row![reason, reason.rule()].into_iter().chain(shares).collect()
    };
    let header = ["Reason", "Rule"]
        .into_iter()
        .chain(detail.tiers.iter().map(|tier| tier_name(tier.tier)))
        .collect_vec();
    Sheet::new(&header, given.map(line))
}

/// Empty with thresholds by domain, as a tier then has no one threshold.
pub(super) fn health(calibration: &Calibration, detail: &TierDetail) -> Sheet {
    let mut rows = Vec::new();
    for tier in detail.tiers.iter().filter(|tier| tier.degraded.cases > 0) {
        let subject = ClaimSubject::Tier { tier: tier.tier, domain: None };
        let Some(result) = calibration.results.iter().find(|result| result.subject == subject) else {
            continue;
        };
        for (health, cases) in [("healthy", &tier.healthy), ("degraded", &tier.degraded)] {
            let passed =
                result.proposed.bar.score().map(|threshold| cases.curve.at(threshold)).unwrap_or_default();
            let approved = percent_of(passed.approved, cases.cases);
            rows.push(row![
                tier_name(tier.tier),
                health,
                count(cases.cases),
                approved,
                percent(passed.error_rate())
            ]);
        }
    }
    Sheet::new(&["Tier", "Operation", "Cases", "Approved", "Wrong among them"], rows)
}

pub(super) fn rankings(calibration: &Calibration, with_brier: bool) -> Sheet {
    let Some(detail) = calibration.tiers().filter(|_| calibration.rankings.is_empty()) else {
        let columns = if with_brier { 3 } else { 2 };
        let line = |ranking: &Ranking| {
            row![ranking.name, fixed(ranking.auroc, 3), fixed(ranking.brier, 3)][..columns].to_vec()
        };
        return Sheet::new(
            &["Score", "AUROC", "Brier score"][..columns],
            calibration.rankings.iter().map(line),
        );
    };
    let tiers = detail.tiers.iter().filter(|tier| !tier.consensus.steps().is_empty());
    let lines = tiers.map(|tier| {
        let curves = [&tier.consensus].into_iter().chain(tier.engines.iter().map(|(_, curve)| curve));
        row![tier_name(tier.tier)].into_iter().chain(curves.map(|curve| fixed(curve.auroc(), 3))).collect()
    });
    let engines = detail.tiers[0].engines.iter().map(|(name, _)| name.as_str());
    Sheet::new(&["AUROC at", "consensus"].into_iter().chain(engines).collect_vec(), lines)
}

pub(super) fn judge_gains(study: &PanelStudy) -> Sheet {
    let signed =
        |value: Option<f64>| or_none(value.map(|value| format!("{:+.3}", (value * 1e3).round() / 1e3 + 0.0)));
    let lines = study.gains.iter().map(|gain| {
        let points = format!("{:+.1} points", gain.approved_share_added * 100.0);
        row![
            gain.judge,
            fixed(gain.auroc_alone, 3),
            signed(Some(gain.weight)),
            signed(gain.auroc_added),
            points
        ]
    });
    Sheet::new(&["Judge", "AUROC alone", "Weight", "AUROC it adds", "Approvals it adds"], lines)
}

pub(super) fn best_panels(study: &PanelStudy) -> Sheet {
    let has_prices = study.best.iter().any(|panel| panel.price.is_some());
    let lines = study.best.iter().map(|panel| {
        let cells = row![
            panel.judges.len(),
            panel.judges.join(", "),
            fixed(panel.auroc, 3),
            percent(panel.approved_share)
        ];
        cells.into_iter().chain(panel.price.map(|price| ((price * 1e9).round() / 1e9).to_string())).collect()
    });
    let header =
        ["Judges", "Best panel", "AUROC", "Would approve"].into_iter().chain(has_prices.then_some("Price"));
    Sheet::new(&header.collect_vec(), lines)
}

/// Flagged groups first.
pub(super) fn groups(calibration: &Calibration) -> Sheet {
    let has_tiers = calibration.tiers().is_some();
    let interval = if calibration.unit == Unit::Row { "90% interval" } else { "90% interval, by clusters" };
    let figures = ["Labels", "Wrong before any threshold", "Approved", "Wrong among them", interval, ""];
    let approves_any = calibration.groups.iter().any(|group| group.measured.passed.approved > 0);
    let figures = &figures[..if approves_any { figures.len() } else { 2 }];
    let line = |group: &GroupResult| {
        let measured = &group.measured;
        let range = calibration
            .limits(measured)
            .map(|limits| format!("{} to {}", percent(limits.low), percent(limits.high)));
        let cells = row![
            count(measured.cases),
            percent_of(measured.wrong_cases, measured.cases),
            percent(measured.share_approved),
            percent(measured.passed.error_rate()),
            or_none(range),
            if calibration.is_flagged(group) { "over the limit" } else { "" }
        ];
        let names = row![group.name].into_iter().chain(has_tiers.then(|| tier_name(group.tier).into()));
        names.chain(cells.into_iter().take(figures.len())).collect()
    };
    let header = [&["Group", "Tier"][..1 + usize::from(has_tiers)], figures].concat();
    let shown = calibration.groups.iter().sorted_by_cached_key(|group| !calibration.is_flagged(group));
    Sheet::new(&header, shown.take(GROUPS_SHOWN_MAX).map(line))
}

pub(super) fn costs(calibration: &Calibration) -> Sheet {
    let (wrong_cost, cap) = (calibration.options.wrong_cost, calibration.options.review_cap);
    let line = |result: &ScopeResult| {
        let cheapest = result.cheapest(wrong_cost);
        let passed = cheapest.map(|step| step.passed).unwrap_or_default();
        let mut cells = row![
            scope_name(result),
            fixed(result.cost(result.certified(), wrong_cost), 3),
            cheapest.map_or("review".into(), |step| cutoff(calibration, step.threshold)),
            fixed(result.cost(passed, wrong_cost), 3),
            percent(passed.error_rate())
        ];
        cells.extend(cap.map(|cap| match result.strictest_within(cap) {
            _ if result.meets_cap(cap) => "The certified threshold is within it.".into(),
            Some(threshold) => format!(
                "To stay within it the threshold must be {}, where {} of approvals are wrong.",
                cutoff(calibration, threshold),
                percent(result.counts.labelled.curve.at(threshold).error_rate())
            ),
            None => "No threshold approves enough to stay within it.".to_owned(),
        }));
        cells
    };
    let capped = cap.map(|cap| format!("Review cap of {}", exact_percent(cap)));
    let header = ["Cost as certified", "Cheapest threshold", "Its cost", "Its error rate"];
    let header = header.into_iter().chain(capped.as_deref()).collect_vec();
    by_scope(
        calibration,
        &header,
        calibration.chosen().filter(|result| result.subject != ClaimSubject::PublishGate).map(line),
    )
}

/// A sentence and a table, if FULL's weights were fitted.
pub(super) fn fitted_weights(calibration: &Calibration) -> Option<(String, Sheet)> {
    let proposal = calibration.proposal.as_ref().filter(|_| calibration.options.fit_weights)?;
    let tree = proposal.tree();
    let weights = tree["consensus"]["weights"]
        .as_table()?
        .iter()
        .map(|(engine, weight)| format!("{engine} {weight}"))
        .join(", ");
    let line = |result: &ScopeResult| {
        Some(row![result.subject, count(result.approved_unfitted?), count(result.certified().approved)])
    };
    let header = ["Tier", "Approved with the current weights", "Approved with the fitted ones"];
    let sentence = format!(
        "The fitted weights are {weights}, and the dissent gap is {}.",
        proposal.consensus.dissent_gap
    );
    Some((sentence, Sheet::new(&header, calibration.claims().filter_map(line))))
}
