//! A rate pooled over independent units, such as runs, whose members need not be independent.

use super::normal;
use serde::{Deserialize, Serialize};

/// The spread of fewer units than this says little of their variance.
const UNITS_MIN: f64 = 30.0;

/// Whole-number sums, so that threads and shards join exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ratio {
    pub part: i64,
    pub whole: i64,
    part_squares: i128,
    products: i128,
    whole_squares: i128,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Ratio {
    /// The sums for one unit.
    #[inline]
    pub fn unit(part: i64, whole: i64) -> Self {
        let (p, w) = (i128::from(part), i128::from(whole));
        Self { part, whole, part_squares: p * p, products: p * w, whole_squares: w * w }
    }

    pub fn rate(&self) -> Option<f64> {
        (self.whole > 0).then(|| self.part as f64 / self.whole as f64)
    }

    /// The sum over units of (part - rate x whole) squared.
    pub fn squares_about(&self, rate: f64) -> f64 {
        (self.part_squares as f64 - 2.0 * rate * self.products as f64
            + rate * rate * self.whole_squares as f64)
            .max(0.0)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.squares_about(self.rate()?) / (self.whole as f64).powi(2))
    }

    /// How many units of equal size would weigh as these do.
    fn effective_units(&self) -> f64 {
        (self.whole as f64).powi(2) / self.whole_squares as f64
    }

    /// The variance, unless the units are too few or too alike to estimate it from.
    fn trusted_variance(&self) -> Option<f64> {
        let rounding = 1e-12 * self.part_squares as f64;
        let has_spread = self.squares_about(self.rate()?) > rounding;
        self.variance().filter(|_| has_spread && self.effective_units() >= UNITS_MIN)
    }

    /// An approximate two-sided interval, for a rate of anything. With no spread to go by, it allows for
    /// a kind of unit that was missed by chance, and that differs by one in each of its members.
    pub fn interval(&self, confidence: f64) -> Option<Interval> {
        let (rate, tail) = (self.rate()?, (1.0 - confidence) / 2.0);
        let by_spread = normal::quantile(1.0 - tail) * self.variance()?.sqrt();
        let missed_share = 1.0 - libm::pow(tail, 1.0 / self.effective_units());
        let margin = if self.trusted_variance().is_some() { by_spread } else { by_spread.max(missed_share) };
        Some(Interval { low: rate - margin, high: rate + margin })
    }

    /// An approximate two-sided interval for a share: Wilson's, at the effective number of cases.
    /// With no spread to go by, each unit counts as one case.
    pub fn share_interval(&self, confidence: f64) -> Option<Interval> {
        let rate = self.rate()?;
        let cases = match self.trusted_variance() {
            Some(variance) => (rate * (1.0 - rate) / variance).min(self.whole as f64),
            None => self.effective_units(),
        };
        Some(super::wilson(rate, cases, normal::quantile(0.5 + confidence / 2.0)))
    }
}

impl std::ops::AddAssign for Ratio {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.part += other.part;
        self.whole += other.whole;
        self.part_squares += other.part_squares;
        self.products += other.products;
        self.whole_squares += other.whole_squares;
    }
}

impl std::ops::Neg for Ratio {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        let Self { part, whole, part_squares, products, whole_squares } = self;
        Self {
            part: -part,
            whole: -whole,
            part_squares: -part_squares,
            products: -products,
            whole_squares: -whole_squares,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_that_all_agree_give_an_interval_as_wide_as_their_number_allows() {
        let mut three = Ratio::default();
        (0..3).for_each(|_| three += Ratio::unit(0, 100));
        assert!(three.share_interval(0.9).unwrap().high > 0.4);
        assert!(three.interval(0.95).unwrap().high > 0.5);
    }
}
