//! A simulated task, and the events that follow its decision.

use super::scorers::ENGINES;
use crate::files::json::{Plain, ToJson};
use crate::life::{Life, Silence};
use crate::protocol::*;
use crate::scenario::fault::{Actor, FaultKind};
use enumset::EnumSet;
use wide::i32x8;

/// Which task of a simulation this is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TaskId {
    /// From 0, though people count from 1.
    pub run: u64,
    /// From 1.
    pub step: u32,
    /// Whether it is the further attempt that a reviewer asked for.
    pub is_rerun: bool,
}

impl TaskId {
    /// `r1-s7`, or `r1-s7-rerun`.
    pub fn text(self) -> String {
        let (mut run, mut step) = (itoa::Buffer::new(), itoa::Buffer::new());
        [
            "r",
            run.format(self.run + 1),
            "-s",
            step.format(self.step),
            if self.is_rerun { "-rerun" } else { "" },
        ]
        .concat()
    }
}

impl ToJson for TaskId {
    fn write(&self, out: &mut Vec<u8>) {
        Plain(&self.text()).write(out);
    }
}

impl std::fmt::Display for TaskId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "run {}, step {}{}", self.run + 1, self.step, if self.is_rerun { " (rerun)" } else { "" })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub id: TaskId,
    pub at_ms: u64,
    /// The hidden truth.
    pub right: bool,
    pub case: Case<'a>,
    /// By engine.
    pub latency_ms: [f32; ENGINES],
    pub retry_latency_ms: [f32; ENGINES],
    pub service_ms: u32,
    pub faults: EnumSet<FaultKind>,
    /// Whom an injected fault has taken down.
    pub down: EnumSet<Actor>,
    pub review: ReviewPlan,
}

/// What the reviewer would do with the task.
#[derive(Clone, Copy)]
pub(crate) struct ReviewPlan {
    /// `None` if the reviewer is absent.
    pub verdict: Option<Verdict>,
    pub scripted: bool,
    pub takes_ms: f32,
    pub capacity: u32,
}

impl Task<'_> {
    /// How long the decision took: engines are called together, and a retry follows its backoff.
    #[inline(always)]
    pub fn took_ms(&self, decision: &Decision, backoff_ms: u64) -> u64 {
        let slowest = |latency_ms: &[f32; ENGINES]| {
            // Latencies are never negative, so their bits are in the same order as they are.
            let places = i32x8::from_array(std::array::from_fn(|lane| 1 << lane));
            let was_asked =
                (places & i32x8::splat(decision.panel.asked.as_u8_truncated().into())).simd_eq(places);
            let waits = was_asked & bytemuck::cast::<_, i32x8>(*latency_ms);
            u64::from(f32::from_bits(waits.reduce_max().cast_unsigned()) as u32)
        };
        let retry_ms = if decision.flags.contains(Flag::Retried) {
            backoff_ms + slowest(&self.retry_latency_ms)
        } else {
            0
        };
        slowest(&self.latency_ms) + retry_ms + u64::from(self.service_ms)
    }
}

/// Engine calls that a decision made.
#[inline]
pub(crate) fn engine_calls(decision: &Decision) -> u64 {
    decision.panel.asked.len() as u64 + u64::from(decision.flags.contains(Flag::Retried))
}

/// What the simulator told a decision's life or the run, in order of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    /// The ledger took the task's decision or verdict.
    Recorded(TaskId),
    LedgerFailed(TaskId),
    /// Some channels were sent the task, and some of those were down.
    Sent {
        task: TaskId,
        reached: EnumSet<Channel>,
        missed: EnumSet<Channel>,
    },
    /// `released` and `channels` are what the verdict grants, before the ledger has answered.
    Reviewed {
        task: TaskId,
        verdict: Verdict,
        released: bool,
        channels: EnumSet<Channel>,
        waited_ms: u64,
    },
    Unanswered(TaskId, Silence),
    /// A reading between tasks moved the integrity state.
    Monitored {
        mii: Score,
        state: State,
    },
    Resumed,
}

/// Hears a run as it happens. What it does not listen to costs nothing.
pub(crate) trait Listener<'a> {
    /// Whether to simulate what follows a decision. That never changes a later one.
    const HEARS_RELEASE: bool = true;

    /// `met` is the integrity state that the task found.
    fn decided(&mut self, task: &Task<'a>, met: State, decision: &Decision);

    #[inline]
    fn event(&mut self, _at_ms: u64, _event: Event) {}

    /// A task's life has come to rest: after its decision, and again after a verdict or a silence.
    #[inline]
    fn lived(&mut self, _task: TaskId, _right: bool, _life: &Life) {}

    #[inline]
    fn run_ended(&mut self, _run: u64) {}
}

impl<'a, A: Listener<'a>, B: Listener<'a>> Listener<'a> for (A, B) {
    const HEARS_RELEASE: bool = A::HEARS_RELEASE || B::HEARS_RELEASE;

    #[inline]
    fn decided(&mut self, task: &Task<'a>, met: State, decision: &Decision) {
        self.0.decided(task, met, decision);
        self.1.decided(task, met, decision);
    }

    #[inline]
    fn event(&mut self, at_ms: u64, event: Event) {
        self.0.event(at_ms, event);
        self.1.event(at_ms, event);
    }

    #[inline]
    fn lived(&mut self, task: TaskId, right: bool, life: &Life) {
        self.0.lived(task, right, life);
        self.1.lived(task, right, life);
    }

    #[inline]
    fn run_ended(&mut self, run: u64) {
        self.0.run_ended(run);
        self.1.run_ended(run);
    }
}

impl<'a, L: Listener<'a>> Listener<'a> for Option<L> {
    const HEARS_RELEASE: bool = L::HEARS_RELEASE;

    fn decided(&mut self, task: &Task<'a>, met: State, decision: &Decision) {
        self.iter_mut().for_each(|listener| listener.decided(task, met, decision));
    }

    fn event(&mut self, at_ms: u64, event: Event) {
        self.iter_mut().for_each(|listener| listener.event(at_ms, event));
    }

    fn lived(&mut self, task: TaskId, right: bool, life: &Life) {
        self.iter_mut().for_each(|listener| listener.lived(task, right, life));
    }

    fn run_ended(&mut self, run: u64) {
        self.iter_mut().for_each(|listener| listener.run_ended(run));
    }
}
