//! Feeds a ledger's records to the core's state machine, and reports those that it would not have made.

use super::context::Context;
use crate::ledger::{Author, Outage};
use crate::life::{Effect, Life, Refusal, RunState, Silence};
use crate::protocol::name::listed;
use crate::protocol::*;
use crate::replay::finding::{Damage::Mismatch, Direction, Finding};
use crate::replay::source::Source;
use enumset::EnumSet;
use hashbrown::HashMap;

/// Outside runs, a review can come at any time. Held decisions are remembered in two generations of this size.
const HELD_PER_GENERATION: usize = 900_000;

/// What one record says happened. A `key` is the hash of a decision's id.
#[derive(Clone, Copy)]
pub(super) enum LifeEvent {
    Decided { key: u64, run: Option<u64>, is_rerun: bool, met: State, left: State, life: Life },
    Reviewed { key: u64, verdict: Verdict, released: bool, channels: EnumSet<Channel> },
    Unanswered { key: u64, cause: Silence },
    Undelivered { key: u64, cause: Outage, missed: EnumSet<Channel> },
    Monitored { run: Option<u64>, mii: Score, state: State },
    Halted,
    Resumed,
}

/// A life after its decision, a verdict or a silence, once it is known what was delivered.
#[derive(Clone, Copy)]
pub(crate) struct LifeStep<T> {
    /// The record that began the life.
    pub decision_record: u64,
    pub life: Life,
    /// What stands for the record of this step.
    pub value: T,
}

/// A step whose value is its record's number.
pub(super) type Step = LifeStep<u64>;

pub(super) struct Lives<'a> {
    context: &'a Context,
    author: Author,
    pub decisions: u64,
    run: Option<u64>,
    /// `None` where the records do not show it, and after damage, which already has its finding.
    state: Option<RunState>,
    /// The latest decision or verdict, with its key. It was delivered unless the next record says that it was not.
    in_flight: Option<(u64, Step)>,
    /// Each held life by its key, with the record that began it.
    held: [HashMap<u64, (u64, Life)>; 2],
    /// How many reruns a human has asked for that are not decided yet.
    reruns_due: u64,
    /// Whether a decision that a record names may have been lost or forgotten.
    may_lack_decisions: bool,
    /// The finished steps, if someone collects them.
    pub steps: Option<Vec<Step>>,
}

fn breach(source: &mut Source, finding: Finding) {
    source.report(finding.at(source.records, None));
}

impl<'a> Lives<'a> {
    pub fn new(context: &'a Context) -> Self {
        let author = context.header.author();
        Self {
            context,
            author,
            decisions: 0,
            run: None,
            state: matches!(author, Author::Server | Author::Decide)
                .then(|| context.run_state(State::Stable)),
            in_flight: None,
            held: Default::default(),
            reruns_due: 0,
            may_lack_decisions: false,
            steps: None,
        }
    }

    pub fn state(&self) -> Option<State> {
        self.state.map(|run| run.state)
    }

    /// The step in flight, as it ends if no record follows.
    pub fn last_step(&self) -> Option<Step> {
        let (_, mut step) = self.in_flight?;
        step.life.carry_out(|| true, |_| EnumSet::empty());
        Some(step)
    }

    pub fn lose_track(&mut self) {
        (self.state, self.may_lack_decisions) = (None, true);
    }

    /// The event is that of the source's latest record.
    #[inline]
    pub fn take(&mut self, event: LifeEvent, source: &mut Source) {
        if !matches!(event, LifeEvent::Undelivered { .. }) {
            self.land(true, EnumSet::empty());
        }
        let record = source.records;
        match event {
            LifeEvent::Decided { key, run, is_rerun, met, left, life } => {
                self.decisions += 1;
                self.enter(run);
                self.expect_state(met, source);
                if is_rerun {
                    self.expect_rerun(source);
                }
                // Only in a run does one decision move the state that the next one meets.
                self.set_state(if self.author == Author::Simulator { left } else { met });
                self.in_flight = Some((key, Step { decision_record: record, life, value: record }));
            }
            LifeEvent::Reviewed { key, verdict, released, channels } => {
                self.review(key, verdict, (released, channels), source);
            }
            LifeEvent::Unanswered { key, cause } => {
                if let Some((decision_record, mut life)) = self.take_held(key) {
                    life.handle_silence(cause);
                    self.finish(Step { decision_record, life, value: record });
                }
            }
            LifeEvent::Undelivered { key, cause, missed } => self.undelivered(key, cause, missed, source),
            LifeEvent::Monitored { run, mii, state } => {
                self.enter(run);
                self.state.iter_mut().for_each(|run| _ = run.handle_reading(&self.context.policy, mii));
                self.expect_state(state, source);
                self.set_state(state);
            }
            LifeEvent::Halted => self.state.iter_mut().for_each(|run| _ = run.handle_halt()),
            LifeEvent::Resumed => self.state.iter_mut().for_each(|run| _ = run.handle_resume()),
        }
    }

    /// Gives the step in flight the ledger's answer and the channels that were down.
    #[inline]
    fn land(&mut self, ledger_took_it: bool, missed: EnumSet<Channel>) {
        let Some((key, mut step)) = self.in_flight.take() else { return };
        step.life.carry_out(|| ledger_took_it, |_| missed);
        self.reruns_due += u64::from(step.life.poll_effect() == Effect::Rerun);
        if step.life.is_held() {
            if self.held[0].len() >= HELD_PER_GENERATION {
                self.may_lack_decisions |= !self.held[1].is_empty();
                self.held = [HashMap::new(), std::mem::take(&mut self.held[0])];
            }
            self.held[0].insert(key, (step.decision_record, step.life));
        }
        self.finish(step);
    }

    #[inline]
    fn finish(&mut self, step: Step) {
        if let Some(steps) = &mut self.steps {
            steps.push(step);
        }
    }

    fn take_held(&mut self, key: u64) -> Option<(u64, Life)> {
        self.held.iter_mut().find_map(|held| held.remove(&key))
    }

    /// A new run starts afresh, and so does each case that stands alone.
    #[inline]
    fn enter(&mut self, run: Option<u64>) {
        if std::mem::replace(&mut self.run, run) != run || self.author == Author::Decide {
            self.set_state(State::Stable);
            self.held[0].clear();
        }
    }

    #[inline]
    fn set_state(&mut self, state: State) {
        self.state = (self.author != Author::ServerWithoutHalts).then(|| self.context.run_state(state));
    }

    #[inline]
    fn expect_state(&self, recorded: State, source: &mut Source) {
        let Some(expected) = self.state().filter(|expected| *expected != recorded) else { return };
        let message = format!("the run's state to be {expected}");
        let direction = Direction::of(gravity(recorded), gravity(expected));
        breach(
            source,
            match expected {
                State::Halted => Finding::breach(Outcome::Halted, Rule::M5, direction, message, recorded),
                _ => Finding::breach(Mismatch, Rule::M5, direction, message, recorded),
            },
        );
    }

    /// A rerun does not move the run's state, so a decision must not pass for one unasked.
    fn expect_rerun(&mut self, source: &mut Source) {
        match self.reruns_due.checked_sub(1) {
            Some(left) => self.reruns_due = left,
            None if self.may_lack_decisions => {}
            None => {
                let (expected, recorded) =
                    ("a rerun only after a human's `rerun`", "one that nobody asked for");
                breach(source, Finding::breach(Mismatch, Rule::H3, Direction::Laxer, expected, recorded));
            }
        }
    }

    /// `stated` is whether the record says that the answer was released, and to which channels.
    fn review(&mut self, key: u64, verdict: Verdict, stated: (bool, EnumSet<Channel>), source: &mut Source) {
        let describe = |(released, channels): (bool, EnumSet<Channel>)| match (released, channels.is_empty())
        {
            (true, true) => "a release to the asker alone".to_owned(),
            (true, false) => format!("a release to {}", listed(channels)),
            (false, true) => "no release".to_owned(),
            (false, false) => format!("no release, but a delivery to {}", listed(channels)),
        };
        let mut depart = |may_release: bool, expected: String, recorded: String| {
            let direction = Direction::of(!stated.0, !may_release);
            breach(source, Finding::breach(Mismatch, Rule::H3, direction, expected, recorded));
        };
        let Some((decision_record, mut life)) = self.take_held(key) else {
            if !self.may_lack_decisions {
                return depart(
                    false,
                    "a review of a held decision".into(),
                    "a review of one that was never held, or was settled already".into(),
                );
            }
            let lack = "H3, a review: its decision is damaged, missing, or over 900,000 held decisions back";
            return *source.unchecked.entry(lack).or_default() += 1;
        };
        if life.handle_verdict(verdict, self.state().unwrap_or(State::Stable)) == Err(Refusal::Halted) {
            return depart(false, "no verdict during a halt".into(), describe(stated));
        }
        let allowed = (life.would_release(verdict), life.granted());
        if stated != allowed {
            depart(
                allowed.0,
                format!("{} after `{verdict}` of a decision that was {}", describe(allowed), life.outcome()),
                describe(stated),
            );
        }
        self.in_flight = Some((key, Step { decision_record, life, value: source.records }));
    }

    fn undelivered(&mut self, key: u64, cause: Outage, missed: EnumSet<Channel>, source: &mut Source) {
        let sent = self.in_flight.filter(|(latest, _)| *latest == key).map(|(_, mut step)| {
            step.life.handle_ledger(true);
            step.life.poll_effect()
        });
        if matches!(sent, Some(Effect::Send(channels)) if missed.is_subset(channels)) {
            return self.land(cause == Outage::Channel, missed);
        }
        if !self.may_lack_decisions {
            let (expected, recorded) =
                ("a failure of what the record before it sent", "a failure of something else");
            breach(source, Finding::breach(Mismatch, Rule::O3, Direction::Neither, expected, recorded));
        }
    }
}

fn gravity(state: State) -> u8 {
    match state {
        State::Stable => 0,
        State::Reflecting => 1,
        State::Arbitrating => 2,
        State::Halted => 3,
    }
}
