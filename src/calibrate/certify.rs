//! One scope's verdict: certified, short of data, or unattainable.

use super::betting::{self, Bet, Game};
use super::evidence::ScopeEvidence;
use super::plan::Unit;
use super::{grid, ladder};
use crate::protocol::Score;
use crate::stats::bisect;

/// An estimate past this many times the data says nothing useful.
const SCALE_MAX: f64 = 10_000.0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Finding {
    /// Every certified point of the grid, strictest first. There is at least one.
    Certified(Vec<usize>),
    NeedsMoreRows(u64),
    Unattainable,
    NotApplicable,
}

impl Finding {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Certified(_) => "certified",
            Self::NeedsMoreRows(_) => "needs_more_rows",
            Self::Unattainable => "unattainable",
            Self::NotApplicable => "not_applicable",
        }
    }

    /// The laxest certified point.
    pub fn point(&self) -> Option<usize> {
        if let Self::Certified(points) = self { points.last().copied() } else { None }
    }

    pub fn threshold(&self) -> Option<Score> {
        self.point().map(grid::threshold)
    }
}

/// A claim about one scope, with its evidence from each source that has any.
pub(crate) struct Claim<'a> {
    pub evidence: Vec<&'a ScopeEvidence>,
    pub unit: Unit,
    pub alpha: f64,
    pub delta: f64,
}

impl Claim<'_> {
    pub fn finding(&self) -> Finding {
        if self.evidence.is_empty() {
            return Finding::NotApplicable;
        }
        let mut points = self.certified(self.alpha, usize::MAX);
        // Data that was cut off at some gate says nothing of lower scores, so the walk ends with the data.
        let lowest_seen =
            self.evidence.iter().filter_map(|evidence| evidence.candidates.laxest_filled()).max();
        points.retain(|point| Some(*point) <= lowest_seen);
        if !points.is_empty() {
            return Finding::Certified(points);
        }
        let more = |evidence: &&ScopeEvidence| {
            Some((self.scale_needed(evidence)? - 1.0) * evidence.performance.cases as f64)
        };
        let needs: Option<Vec<f64>> = self.evidence.iter().map(more).collect();
        needs.map_or(Finding::Unattainable, |needs| {
            Finding::NeedsMoreRows(two_digits_up(needs.into_iter().fold(1.0, f64::max)))
        })
    }

    /// The smallest alpha, to four places, at which this data would certify some threshold.
    pub fn smallest_alpha(&self) -> Option<f64> {
        self.evidence.first()?;
        let certifies = |steps: f64| !self.certified(steps.ceil() / 1e4, 1).is_empty();
        let own = Some(self.alpha).filter(|alpha| !self.certified(*alpha, 1).is_empty());
        // A bet that is bold for a very large alpha fails, so the search climbs and does not start from the top.
        let climb = std::iter::successors(Some(1.0), |steps: &f64| Some((steps * 1.5).ceil()))
            .take_while(|steps| *steps < 1e4);
        let enough = climb.chain([9000.0, 9900.0]).find(|steps| certifies(*steps));
        let found = enough.map(|enough| bisect(enough / 1.6, enough, 13, certifies).ceil() / 1e4);
        found.into_iter().chain(own).reduce(f64::min)
    }

    fn certified(&self, alpha: f64, points_max: usize) -> Vec<usize> {
        match self.unit {
            Unit::Row => {
                let ScopeEvidence { candidates, performance, .. } = self.evidence[0];
                ladder::certified(&candidates.curve(), performance.cases, alpha, self.delta, 1.0)
                    .take(points_max)
                    .collect()
            }
            Unit::Run { rows_max } => {
                let bet = |evidence: &&ScopeEvidence| {
                    Bet::new(&evidence.runs[0], Game { alpha, rows_max }, self.delta, alpha == self.alpha)
                };
                let bets: Vec<_> = self.evidence.iter().map(bet).collect();
                betting::certified(&bets, self.delta).take(points_max).collect()
            }
        }
    }

    /// How many times the data would certify, if more were like it. `None` if no amount would.
    fn scale_needed(&self, evidence: &ScopeEvidence) -> Option<f64> {
        let (curve, cases) = (evidence.candidates.curve(), evidence.performance.cases);
        let rows_min = ladder::rows_min(self.alpha, self.delta);
        // A handful of right answers at the very top promises nothing.
        let enough = rows_min.min(cases as f64 / 5.0);
        let promising = curve.iter().any(|passed| {
            passed.approved as f64 >= enough && passed.error_rate().is_some_and(|rate| rate < self.alpha)
        });
        let estimate = match self.unit {
            _ if !promising => None,
            Unit::Row => {
                let certifies =
                    |scale| ladder::certified(&curve, cases, self.alpha, self.delta, scale).next().is_some();
                let mut doublings = std::iter::successors(Some(2.0), |scale| Some(scale * 2.0))
                    .take_while(|scale| *scale < SCALE_MAX);
                doublings
                    .find(|scale| certifies(*scale))
                    .map(|enough| bisect(enough / 2.0, enough, 8, certifies))
            }
            // The pilot can miss a point at which the test would have passed, so never promise less than this.
            Unit::Run { .. } => {
                betting::scale_needed(&evidence.runs[0], self.delta).map(|scale| scale.max(1.25))
            }
        };
        // So few rows that they are no evidence against the tier either.
        let all = curve[grid::POINTS - 1];
        let too_few = (cases as f64) < 5.0 * rows_min && !all.is_shown_above(self.alpha, self.delta);
        estimate.or(too_few.then(|| 5.0 * rows_min / cases as f64))
    }
}

fn two_digits_up(value: f64) -> u64 {
    let unit = 10u64.pow((value as u64).max(1).ilog10().saturating_sub(1));
    (value.ceil() as u64).div_ceil(unit) * unit
}
