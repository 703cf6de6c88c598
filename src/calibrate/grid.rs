//! The thresholds that calibration tries, fixed before any label is seen: steps of 0.001, and a
//! log-spaced tail above 0.999, where real scores bunch. Point 0 is the strictest.

use crate::protocol::Score;
use crate::sim::Merge;
use serde::{Deserialize, Serialize};

/// Billionths below 1.
const TAIL: [u64; 19] = [
    0, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000, 200_000,
    500_000,
];
const STEP: u64 = 1_000_000;
pub(crate) const POINTS: usize = TAIL.len() + 1000;

pub(crate) fn threshold(point: usize) -> Score {
    let below_one = TAIL.get(point).copied().unwrap_or_else(|| (point + 1 - TAIL.len()) as u64 * STEP);
    Score::from_nanos(Score::SCALE - below_one)
}

/// The strictest point that a score passes.
#[inline]
pub(crate) fn point(score: Score) -> usize {
    let below_one = Score::SCALE - score.nanos();
    if below_one < STEP {
        TAIL.partition_point(|gap| *gap < below_one)
    } else {
        TAIL.len() - 1 + below_one.div_ceil(STEP) as usize
    }
}

/// A value for each point, stored without those that are empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Vec<(usize, T)>", into = "Vec<(usize, T)>")]
pub(crate) struct ByPoint<T: Clone + Default + PartialEq>(pub Vec<T>);

impl<T: Clone + Default + PartialEq> Default for ByPoint<T> {
    fn default() -> Self {
        Self(vec![T::default(); POINTS])
    }
}

impl<T: Clone + Default + PartialEq> From<Vec<(usize, T)>> for ByPoint<T> {
    fn from(filled: Vec<(usize, T)>) -> Self {
        let mut all = Self::default();
        filled.into_iter().for_each(|(point, value)| all.0[point.min(POINTS - 1)] = value);
        all
    }
}

impl<T: Clone + Default + PartialEq> From<ByPoint<T>> for Vec<(usize, T)> {
    fn from(all: ByPoint<T>) -> Self {
        all.0.into_iter().enumerate().filter(|(_, value)| *value != T::default()).collect()
    }
}

impl<T: Clone + Default + PartialEq + Merge> Merge for ByPoint<T> {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
    }
}

impl<T: Clone + Default + PartialEq + Merge> ByPoint<T> {
    /// For each point, the sum of it and all stricter ones.
    pub fn running_sums(&self) -> Vec<T> {
        let add = |sum: &mut T, value: &T| {
            sum.merge(value.clone());
            Some(sum.clone())
        };
        self.0.iter().scan(T::default(), add).collect()
    }
}

/// Wrong and right answers, by the strictest point that each passes.
pub(crate) type Histogram = ByPoint<[u64; 2]>;

/// What a threshold lets through.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Passed {
    pub approved: u64,
    pub wrong: u64,
}

impl Passed {
    pub fn error_rate(self) -> Option<f64> {
        crate::stats::share(self.wrong, self.approved)
    }

    /// Whether independent rows show, at level delta, that the true error rate is above alpha.
    pub fn is_shown_above(self, alpha: f64, delta: f64) -> bool {
        self.wrong > 0
            && 1.0 - crate::stats::binomial_cdf(self.wrong as f64 - 1.0, self.approved as f64, alpha) <= delta
    }
}

impl Histogram {
    #[inline]
    pub fn add(&mut self, score: Score, right: bool) {
        self.0[point(score)][usize::from(right)] += 1;
    }

    pub fn curve(&self) -> Vec<Passed> {
        self.running_sums()
            .into_iter()
            .map(|[wrong, right]| Passed { approved: wrong + right, wrong })
            .collect()
    }

    pub fn laxest_filled(&self) -> Option<usize> {
        self.0.iter().rposition(|counts| *counts != [0, 0])
    }

    pub fn total(&self) -> u64 {
        self.0.iter().flatten().sum()
    }

    /// Scores at one point count as ties.
    pub fn auroc(&self) -> Option<f64> {
        crate::stats::auroc(self.0.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_passes_its_own_point_and_one_billionth_less_does_not() {
        for index in 0..POINTS {
            assert_eq!(point(threshold(index)), index);
            assert_eq!(point(threshold(index).minus(Score::STEP)), (index + 1).min(POINTS - 1));
        }
        assert_eq!((threshold(0), threshold(POINTS - 1)), (Score::ONE, Score::ZERO));
    }
}
