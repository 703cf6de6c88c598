//! The calibration report's tables.

use crate::calibrate::certify::Finding;
use crate::calibrate::evidence::Performance;
use crate::calibrate::grid::{self, Passed};
use crate::calibrate::plan::{self, Subject};
use crate::calibrate::result::{Calibration, FAMILIAR, ScopeResult};
use crate::policy::Bar;
use crate::protocol::{Name, Reason, Score, Tier};
use crate::report::numbers::*;
use crate::report::{Sheet, row};
use crate::stats::share;
use itertools::Itertools;

const GROUPS_SHOWN_MAX: usize = 200;

pub(super) fn tier_name(tier: Option<Tier>) -> &'static str {
    tier.map_or("all", Tier::name)
}

fn verdict(result: &ScopeResult) -> String {
    match result.finding {
        Finding::Certified(_) => "certified".into(),
        Finding::NeedsMoreRows(rows) => format!("uncertified: needs about {} more rows", count(rows)),
        Finding::Unattainable if result.subject == Subject::PublishGate => {
            "unattainable: the gate stays as it is".into()
        }
        Finding::Unattainable => "unattainable: review everything".into(),
        Finding::NotApplicable => "not applicable: it has no cases".into(),
    }
}

pub(crate) fn verdicts(calibration: &Calibration) -> Sheet {
    let claimed = calibration.claims().map(|(_, result)| {
        let (alpha, smallest) =
            (exact_percent(result.alpha), or_none(result.smallest_alpha.map(exact_percent)));
        row![
            result.subject,
            alpha,
            verdict(result),
            or_none(result.finding.threshold()),
            smallest,
            count(result.rows)
        ]
    });
    let absent = calibration.not_applicable.iter().map(|tier| {
        row![
            tier,
            exact_percent(plan::alpha(&calibration.options, Some(*tier))),
            "not applicable: the input lacks its engines or its records",
            NONE,
            NONE,
            0
        ]
    });
    Sheet::new(&["Scope", "Alpha", "Verdict", "Threshold", "Smallest alpha", "Rows"], claimed.chain(absent))
}

/// Share approved, error rate, its upper limit, and reviews per 1,000.
fn measures(calibration: &Calibration, performance: &Performance) -> Vec<String> {
    let reviews = share(performance.reviews, performance.cases).map(|share| share * 1000.0);
    let limit = calibration.limits(performance).map(|limits| limits.high);
    row![
        percent_of(performance.errors.whole as u64, performance.cases),
        percent(performance.errors.rate()),
        percent(limit),
        fixed(reviews, 0)
    ]
}

pub(crate) fn current_and_proposed(calibration: &Calibration) -> Sheet {
    let rows = calibration.claims().filter(|(_, result)| result.rows > 0).flat_map(|(_, result)| {
        let line = |scope: String, policy: &str, (bar, performance): &(Bar, Performance)| {
            [row![scope, policy, bar], measures(calibration, performance)].concat()
        };
        let mut proposed = line(String::new(), "proposed", &result.proposed);
        // The threshold was chosen by looking at these rows, so only the guarantee bounds it.
        if result.finding.point().is_some() {
            proposed[5] = format!("{} (certified)", exact_percent(result.alpha));
        }
        [line(result.subject.to_string(), "current", &result.current), proposed]
    });
    Sheet::new(
        &["Scope", "Policy", "Threshold", "Auto-approved", "Error rate", "Bound", "Reviews per 1,000"],
        rows,
    )
}

pub(super) fn checks(calibration: &Calibration) -> Sheet {
    let fresh = calibration.results.iter().map(|result| result.proposed.1).collect_vec();
    let worlds = [("As assumed", &fresh)]
        .into_iter()
        .chain(calibration.stresses.iter().map(|stress| (stress.name.as_str(), &stress.scopes)));
    let rows = worlds.flat_map(|(name, scopes)| {
        calibration.claims().enumerate().map(move |(line, (scope, result))| {
            let head = row![if line == 0 { name } else { "" }, result.subject, exact_percent(result.alpha)];
            [
                head,
                measures(calibration, &scopes[scope]),
                row![calibration.standing(&scopes[scope], result.alpha)],
            ]
            .concat()
        })
    });
    Sheet::new(
        &[
            "World",
            "Scope",
            "Alpha",
            "Auto-approved",
            "Error rate",
            "95% upper limit",
            "Reviews per 1,000",
            "Alpha",
        ],
        rows,
    )
}

pub(super) fn familiar(calibration: &Calibration, result: &ScopeResult) -> Sheet {
    let line = |threshold| {
        let passed = result.curve[grid::point(Score::clamped(threshold))];
        row![
            threshold,
            count(passed.approved),
            percent_of(passed.approved, result.rows),
            count(passed.wrong),
            percent(passed.error_rate()),
            percent(calibration.pointwise_bound(passed))
        ]
    };
    Sheet::new(
        &["Threshold", "Approved", "Share", "Wrong", "Error rate", "Pointwise 95% bound"],
        FAMILIAR.map(line),
    )
}

pub(super) fn reasons(calibration: &Calibration) -> Sheet {
    let by_tier = calibration
        .diagnostics
        .iter()
        .map(|tier| (tier.reasons.by_member::<Reason>(), tier.cases))
        .collect_vec();
    let given =
        Reason::ALL.iter().filter(|reason| by_tier.iter().any(|(counts, _)| counts.contains_key(reason)));
    let total = |reason: &&Reason| {
        std::cmp::Reverse(by_tier.iter().filter_map(|(counts, _)| counts.get(reason)).sum::<u64>())
    };
    let line = |reason: &Reason| {
        let shares = by_tier
            .iter()
            .map(|(counts, cases)| percent_of(counts.get(reason).copied().unwrap_or(0), *cases));
        row![reason, reason.rule()].into_iter().chain(shares).collect()
    };
    let header = ["Reason", "Rule"]
        .into_iter()
        .chain(calibration.plan.tiers.iter().copied().map(tier_name))
        .collect_vec();
    Sheet::new(&header, given.sorted_by_key(total).map(line))
}

pub(super) fn health(calibration: &Calibration) -> Sheet {
    let with_degraded = calibration
        .plan
        .tiers
        .iter()
        .zip(&calibration.diagnostics)
        .filter(|(_, tier)| tier.by_health[1].1 > 0);
    let rows = with_degraded.flat_map(|(tier, diagnostics)| {
        let point = plan::bar(&calibration.proposal, *tier, None).score().map(grid::point);
        ["healthy", "degraded"].iter().zip(&diagnostics.by_health).map(
            move |(health, (candidates, cases))| {
                let passed = point.map_or(Passed::default(), |point| candidates.curve()[point]);
                row![
                    tier_name(*tier),
                    health,
                    count(cases),
                    percent_of(passed.approved, *cases),
                    percent(passed.error_rate())
                ]
            },
        )
    });
    Sheet::new(&["Tier", "Operation", "Cases", "Auto-approved", "Error rate"], rows)
}

pub(super) fn rankings(calibration: &Calibration) -> Sheet {
    if !calibration.rankings.is_empty() {
        let line = |ranking: &crate::calibrate::source::Ranking| {
            row![ranking.name, fixed(ranking.auroc, 4), fixed(ranking.brier, 4)]
        };
        return Sheet::new(&["Score", "AUROC", "Brier score"], calibration.rankings.iter().map(line));
    }
    let tiers = calibration
        .plan
        .tiers
        .iter()
        .zip(&calibration.diagnostics)
        .filter(|(_, tier)| tier.consensus.total() > 0);
    let line = |(tier, found): (&Option<Tier>, &crate::calibrate::evidence::Diagnostics)| {
        let scores = [&found.consensus]
            .into_iter()
            .chain(found.engines.values())
            .map(|scores| fixed(scores.auroc(), 3));
        row![tier_name(*tier)].into_iter().chain(scores).collect()
    };
    Sheet::new(&[&["AUROC at", "consensus"], crate::protocol::Engine::NAMES].concat(), tiers.map(line))
}

pub(crate) fn groups(calibration: &Calibration) -> Sheet {
    let rows = calibration.plan.groups.iter().zip(&calibration.groups).flat_map(|(group, tiers)| {
        let line = |(tier, found): (&Option<Tier>, &Performance)| {
            row![
                group,
                tier_name(*tier),
                count(found.cases),
                percent_of(found.errors.whole as u64, found.cases),
                percent(found.errors.rate())
            ]
        };
        calibration.plan.tiers.iter().zip(tiers).map(line).collect_vec()
    });
    Sheet::new(&["Group", "Scope", "Rows", "Auto-approved", "Error rate"], rows.take(GROUPS_SHOWN_MAX))
}

pub(crate) fn costs(calibration: &Calibration) -> Sheet {
    let (wrong_cost, cap) = (calibration.options.wrong_cost, calibration.options.review_cap);
    let line = |(_, result): (usize, &ScopeResult)| {
        let (cheapest, certified) = (result.cheapest(wrong_cost), result.finding.point());
        let cost = |point: Option<usize>| fixed(point.map_or(1.0, |point| result.cost(point, wrong_cost)), 3);
        let mut cells = row![
            result.subject,
            cost(certified),
            grid::threshold(cheapest),
            cost(Some(cheapest)),
            percent(result.curve[cheapest].error_rate())
        ];
        cells.extend(cap.map(|cap| match result.strictest_within(cap) {
            _ if result.meets_cap(cap) => "met".into(),
            Some(point) => format!(
                "not met: it takes {}, at {} wrong",
                grid::threshold(point),
                percent(result.curve[point].error_rate())
            ),
            None => "not met at any threshold".to_owned(),
        }));
        cells
    };
    let capped = cap.map(|cap| format!("Cap of {} unapproved", exact_percent(cap)));
    let header = ["Scope", "Cost as certified", "Cheapest threshold", "Its cost", "Its error rate"]
        .into_iter()
        .chain(capped.as_deref())
        .collect_vec();
    Sheet::new(
        &header,
        calibration
            .claims()
            .filter(|(_, result)| result.rows > 0 && result.subject != Subject::PublishGate)
            .map(line),
    )
}

/// Empty unless weights were fitted.
pub(crate) fn fitted(calibration: &Calibration) -> (String, Sheet) {
    let rules = &calibration.proposal.consensus;
    let weights = rules.weights.iter().map(|(engine, weight)| format!("{engine} {weight}")).join(", ");
    let line = |(_, result): (usize, &ScopeResult)| {
        Some(row![result.subject, count(result.approved_unfitted?), count(result.certified().approved)])
    };
    let sheet = Sheet::new(
        &["Scope", "Approved with the current weights", "Approved with the fitted ones"],
        calibration.claims().filter_map(line),
    );
    (format!("Fitted weights: {weights}; dissent gap {}.", rules.dissent_gap), sheet)
}
