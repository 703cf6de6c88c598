//! The trait through which a user's own engine model joins a simulation.

use super::fault::FaultKind;
use crate::protocol::{Kind, Risk};
use crate::sim::TaskId;
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use std::time::Duration;

/// What an engine is asked to score.
#[derive(Debug)]
#[non_exhaustive]
pub struct EngineCall<'a> {
    /// The task, which `id.text()` writes as ledgers and exports do.
    pub id: TaskId,
    /// The request's prompt. A generated task has none.
    pub prompt: Option<&'a str>,
    /// The request's domain, in lower case.
    pub domain: Option<&'a str>,
    /// The task's kind, which `policy.kinds.name(kind)` names. A signal has none.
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

impl EngineCall<'_> {
    /// A stream that belongs to this engine, task and attempt, for use with `rand`'s traits.
    pub fn rng(&mut self) -> &mut impl Rng {
        &mut self.stream
    }

    /// A draw from 0 up to 1 on that stream, which no release of `rand` can change.
    pub fn uniform(&mut self) -> f64 {
        (self.stream.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// How an engine failed. Traces and snapshots show it as the fault of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EngineFailure {
    /// It gave an error.
    Crash,
    /// It did not answer, so the caller waited for the scenario's whole timeout.
    Timeout,
    /// It asked the caller to come back later.
    RateLimit,
    /// Its answer could not be read.
    Malformed,
}

impl From<EngineFailure> for FaultKind {
    fn from(failure: EngineFailure) -> Self {
        match failure {
            EngineFailure::Crash => Self::Crash,
            EngineFailure::Timeout => Self::Timeout,
            EngineFailure::RateLimit => Self::RateLimit,
            EngineFailure::Malformed => Self::Malformed,
        }
    }
}

/// What an engine gave back, and how long it took.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EngineReply {
    pub(crate) score: Result<f64, Option<EngineFailure>>,
    pub(crate) latency: Option<Duration>,
}

impl EngineReply {
    /// A score, which is clamped to 0..1. NaN is a failure.
    pub fn scored(score: f64) -> Self {
        Some(score).into()
    }

    /// No score, for this reason.
    pub fn failed(failure: EngineFailure) -> Self {
        Self { score: Err(Some(failure)), latency: None }
    }

    /// The reply after this much virtual time, in place of the mock's latency. Past the scenario's
    /// timeout it is a failure.
    #[must_use]
    pub fn after(self, latency: Duration) -> Self {
        Self { latency: Some(latency), ..self }
    }
}

impl From<Option<f64>> for EngineReply {
    fn from(score: Option<f64>) -> Self {
        Self { score: score.filter(|score| !score.is_nan()).ok_or(None), latency: None }
    }
}

/// An engine of your own. Write one of the two methods. Take all randomness from the call, and results
/// stay the same on any number of threads. Faults and scripted steps still apply on top of it.
pub trait EngineModel: Send + Sync {
    /// The engine's score, which is clamped to 0..1. `None` and NaN are failures.
    fn score(&self, _call: &mut EngineCall) -> Option<f64> {
        None
    }

    /// As [`score`](Self::score), with a latency or a kind of failure.
    fn reply(&self, call: &mut EngineCall) -> EngineReply {
        self.score(call).into()
    }
}

impl<F: Fn(&mut EngineCall) -> R + Send + Sync, R: Into<EngineReply>> EngineModel for F {
    fn score(&self, call: &mut EngineCall) -> Option<f64> {
        self.reply(call).score.ok()
    }

    fn reply(&self, call: &mut EngineCall) -> EngineReply {
        self(call).into()
    }
}
