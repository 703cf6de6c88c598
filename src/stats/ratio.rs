//! A rate pooled over independent units, such as runs, whose members need not be independent.

use super::normal;
use serde::{Deserialize, Serialize};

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

    /// An approximate two-sided interval, for a rate of anything.
    pub fn interval(&self, confidence: f64) -> Option<Interval> {
        let (rate, margin) =
            (self.rate()?, normal::quantile(0.5 + confidence / 2.0) * self.variance()?.sqrt());
        Some(Interval { low: rate - margin, high: rate + margin })
    }

    /// An approximate two-sided interval for a share: Wilson's, at the effective number of cases.
    pub fn share_interval(&self, confidence: f64) -> Option<Interval> {
        let (rate, z) = (self.rate()?, normal::quantile(0.5 + confidence / 2.0));
        let cases = (rate * (1.0 - rate) / self.variance()?).min(self.whole as f64);
        let spread = z * z / cases;
        let margin = (spread * rate * (1.0 - rate) + spread * spread / 4.0).sqrt();
        let end = |sign: f64| ((rate + spread / 2.0 + sign * margin) / (1.0 + spread)).clamp(0.0, 1.0);
        Some(Interval { low: end(-1.0).min(rate), high: end(1.0).max(rate) })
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
