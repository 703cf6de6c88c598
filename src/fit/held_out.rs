//! How well a fit on half the rows predicts the other half.

use super::correlation::NOMINAL;
use super::rows::FitRow;
use crate::calibrate::claim::{Curve, Histogram};
use crate::certificate::decide_at;
use crate::policy::Policy;
use crate::protocol::{Case, Decision, Route, Score, State, Tier};
use crate::scenario::Scenario;
use crate::sim::{Listener, Simulation, Task, Worlds, merge_fields};
use crate::stats::{share, wilson};
use enum_map::EnumMap;
use itertools::Itertools;
use serde::Serialize;

/// The simulation is this many times the held-out rows, so that its own noise is small beside theirs.
const DECISIONS_A_ROW: u64 = 100;
const DECISIONS_MAX: u64 = 400_000;
/// Fewer rows than this cannot confirm a prediction.
const ROWS_MIN: u64 = 20;
/// A share approved is close within this much.
const SHARE_TOLERANCE: f64 = 0.03;
/// An error rate is close within this share of the tier's alpha.
const ALPHA_TOLERANCE: f64 = 0.2;

/// The fit against the held-out rows, at one tier and threshold.
#[derive(Clone, Debug, Serialize)]
pub struct HeldOutCheck {
    /// The tier.
    pub tier: Tier,
    /// A threshold that approves some of the held-out rows.
    pub threshold: Score,
    /// The share approved.
    pub approved: Prediction,
    /// The share that is wrong among those.
    pub error_rate: Prediction,
}

/// One figure, as predicted and as found.
#[derive(Clone, Debug, Serialize)]
pub struct Prediction {
    /// By the fit on half the rows.
    pub predicted: Option<f64>,
    /// In the other half.
    pub held_out: Option<f64>,
    /// True if the two are near each other, false if they differ beyond chance, and `None` if the rows are
    /// too few to tell.
    pub close: Option<bool>,
}

impl Prediction {
    fn new(predicted: Option<f64>, part: u64, whole: u64, tolerance: f64) -> Self {
        let held_out = share(part, whole);
        let close = predicted.zip(held_out).and_then(|(predicted, seen)| {
            // Both halves vary by chance, which is like having half the rows.
            let by_chance = wilson(seen, whole as f64 / 2.0, 1.96);
            if (predicted - seen).abs() <= tolerance {
                (whole >= ROWS_MIN).then_some(true)
            } else {
                (!(by_chance.low..=by_chance.high).contains(&predicted)).then_some(false)
            }
        });
        Self { predicted, held_out, close }
    }
}

/// `tiers` gives each tier that applies, with its alpha.
pub(super) fn checks(
    fitted: &Scenario,
    held_out: &[FitRow],
    tiers: &[(Tier, f64)],
    policy: &Policy,
) -> Vec<HeldOutCheck> {
    let decisions = (held_out.len() as u64 * DECISIONS_A_ROW).min(DECISIONS_MAX);
    let simulation = Simulation::new(fitted, policy, Worlds::Main, decisions);
    let predicted = simulation.gather(simulation.runs(), Curves::default);
    let mut seen = Curves::default();
    for (row, (tier, _)) in held_out.iter().cartesian_product(tiers) {
        seen.add(&decide_at(policy, &Case { engines: row.scores, ..Case::NEUTRAL }, *tier), row.right);
    }
    let mut checks = Vec::new();
    for &(tier, alpha) in tiers {
        let (model, rows) = (predicted.candidates[tier].curve(), seen.candidates[tier].curve());
        checks.extend(thresholds(&rows).into_iter().map(|threshold| {
            let (model, rows) = (model.at(threshold), rows.at(threshold));
            let approved = share(model.approved, predicted.cases[tier]);
            HeldOutCheck {
                tier,
                threshold,
                approved: Prediction::new(approved, rows.approved, seen.cases[tier], SHARE_TOLERANCE),
                error_rate: Prediction::new(
                    model.error_rate(),
                    rows.wrong,
                    rows.approved,
                    alpha * ALPHA_TOLERANCE,
                ),
            }
        }));
    }
    checks
}

/// The protocol's thresholds where they approve enough rows to judge by, or else one for each quarter of the rows.
fn thresholds(rows: &Curve) -> Vec<Score> {
    let approved = |threshold: &Score| rows.at(*threshold).approved;
    let nominal = NOMINAL.map(Score::clamped).into_iter().filter(|threshold| approved(threshold) >= ROWS_MIN);
    let quarters = (1..=4).rev().filter_map(|quarter| rows.reaching(rows.all().approved * quarter / 4));
    let all = nominal.chain(quarters.map(|step| step.threshold));
    all.unique_by(approved).take(NOMINAL.len()).sorted().collect()
}

/// By routed tier: the cases, and those that the tier's own threshold could approve.
#[derive(Default)]
struct Curves {
    cases: EnumMap<Tier, u64>,
    candidates: EnumMap<Tier, Histogram>,
}

merge_fields!(Curves: cases, candidates);

impl Curves {
    fn add(&mut self, decision: &Decision, right: bool) {
        let Some(Route { tier, .. }) = decision.route else { return };
        self.cases[tier] += 1;
        if let Some(score) = decision.ok_up_to.filter(|_| decision.tier == Some(tier)) {
            self.candidates[tier].add(score, right);
        }
    }
}

impl Listener<'_> for Curves {
    const HEARS_RELEASE: bool = false;

    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        self.add(decision, task.right);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_rate_that_is_off_by_much_of_alpha_is_never_close() {
        let close = |predicted, wrong, rows| {
            Prediction::new(Some(predicted), wrong, rows, 0.05 * ALPHA_TOLERANCE).close
        };
        assert_eq!(close(0.045, 50, 1000), Some(true));
        assert_eq!(close(0.025, 5, 100), None);
        assert_eq!(close(0.025, 500, 10_000), Some(false));
        assert_eq!(close(0.001, 0, 5), None);
    }
}
