//! The trait through which a user's own engine model joins a simulation.

use crate::protocol::{Kind, Risk};
use rand_chacha::ChaCha8Rng;

/// What an engine is asked to score.
#[derive(Debug)]
#[non_exhaustive]
pub struct EngineCall {
    /// The task's kind. A signal has none.
    pub kind: Option<Kind>,
    /// The task's risk.
    pub risk: Risk,
    /// The hidden truth: whether the candidate answer is right.
    pub answer_is_right: bool,
    /// The task's step in its run, from 1.
    pub step: u32,
    /// Whether this is the engine's second attempt.
    pub is_retry: bool,
    /// A standard normal draw that all engines share for this task. Lean on it to err with them.
    pub shared_error: f64,
    pub(crate) stream: ChaCha8Rng,
}

impl EngineCall {
    /// A draw from 0 up to 1, on a stream that belongs to this engine, task and attempt.
    pub fn uniform(&mut self) -> f64 {
        (rand_chacha::rand_core::Rng::next_u64(&mut self.stream) >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// An engine of your own. Take all randomness from the call, and results stay the same on any
/// number of threads. Faults and scripted steps still apply on top of it.
pub trait EngineModel: Send + Sync {
    /// The engine's score, which is clamped to 0..1. `None` and NaN are failures.
    fn score(&self, call: &mut EngineCall) -> Option<f64>;
}

impl<F: Fn(&mut EngineCall) -> Option<f64> + Send + Sync> EngineModel for F {
    fn score(&self, call: &mut EngineCall) -> Option<f64> {
        self(call)
    }
}
