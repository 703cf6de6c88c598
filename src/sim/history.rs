//! A whole run in memory, with what became of each task. Tests, traces and the explorer read this.

use super::{Event, Listener, Simulation, Task, TaskId};
use crate::life::{Life, RunState, Silence};
use crate::pipeline::{self, Explained};
use crate::protocol::*;
use crate::scenario::condition::Observed;
use enumset::EnumSet;

pub(crate) struct Played<'a> {
    pub task: Task<'a>,
    pub met: State,
    pub seen: Observed<'a>,
    pub missed: EnumSet<Channel>,
    pub silence: Option<Silence>,
    /// Whether the ledger has taken the last thing that happened to it. The safety checks follow this by
    /// themselves, so that they do not take the life's word for it.
    is_on_record: bool,
}

#[derive(Default)]
pub(crate) struct History<'a> {
    /// In the order decided, reruns among them.
    pub tasks: Vec<Played<'a>>,
    /// Each event with its time, and the number of tasks before it.
    pub events: Vec<(u64, usize, Event)>,
    halted: bool,
}

impl<'a> History<'a> {
    pub fn of(simulation: &'a Simulation<'a>, run: u64) -> Self {
        let mut history = Self::default();
        simulation.play(run..run + 1, &mut history);
        history
    }

    pub fn find(&self, id: TaskId) -> Option<&Played<'a>> {
        self.position(id).map(|index| &self.tasks[index])
    }

    /// A task is never before its step's place, and only reruns push it later.
    fn position(&self, id: TaskId) -> Option<usize> {
        (id.step as usize - 1..self.tasks.len()).find(|index| self.tasks[*index].task.id == id)
    }

    fn update(&mut self, id: TaskId, change: impl FnOnce(&mut Played)) {
        if let Some(index) = self.position(id) {
            change(&mut self.tasks[index]);
        }
    }
}

impl Played<'_> {
    pub fn run_state(&self, simulation: &Simulation) -> RunState {
        RunState { state: self.met, healthy: simulation.world.scenario.spec.mocks.integrity.healthy }
    }

    pub fn explain(&self, simulation: &Simulation) -> Explained {
        let mut explained =
            pipeline::explain(simulation.policy, &self.seen.case, &self.run_state(simulation));
        explained.exercised |=
            set_of([(Rule::H3, self.seen.human.is_some()), (Rule::O3, !self.seen.recorded)]);
        explained
    }
}

impl<'a> Listener<'a> for History<'a> {
    fn decided(&mut self, task: &Task<'a>, met: State, decision: &Decision) {
        let mut run = RunState { state: met, ..RunState::NONE };
        if !task.id.is_rerun {
            run.handle_decision(decision);
        }
        let seen =
            Observed { right: task.right, state: run.state, ..Observed::decided(task.case, *decision) };
        self.halted |= decision.outcome == Outcome::Halted && !task.id.is_rerun;
        self.tasks.push(Played {
            task: *task,
            met,
            seen,
            missed: EnumSet::empty(),
            silence: None,
            is_on_record: false,
        });
    }

    fn event(&mut self, at_ms: u64, event: Event) {
        self.events.push((at_ms, self.tasks.len(), event));
        match event {
            Event::Recorded(id) => self.update(id, |played| played.is_on_record = true),
            Event::Sent { task, reached, .. } => self.update(task, |played| {
                played.seen.sent_unrecorded |= !reached.is_empty() && !played.is_on_record
            }),
            Event::Reviewed { task, .. } => self.update(task, |played| played.is_on_record = false),
            Event::Monitored { state, .. } => self.halted |= state == State::Halted,
            Event::Resumed => self.halted = false,
            Event::LedgerFailed(_) | Event::Unanswered(..) => {}
        }
    }

    fn lived(&mut self, task: TaskId, _: bool, life: &Life) {
        let halted = self.halted;
        self.update(task, |played| {
            played.seen.released_while_halted |= life.is_released() && halted;
            played.seen.follow(life);
            (played.missed, played.silence) = (life.missed(), life.silence());
        });
    }
}
