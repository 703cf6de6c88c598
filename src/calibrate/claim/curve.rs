//! What each threshold lets through.

use crate::certificate::grid::{self, POINTS};
use crate::protocol::Score;
use crate::sim::Merge;
use crate::stats;
use serde::{Deserialize, Serialize};

/// The rows that one threshold approves.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Passed {
    pub approved: u64,
    pub wrong: u64,
}

impl Passed {
    pub fn error_rate(self) -> Option<f64> {
        stats::share(self.wrong, self.approved)
    }

    /// Whether independent rows show, at level delta, that the true error rate is above alpha.
    pub fn is_shown_above(self, alpha: f64, delta: f64) -> bool {
        let right = Self { wrong: self.approved - self.wrong, ..self };
        right.is_shown_under(1.0 - alpha, delta)
    }

    /// The exact binomial test that the true error rate is under alpha.
    pub fn is_shown_under(self, alpha: f64, level: f64) -> bool {
        let (approved, wrong) = (self.approved as f64, self.wrong as f64);
        let spare = approved * alpha - wrong;
        // Chernoff's bound settles most tests, and costs far less.
        let is_clear = spare > 0.0 && spare * spare >= -2.0 * approved * alpha * libm::log(level);
        is_clear || stats::binomial_cdf(wrong, approved, alpha) <= level
    }

    /// The rows that this has beyond those of a stricter threshold.
    pub fn beyond(self, stricter: Self) -> Self {
        Self { approved: self.approved - stricter.approved, wrong: self.wrong - stricter.wrong }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CurveStep {
    pub threshold: Score,
    pub passed: Passed,
}

/// The thresholds at which more rows pass, strictest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Curve(Vec<CurveStep>);

impl Curve {
    /// From the wrong and the right rows at each score, highest first. A score may come several times.
    pub fn of_counts(counts: impl IntoIterator<Item = (Score, [u64; 2])>) -> Self {
        let (mut steps, mut passed) = (Vec::<CurveStep>::new(), Passed::default());
        for (threshold, [wrong, right]) in counts.into_iter().filter(|(_, counts)| *counts != [0, 0]) {
            passed = Passed { approved: passed.approved + wrong + right, wrong: passed.wrong + wrong };
            steps.pop_if(|last| last.threshold == threshold);
            steps.push(CurveStep { threshold, passed });
        }
        Self(steps)
    }

    pub fn steps(&self) -> &[CurveStep] {
        &self.0
    }

    /// The wrong and the right rows that each step adds.
    pub fn counts(&self) -> impl Iterator<Item = (Score, [u64; 2])> + Clone {
        self.0.iter().scan(Passed::default(), |before, step| {
            let added = step.passed.beyond(std::mem::replace(before, step.passed));
            Some((step.threshold, [added.wrong, added.approved - added.wrong]))
        })
    }

    /// The rows of both curves together.
    pub fn joined(&self, other: &Self) -> Self {
        Self::of_counts(
            itertools::merge_join_by(self.counts(), other.counts(), |a, b| a.0 >= b.0)
                .map(|each| each.into_inner()),
        )
    }

    pub fn at(&self, threshold: Score) -> Passed {
        let passing = self.0.partition_point(|step| step.threshold >= threshold);
        self.0[..passing].last().map_or(Passed::default(), |step| step.passed)
    }

    /// Every row that some threshold approves.
    pub fn all(&self) -> Passed {
        self.at(Score::ZERO)
    }

    /// The strictest step that approves at least this many rows.
    pub fn reaching(&self, approved: u64) -> Option<CurveStep> {
        self.0.get(self.0.partition_point(|step| step.passed.approved < approved)).copied()
    }

    /// Rows of one step count as ties.
    pub fn auroc(&self) -> Option<f64> {
        stats::auroc(self.counts().map(|(_, counts)| counts))
    }
}

/// Some cases, and the curve of those that some threshold would approve.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CaseCurve {
    pub curve: Curve,
    pub cases: u64,
}

impl CaseCurve {
    pub fn share_approved(&self, threshold: Score) -> Option<f64> {
        stats::share(self.curve.at(threshold).approved, self.cases)
    }
}

/// Wrong and right answers, by the strictest point of the grid that each passes. It takes no memory while
/// it is empty, and is stored without its empty points.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(usize, [u64; 2])>", into = "Vec<(usize, [u64; 2])>")]
pub(crate) struct Histogram(Vec<[u64; 2]>);

impl Histogram {
    #[inline]
    fn counts_at(&mut self, point: usize) -> &mut [u64; 2] {
        if self.0.is_empty() {
            self.0 = vec![[0; 2]; POINTS];
        }
        &mut self.0[point]
    }

    #[inline]
    pub fn add(&mut self, score: Score, right: bool) {
        self.counts_at(grid::point(score))[usize::from(right)] += 1;
    }

    pub fn curve(&self) -> Curve {
        Curve::of_counts(self.0.iter().enumerate().map(|(point, counts)| (grid::threshold(point), *counts)))
    }
}

impl Merge for Histogram {
    fn merge(&mut self, other: Self) {
        other.0.into_iter().enumerate().for_each(|(point, counts)| self.counts_at(point).merge(counts));
    }
}

impl From<Vec<(usize, [u64; 2])>> for Histogram {
    fn from(filled: Vec<(usize, [u64; 2])>) -> Self {
        let mut all = Self::default();
        filled.into_iter().for_each(|(point, counts)| *all.counts_at(point.min(POINTS - 1)) = counts);
        all
    }
}

impl From<Histogram> for Vec<(usize, [u64; 2])> {
    fn from(all: Histogram) -> Self {
        all.0.into_iter().enumerate().filter(|(_, counts)| *counts != [0, 0]).collect()
    }
}
