//! One run: tasks that share a clock, an integrity state and a reviewer's queue.

use super::Simulation;
use super::draws::{STEPS_PER_ROUND, StepDraws};
use super::faults::Moment;
use super::task::{Event, Listener, Task, TaskId};
use super::world::{Pins, RunDraws};
use crate::life::{Effect, Life, RunState, Silence};
use crate::pipeline::{self, integrity};
use crate::protocol::*;
use crate::scenario::fault::{Actor, Family, FaultKind};
use enumset::EnumSet;
use std::collections::VecDeque;

/// However long a pause between two tasks, the monitor takes at most this many readings in it.
const READINGS_PER_GAP_MAX: u64 = 1000;

/// A held decision in the reviewer's queue.
struct Waiting {
    task: TaskId,
    right: bool,
    life: Life,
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
            this.leave_unanswered(waiting.task, waiting.right, waiting.life, this.now.at_ms, Silence::Halted);
        }
        this.listener.run_ended(run);
    }

    #[inline(always)]
    fn step(&mut self, step: u32, gap_ms: u64, block: &StepDraws, run_draws: &RunDraws) {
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
            self.standing.handle_decision(&decision);
        }
        if !L::HEARS_RELEASE {
            return;
        }
        let mut life = Life::begin(self.simulation.policy, &decision);
        let effect = self.carry_out(task.id, task.right, &mut life, task.at_ms, task.down);
        // A scripted human answers whether or not anyone called.
        let steps_in = task.review.scripted && life.is_held() && life.would_release(Verdict::Override);
        if effect == Effect::AwaitReview || steps_in {
            self.enqueue(task, life);
        }
    }

    /// Plays the ledger and the channels, of which some may be down.
    #[inline(always)]
    fn carry_out(
        &mut self,
        task: TaskId,
        right: bool,
        life: &mut Life,
        at_ms: u64,
        down: EnumSet<Actor>,
    ) -> Effect {
        if life.poll_effect() == Effect::Record {
            let took_it = !down.contains(Actor::Ledger);
            life.handle_ledger(took_it);
            self.listener
                .event(at_ms, if took_it { Event::Recorded(task) } else { Event::LedgerFailed(task) });
        }
        if let Effect::Send(channels) = life.poll_effect() {
            let missed = if down.is_empty() { EnumSet::empty() } else { channels & Channel::among(down) };
            life.handle_delivery(missed);
            self.listener.event(at_ms, Event::Sent { task, reached: channels - missed, missed });
        }
        self.listener.lived(task, right, life);
        life.poll_effect()
    }

    #[inline(always)]
    fn enqueue(&mut self, task: &Task, life: Life) {
        let Some(verdict) = task.review.verdict else {
            return self.leave_unanswered(task.id, task.right, life, task.at_ms, Silence::Absent);
        };
        if self.queue.len() >= task.review.capacity as usize {
            return self.leave_unanswered(task.id, task.right, life, task.at_ms, Silence::QueueFull);
        }
        // The mock reviewer overrides where a plain approval would release nothing.
        let accepts = Outcome::NeedsHumanReview.released(Some(verdict));
        let overrides = !task.review.scripted & accepts & !life.would_release(verdict);
        let free_ms = self.queue.back().map_or(0, |last| last.due_ms).max(task.at_ms);
        self.queue.push_back(Waiting {
            task: task.id,
            right: task.right,
            life,
            verdict: either(overrides, Verdict::Override, verdict),
            since_ms: task.at_ms,
            due_ms: free_ms + task.review.takes_ms as u64,
        });
    }

    fn leave_unanswered(&mut self, task: TaskId, right: bool, mut life: Life, at_ms: u64, cause: Silence) {
        life.handle_silence(cause);
        self.listener.event(at_ms, Event::Unanswered(task, cause));
        self.listener.lived(task, right, &life);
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
            if self.standing.handle_reading(self.simulation.policy, mii) {
                self.listener.event(tick_ms, Event::Monitored { mii, state: self.standing.state });
            }
        }
    }

    fn resume(&mut self) {
        if self.standing.handle_resume() {
            self.resumed_ms = self.now.at_ms;
            self.listener.event(self.now.at_ms, Event::Resumed);
        }
    }

    /// A verdict that is refused, as all are during a halt, keeps its place in the queue.
    #[inline(always)]
    fn hear_verdicts(&mut self, until_ms: u64) {
        let state = self.standing.state;
        let is_taken = |waiting: &mut Waiting| {
            waiting.due_ms <= until_ms && waiting.life.handle_verdict(waiting.verdict, state).is_ok()
        };
        while L::HEARS_RELEASE
            && let Some(waiting) = self.queue.pop_front_if(is_taken)
        {
            let Waiting { task, right, mut life, verdict, since_ms, due_ms } = waiting;
            let at_ms = due_ms.max(self.resumed_ms);
            let (released, channels) = (life.would_release(verdict), life.granted());
            self.listener.event(
                at_ms,
                Event::Reviewed { task, verdict, released, channels, waited_ms: at_ms - since_ms },
            );
            let down = self.simulation.outlets_down(Moment { at_ms, ..self.now });
            if self.carry_out(task, right, &mut life, at_ms, down) == Effect::Rerun {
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
