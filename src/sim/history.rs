//! A whole run in memory, with what became of each task. Tests, traces and the explorer read this.

use super::{Event, Listener, Silence, Simulation, Task, TaskId};
use crate::pipeline::{self, Explained, RunState};
use crate::protocol::*;
use crate::scenario::condition::Observed;
use enumset::EnumSet;

pub(crate) struct Played<'a> {
    pub task: Task<'a>,
    pub met: State,
    pub seen: Observed<'a>,
    pub missed: EnumSet<Channel>,
    pub silence: Option<Silence>,
    /// Whether the ledger has taken the last thing that happened to it.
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
        self.position(id)
            .into_iter()
            .zip([change])
            .for_each(|(index, change)| change(&mut self.tasks[index]));
    }
}

impl Played<'_> {
    pub fn run_state(&self, simulation: &Simulation) -> RunState {
        RunState { state: self.met, healthy: simulation.world.scenario.spec.mocks.integrity.healthy }
    }

    pub fn explain(&self, simulation: &Simulation) -> Explained {
        let mut explained = pipeline::explain(
            simulation.policy,
            &self.seen.case,
            &self.run_state(simulation),
            &self.seen.decision,
        );
        explained.exercised |=
            crate::policy::set_of([(Rule::H3, self.seen.human.is_some()), (Rule::O3, !self.seen.recorded)]);
        explained
    }
}

impl<'a> Listener<'a> for History<'a> {
    fn decided(&mut self, task: &Task<'a>, met: State, decision: &Decision) {
        let state = if task.id.is_rerun { met } else { pipeline::state_after(met, decision) };
        let seen = Observed {
            right: task.right,
            state,
            channels: EnumSet::empty(),
            sent_unrecorded: false,
            released_while_halted: decision.is_approved() && self.halted,
            ..Observed::alone(task.case, *decision, false)
        };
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
        let halted = self.halted;
        match event {
            Event::Recorded(id) => {
                self.update(id, |played| (played.is_on_record, played.seen.recorded) = (true, true))
            }
            Event::LedgerFailed(id) => {
                self.update(id, |played| (played.seen.recorded, played.seen.released) = (false, false))
            }
            Event::Sent { task, reached, missed } => self.update(task, |played| {
                played.seen.sent_unrecorded |= !reached.is_empty() && !played.is_on_record;
                played.seen.channels |= reached;
                played.missed |= missed;
            }),
            Event::Reviewed { task, verdict, released, .. } => self.update(task, |played| {
                (played.seen.human, played.seen.released, played.is_on_record) =
                    (Some(verdict), released, false);
                played.seen.released_while_halted |= released && halted;
            }),
            Event::Unanswered(id, silence) => self.update(id, |played| played.silence = Some(silence)),
            Event::Monitored { state, .. } => self.halted |= state == State::Halted,
            Event::Resumed => self.halted = false,
        }
    }
}
