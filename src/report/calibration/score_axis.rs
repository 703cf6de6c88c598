//! An axis of scores in the table's own units, which spreads out the top if the scores bunch there.

use crate::calibrate::claim::Curve;
use crate::certificate::{Grid, ScoringRule};
use crate::protocol::Score;
use crate::report::chart::Axis;
use std::ops::Range;

/// Scores bunch if this share of them lies from 0.9 to just under 1, at so many thresholds.
const BUNCHED_SHARE: f64 = 0.3;
const BUNCHED_STEPS_MIN: usize = 10;
/// The axis leaves out the lowest row in this many, which may lie far from the rest.
const OUTLIER_ONE_IN: u64 = 100;

pub(super) struct ScoreAxis<'a> {
    rule: &'a ScoringRule,
    /// If the axis counts nines, as in 0.9, 0.99 and 0.999, the place that stands for 1.
    nines_max: Option<f64>,
    pub range: Range<f64>,
}

fn nines(score: Score) -> f64 {
    -libm::log10(1.0 - score.to_f64())
}

impl<'a> ScoreAxis<'a> {
    /// `None` if the curve has no rows.
    pub fn new(rule: &'a ScoringRule, curve: &Curve) -> Option<Self> {
        let (rows, highest) = (curve.all().approved, curve.steps().first()?.threshold);
        let lowest = curve.reaching(rows - rows / OUTLIER_ONE_IN)?.threshold;
        let near_one = curve.at(Score::clamped(0.9)).beyond(curve.at(Score::ONE)).approved;
        let is_fine =
            curve.steps().get(BUNCHED_STEPS_MIN).is_some_and(|step| step.threshold > Score::clamped(0.9));
        let is_bunched =
            rule.grid() == Grid::Unit && is_fine && near_one as f64 >= BUNCHED_SHARE * rows as f64;
        let under_one = curve.steps().iter().find(|step| step.threshold < Score::ONE).filter(|_| is_bunched);
        let nines_max = under_one.map(|step| (nines(step.threshold) - 1e-6).ceil() + 1.0);
        let mut axis = Self { rule, nines_max, range: 0.0..1.0 };
        let (worst, best) = (axis.place(lowest), axis.place(highest));
        axis.range = match nines_max {
            Some(_) => worst.floor()..best.ceil(),
            None => worst.min(best)..worst.max(best),
        };
        Some(axis)
    }

    pub fn place(&self, score: Score) -> f64 {
        self.nines_max.map_or_else(|| self.rule.cutoff(score), |most| nines(score).min(most))
    }

    pub fn shows(&self, score: Score) -> bool {
        (self.range.start..=self.range.end).contains(&self.place(score))
    }

    pub fn axis(&self, label: &str) -> Axis {
        let Some(most) = self.nines_max else { return Axis::plain(label, self.range.clone()) };
        let score = |place: f64| {
            if place < most { Score::clamped(1.0 - libm::pow(10.0, -place)) } else { Score::ONE }
        };
        let texts: Vec<_> =
            (0..=most as u32).map(|place| self.rule.cutoff_text(score(place.into()))).collect();
        // Long runs of nines need room, so only every other one is written.
        let every = if most > 4.0 { 2.0 } else { 1.0 };
        let tick = move |place: &f64| {
            texts.get(*place as usize).filter(|_| place % every == 0.0).cloned().unwrap_or_default()
        };
        Axis::new(&format!("{label} (log scale)"), self.range.clone(), tick)
    }
}
