//! The curves as data, for figures of the reader's own.

use crate::calibrate::Calibration;
use crate::calibrate::claim::Conclusion;
use crate::calibrate::result::ScopeCounts;
use crate::calibrate::subject::ClaimSubject;
use crate::certificate::{Grid, grid};
use crate::protocol::Score;
use crate::report::frame::{Columns, Frame};
use itertools::Itertools;

/// The file has about this many rows at most, however many domains there are.
const ROWS_MAX: usize = 10_000;

struct PlannedClaim<'a> {
    name: String,
    counts: &'a ScopeCounts,
    conclusion: Option<&'a Conclusion>,
}

/// The whole grid if there is room for it, or else thresholds that are evenly spread over the rows.
fn thresholds(scope: &PlannedClaim, grid: Grid, most: usize) -> Vec<Score> {
    if grid == Grid::Unit && grid::POINTS <= most {
        return (0..grid::POINTS).map(grid::threshold).collect();
    }
    let (curve, most) = (&scope.counts.all.curve, most as u64);
    let spread = (1..=most).filter_map(|part| curve.reaching((curve.all().approved * part).div_ceil(most)));
    let certified = scope.conclusion.and_then(Conclusion::threshold);
    spread.map(|step| step.threshold).chain(certified).sorted().rev().dedup().collect()
}

pub(super) fn frame(calibration: &Calibration) -> Frame {
    let claimed = calibration.chosen().map(|result| PlannedClaim {
        name: result.subject.to_string(),
        counts: &result.counts,
        conclusion: Some(&result.conclusion),
    });
    let gate = calibration.tiers().and_then(|detail| detail.gate.as_ref());
    let unclaimed =
        gate.filter(|counts| counts.labelled.cases > 0 && calibration.options.publish_alpha.is_none());
    let unclaimed = unclaimed.map(|counts| PlannedClaim {
        name: ClaimSubject::PublishGate.to_string(),
        counts,
        conclusion: None,
    });
    let scopes = claimed.chain(unclaimed).collect_vec();
    let each_max = ROWS_MAX / scopes.len().max(5);
    let rows = scopes.iter().flat_map(|scope| {
        thresholds(scope, calibration.rule.grid(), each_max)
            .into_iter()
            .map(move |threshold| (scope, threshold))
    });
    let passed = |(scope, threshold): &(&PlannedClaim, Score)| scope.counts.labelled.curve.at(*threshold);
    Columns::of(&rows.collect_vec())
        .text("scope", |(scope, _)| Some(scope.name.clone()))
        .number("threshold", |(_, threshold)| calibration.threshold_number(*threshold))
        .count("rows", |(scope, _)| scope.counts.labelled.cases)
        .count("approved", |row| passed(row).approved)
        .count("wrong_approved", |row| passed(row).wrong)
        .number("share_approved", |(scope, threshold)| scope.counts.all.share_approved(*threshold))
        .number("error_rate", |row| passed(row).error_rate())
        .switch("certified", |(scope, threshold)| {
            scope
                .conclusion
                .is_some_and(|conclusion| conclusion.covers(&scope.counts.tested().curve, *threshold))
        })
        .number("cutoff", |(_, threshold)| calibration.rule.cutoff(*threshold))
        .finish()
}
