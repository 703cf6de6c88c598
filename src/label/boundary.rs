//! The sequential test of one rung: how many of its first n rows may be wrong.
//!
//! Stored batch folders replay through this, so its arithmetic is part of format 1. It uses only the
//! four basic operations, which give the same bits on every platform.

/// A quarter of delta is spent by the time that this many wrong rows are expected at alpha.
const SPENDING_SCALE: f64 = 5.0;
/// Counts of wrong rows that are less likely than this are not followed.
const NEGLIGIBLE: f64 = 1e-40;

/// If rows are wrong with chance alpha or more, the chance of ever passing is at most delta.
pub(super) struct Boundary {
    alpha: f64,
    delta: f64,
    rows: usize,
    /// At alpha, the chance of having k wrong rows so far and not having passed, by k.
    alive: Vec<f64>,
    /// At alpha, the chance of having passed.
    spent: f64,
    /// For each n worked out so far, from 0: fewer wrong rows than this pass.
    limits: Vec<usize>,
}

impl Boundary {
    /// For a sequence of this many rows, by whose end all of delta may be spent.
    pub fn new(alpha: f64, delta: f64, rows: usize) -> Self {
        Self { alpha, delta, rows, alive: vec![1.0], spent: 0.0, limits: vec![0] }
    }

    /// The test passes if fewer than this many of the first `seen` rows are wrong.
    pub fn limit(&mut self, seen: usize) -> usize {
        while self.limits.len() <= seen {
            self.add_row();
        }
        self.limits[seen]
    }

    fn add_row(&mut self) {
        let seen = self.limits.len();
        let mut limit = self.limits[seen - 1];
        if self.alive.last().is_some_and(|chance| *chance > NEGLIGIBLE) {
            self.alive.push(0.0);
        }
        let mut one_fewer = 0.0;
        for chance in &mut self.alive[limit..] {
            (*chance, one_fewer) = (*chance * (1.0 - self.alpha) + one_fewer * self.alpha, *chance);
        }
        let allowed = self.delta * self.spending(seen.min(self.rows)) / self.spending(self.rows);
        while self.spent + self.alive[limit] <= allowed {
            self.spent += self.alive[limit];
            limit += 1;
        }
        self.limits.push(limit);
    }

    /// Little is spent on the first rows, where nothing can pass, and a tail is kept for a rung near alpha.
    fn spending(&self, seen: usize) -> f64 {
        let share = seen as f64 / (seen as f64 + SPENDING_SCALE / self.alpha);
        share * share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds up every sequence of right and wrong rows, with none of the boundary's own bookkeeping.
    fn chance_of_passing(boundary: &mut Boundary, rate: f64, seen: usize, wrong: usize) -> f64 {
        if wrong < boundary.limit(seen) {
            return 1.0;
        }
        if seen == boundary.rows {
            return 0.0;
        }
        rate * chance_of_passing(boundary, rate, seen + 1, wrong + 1)
            + (1.0 - rate) * chance_of_passing(boundary, rate, seen + 1, wrong)
    }

    #[test]
    fn at_alpha_it_passes_with_chance_at_most_delta_and_above_alpha_less_often() {
        for (alpha, delta) in [(0.3, 0.1), (0.5, 0.05), (0.4, 0.3)] {
            let mut boundary = Boundary::new(alpha, delta, 18);
            let at_alpha = chance_of_passing(&mut boundary, alpha, 0, 0);
            assert!(at_alpha <= delta && at_alpha > delta / 2.0, "{at_alpha}");
            assert!((at_alpha - boundary.spent).abs() < 1e-12);
            assert!(chance_of_passing(&mut boundary, alpha + 0.05, 0, 0) < at_alpha);
        }
    }

    #[test]
    fn format_1_keeps_its_limits() {
        let mut boundary = Boundary::new(0.05, 0.05, 10_000);
        assert_eq!([87, 88, 200, 500, 1000, 2000].map(|seen| boundary.limit(seen)), [0, 1, 3, 13, 32, 73]);
    }
}
