//! What the tests of the guarantee share.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

pub const ALPHA: f64 = 0.1;
pub const DELTA: f64 = 0.1;

pub struct Draws(ChaCha8Rng);

impl Draws {
    pub fn new(trial: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(trial))
    }

    pub fn uniform(&mut self) -> f64 {
        f64::from(self.0.next_u32()) / 2f64.powi(32)
    }
}

/// A method that fails at rate delta passes this in all but one of a thousand seedings.
pub fn is_within_delta(failures: usize, trials: u64) -> bool {
    failures == 0 || crate::stats::binomial_cdf(failures as f64 - 1.0, trials as f64, DELTA) < 0.999
}
