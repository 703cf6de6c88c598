//! One run: tasks that share a clock, an integrity state and a reviewer's queue.

use super::Simulation;
use super::draws::{Block, STEPS_PER_ROUND};
use super::faults::Moment;
use super::task::{Event, Listener, Silence, Task, TaskId};
use super::world::{Pins, RunDraws};
use crate::pipeline::{self, RunState, integrity};
use crate::policy::Policy;
use crate::protocol::*;
use crate::scenario::fault::{Actor, Family, FaultKind};
use enumset::EnumSet;
use std::collections::VecDeque;
use std::hint::select_unpredictable;

/// However long a pause between two tasks, the monitor takes at most this many readings in it.
const READINGS_PER_GAP_MAX: u64 = 1000;

/// A held decision in the reviewer's queue.
struct Waiting {
    task: TaskId,
    right: bool,
    outcome: Outcome,
    destinations: EnumSet<Channel>,
    verdict: Verdict,
    since_ms: u64,
    due_ms: u64,
}

/// Wider instructions change no result: every float operation is the same one, lane by lane.
#[multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
pub(super) fn play<'a, L: Listener<'a>>(
    simulation: &'a Simulation<'a>,
    run: u64,
    steps: u32,
    listener: &mut L,
) {
    Run::play(simulation, run, steps, listener);
}

struct Run<'a, 'l, L> {
    simulation: &'a Simulation<'a>,
    listener: &'l mut L,
    now: Moment,
    standing: RunState,
    queue: VecDeque<Waiting>,
    resumed_ms: u64,
}

impl<'a, 'l, L: Listener<'a>> Run<'a, 'l, L> {
    #[inline(always)]
    pub fn play(simulation: &'a Simulation<'a>, run: u64, steps: u32, listener: &'l mut L) {
        let world = &simulation.world;
        let standing =
            RunState { state: State::Stable, healthy: world.scenario.spec.mocks.integrity.healthy };
        let now = Moment { run, step: 1, at_ms: 0 };
        let mut this =
            Self { simulation, listener, now, standing, queue: VecDeque::with_capacity(8), resumed_ms: 0 };
        let (run_draws, mut words) = (world.run_draws(run), [0; _]);
        for round in 0..steps.div_ceil(STEPS_PER_ROUND) {
            let blocks = world.dice.round(run, round, &mut words);
            // Looked up together, the times' cache misses overlap.
            let gaps_ms = blocks.each_ref().map(|block| world.gap_ms(block));
            for ((step, block), gap_ms) in (round * STEPS_PER_ROUND + 1..steps + 1).zip(blocks).zip(gaps_ms) {
                this.step(step, gap_ms, block, &run_draws);
            }
        }
        this.hear_verdicts(u64::MAX);
        for waiting in std::mem::take(&mut this.queue) {
            this.listener.event(this.now.at_ms, Event::Unanswered(waiting.task, Silence::Halted));
        }
        this.listener.run_ended(run);
    }

    #[inline(always)]
    fn step(&mut self, step: u32, gap_ms: u64, block: &Block, run_draws: &RunDraws) {
        let Simulation { world, policy, .. } = self.simulation;
        let scripted = world.scenario.step(step);
        let due_ms = scripted.and_then(|scripted| scripted.at).map(|at| at.0.max(self.now.at_ms));
        let at_ms = due_ms.unwrap_or(self.now.at_ms + gap_ms);
        self.wait_until(at_ms);
        self.now.step = step;
        let id = TaskId { run: self.now.run, step, is_rerun: false };
        let hits = world.chances.roll(block);
        let mut task = world.mocked(id, at_ms, run_draws, block, hits);
        if scripted.is_some() | world.is_eventful(step, run_draws, hits) {
            world.disturb(policy, &mut task, run_draws, block, Pins::of(scripted));
        }
        if task.faults.contains(FaultKind::Resume) || scripted.is_some_and(|scripted| scripted.resume) {
            self.resume();
        }
        self.handle(&task);
    }

    #[inline(always)]
    fn handle(&mut self, task: &Task<'a>) {
        let decision = pipeline::decide(self.simulation.policy, &task.case, &self.standing);
        self.listener.decided(task, self.standing.state, &decision);
        // A rerun happens when the reviewer gets to it, which must not change what later tasks meet.
        if !task.id.is_rerun {
            self.standing.state = pipeline::state_after(self.standing.state, &decision);
        }
        if L::HEARS_RELEASE {
            let delivery = deliver(self.simulation.policy, task.id, decision.channels(None), task.down);
            delivery.tell(|event| self.listener.event(task.at_ms, event));
            let scripted = task.review.scripted & !decision.is_approved() & decision.scoring.is_some();
            if delivery.went_out()
                & (scripted | (decision.awaits_review() & !task.down.contains(Actor::Telegram)))
            {
                self.enqueue(task, &decision);
            }
        }
    }

    #[inline]
    fn enqueue(&mut self, task: &Task, decision: &Decision) {
        let verdict = match task.review.verdict {
            Some(_) if self.queue.len() >= task.review.capacity as usize => Err(Silence::QueueFull),
            Some(verdict) => Ok(verdict),
            None => Err(Silence::Absent),
        };
        match verdict {
            Err(silence) => self.listener.event(task.at_ms, Event::Unanswered(task.id, silence)),
            Ok(verdict) => {
                // The mock reviewer overrides where a plain approval would release nothing.
                let overrides = !task.review.scripted
                    & Outcome::NeedsHumanReview.released(Some(verdict))
                    & !decision.released(Some(verdict));
                let free_ms = self.queue.back().map_or(0, |last| last.due_ms).max(task.at_ms);
                self.queue.push_back(Waiting {
                    task: task.id,
                    right: task.right,
                    outcome: decision.outcome,
                    destinations: decision.destinations,
                    verdict: select_unpredictable(overrides, Verdict::Override, verdict),
                    since_ms: task.at_ms,
                    due_ms: free_ms + task.review.takes_ms as u64,
                });
            }
        }
    }

    /// Lets time pass. While all is well and no fault lingers, the monitor has nothing to report.
    #[inline(always)]
    fn wait_until(&mut self, at_ms: u64) {
        if self.simulation.always_monitors | (self.standing.state != State::Stable) {
            self.monitor_until(at_ms);
        }
        self.hear_verdicts(at_ms);
        self.now.at_ms = at_ms;
    }

    #[inline(never)]
    fn monitor_until(&mut self, at_ms: u64) {
        let (mocks, rules) = (&self.simulation.world.scenario.spec.mocks, &self.simulation.policy.integrity);
        let every_ms = mocks.integrity.monitor_every.0.max((at_ms - self.now.at_ms) / READINGS_PER_GAP_MAX);
        for tick in self.now.at_ms / every_ms + 1..=at_ms / every_ms {
            let tick_ms = tick * every_ms;
            self.hear_verdicts(tick_ms);
            self.now.at_ms = tick_ms;
            let shift = |time_ms: u64| time_ms.checked_div(mocks.reviewer.resume_every.0);
            if self.standing.state == State::Halted && shift(tick_ms) != shift(tick_ms - every_ms) {
                self.resume();
            }
            let fall = self.simulation.world.faults.lingering_fall(self.now);
            let mii = integrity::mii(
                rules,
                &self.standing.healthy.map(|component, score| score.minus(fall[component])),
            );
            let state = integrity::next_state(self.standing.state, integrity::band(rules, mii));
            if std::mem::replace(&mut self.standing.state, state) != state {
                self.listener.event(tick_ms, Event::Monitored { mii, state });
            }
        }
    }

    fn resume(&mut self) {
        if self.standing.state == State::Halted {
            (self.standing.state, self.resumed_ms) = (State::Stable, self.now.at_ms);
            self.listener.event(self.now.at_ms, Event::Resumed);
        }
    }

    /// Verdicts wait out a halt, so nothing is released during one.
    #[inline(always)]
    fn hear_verdicts(&mut self, until_ms: u64) {
        while L::HEARS_RELEASE
            && self.standing.state != State::Halted
            && let Some(waiting) = self.queue.pop_front_if(|waiting| waiting.due_ms <= until_ms)
        {
            let Waiting { task, right, verdict, .. } = waiting;
            let at_ms = waiting.due_ms.max(self.resumed_ms);
            let released = waiting.outcome.released(Some(verdict));
            let channels = select_unpredictable(released, waiting.destinations, EnumSet::empty());
            let waited_ms = at_ms - waiting.since_ms;
            self.listener
                .event(at_ms, Event::Reviewed { task, verdict, released, channels, right, waited_ms });
            let down = self.simulation.outlets_down(Moment { at_ms, ..self.now });
            deliver(self.simulation.policy, task, channels, down)
                .tell(|event| self.listener.event(at_ms, event));
            if verdict == Verdict::Rerun {
                self.rerun(task, at_ms);
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn rerun(&mut self, task: TaskId, at_ms: u64) {
        let simulation = self.simulation;
        self.handle(&simulation.world.rerun(
            simulation.policy,
            task,
            at_ms,
            Pins::of(simulation.world.scenario.step(task.step)),
        ));
    }
}

/// What became of a decision or a verdict on its way out.
#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    task: TaskId,
    /// Whether the ledger took it. `None` if the policy keeps no ledger.
    pub recorded: Option<bool>,
    pub reached: EnumSet<Channel>,
    pub missed: EnumSet<Channel>,
}

/// Rule O3: the ledger first, and no channel if that write fails.
#[inline]
pub(crate) fn deliver(
    policy: &Policy,
    task: TaskId,
    channels: EnumSet<Channel>,
    down: EnumSet<Actor>,
) -> Delivery {
    let recorded = policy.output.ledger.then_some(!down.contains(Actor::Ledger));
    let sent = if recorded == Some(false) { EnumSet::empty() } else { channels };
    Delivery { task, recorded, reached: sent - Channel::among(down), missed: sent & Channel::among(down) }
}

impl Delivery {
    #[inline]
    pub fn went_out(&self) -> bool {
        self.recorded != Some(false)
    }

    #[inline]
    pub fn tell(&self, mut hear: impl FnMut(Event)) {
        match self.recorded {
            Some(true) => hear(Event::Recorded(self.task)),
            Some(false) => return hear(Event::LedgerFailed(self.task)),
            None => {}
        }
        hear(Event::Sent { task: self.task, reached: self.reached, missed: self.missed });
    }
}
