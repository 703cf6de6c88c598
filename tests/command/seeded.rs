//! Property tests that draw the same cases every time.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

pub fn for_all<S: Strategy>(cases: u32, strategy: S, holds: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Config::default()
    };
    let test = |value| {
        holds(value);
        Ok(())
    };
    TestRunner::new(config).run(&strategy, test).unwrap();
}
