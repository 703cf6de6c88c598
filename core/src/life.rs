//! The life of a decision: its record, its delivery, a human's verdict, and the run's integrity state.
//!
//! A driver begins a [`Life`], does what [`Life::poll_effect`] asks, and reports back through the
//! `handle_*` methods. Tallies, traces and exports read the outcome, and work none of it out themselves.

use crate::pipeline::integrity::{band, next_state};
use crate::policy::Rulebook;
use crate::protocol::name::names;
use crate::protocol::*;
use enumset::EnumSet;

/// What a case meets of its run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunState {
    pub state: State,
    /// The components from which drift is measured.
    pub healthy: Components,
}

/// Rule M5. Each event returns whether it changed the state.
impl RunState {
    /// For a case that stands alone: nothing can fall below zero, so it has no drift.
    pub const NONE: Self = Self { state: State::Stable, healthy: Components::from_array([Score::ZERO; 5]) };

    /// A task was decided. A refused request measures nothing, and a rerun is no event of the run.
    #[inline]
    pub fn handle_decision(&mut self, decision: &Decision) -> bool {
        decision.integrity.is_some_and(|found| self.enter(next_state(self.state, found.band)))
    }

    /// The monitor measured MII between two tasks.
    pub fn handle_reading(&mut self, policy: &Rulebook, mii: Score) -> bool {
        self.enter(next_state(self.state, band(&policy.integrity, mii)))
    }

    /// An operator stopped the system.
    pub fn handle_halt(&mut self) -> bool {
        self.enter(State::Halted)
    }

    /// A human ended any halt.
    pub fn handle_resume(&mut self) -> bool {
        self.state == State::Halted && self.enter(State::Stable)
    }

    #[inline]
    fn enter(&mut self, state: State) -> bool {
        std::mem::replace(&mut self.state, state) != state
    }
}

names! {
    /// Why a held decision got no answer.
    pub Silence "cause" { Absent = "reviewer_absent", QueueFull = "queue_full", Halted = "run_halted" }
}

/// What the driver must do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Write the decision, or its verdict, to the ledger. Then call [`Life::handle_ledger`].
    Record,
    /// Send it to these channels. Then call [`Life::handle_delivery`].
    Send(EnumSet<Channel>),
    /// A reviewer has been told. Call [`Life::handle_verdict`] or [`Life::handle_silence`].
    AwaitReview,
    /// Put the task through once more, as a life of its own. This one is over.
    Rerun,
    /// Nothing. A decision that is still held takes a verdict from a human who finds it unasked.
    Rest,
}

/// Why a verdict was not taken. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Nothing is released during a halt, so the verdict must wait for a resume.
    Halted,
    /// The decision was approved, is not in the ledger, or has its verdict already.
    NotHeld,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Recording,
    Sending,
    Held,
    Over,
}

/// One decision, from when it is made until nothing more can happen to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Life {
    phase: Phase,
    outcome: Outcome,
    notifies: bool,
    destinations: EnumSet<Channel>,
    keeps_ledger: bool,
    verdict: Option<Verdict>,
    silence: Option<Silence>,
    is_recorded: bool,
    is_released: bool,
    reached: EnumSet<Channel>,
    missed: EnumSet<Channel>,
}

impl Life {
    #[inline]
    pub fn begin(policy: &Rulebook, decision: &Decision) -> Self {
        Self {
            phase: Self::first_phase(policy.output.ledger),
            outcome: decision.outcome,
            notifies: decision.notifies,
            destinations: decision.destinations,
            keeps_ledger: policy.output.ledger,
            verdict: None,
            silence: None,
            is_recorded: false,
            is_released: false,
            reached: EnumSet::empty(),
            missed: EnumSet::empty(),
        }
    }

    /// The whole life of a case that stands alone, where nothing fails and the human answers so.
    #[inline]
    pub fn undisturbed(policy: &Rulebook, decision: &Decision, human: Option<Verdict>) -> Self {
        let mut life = Self::begin(policy, decision);
        life.carry_out(|| true, |_| EnumSet::empty());
        if human.is_some_and(|verdict| life.handle_verdict(verdict, State::Stable).is_ok()) {
            life.carry_out(|| true, |_| EnumSet::empty());
        }
        life
    }

    /// Rule O3: the ledger comes before any channel.
    #[inline]
    fn first_phase(keeps_ledger: bool) -> Phase {
        if keeps_ledger { Phase::Recording } else { Phase::Sending }
    }

    #[inline]
    pub fn poll_effect(&self) -> Effect {
        let was_told = self.reached.contains(Channel::Telegram) & self.silence.is_none();
        match self.phase {
            Phase::Recording => Effect::Record,
            Phase::Sending => Effect::Send(self.outgoing()),
            Phase::Held if was_told & self.would_release(Verdict::Override) => Effect::AwaitReview,
            Phase::Over if self.verdict == Some(Verdict::Rerun) => Effect::Rerun,
            Phase::Held | Phase::Over => Effect::Rest,
        }
    }

    /// The ledger's answer. If it did not take the record, nothing is released or sent (rule O3).
    #[inline]
    pub fn handle_ledger(&mut self, took_it: bool) {
        if self.phase == Phase::Recording {
            self.is_recorded = took_it;
            self.phase = if took_it { Phase::Sending } else { Phase::Over };
        }
    }

    /// The channels were sent the task, and these among them were down.
    #[inline]
    pub fn handle_delivery(&mut self, down: EnumSet<Channel>) {
        if self.phase == Phase::Sending {
            let sent = self.outgoing();
            self.reached |= sent - down;
            self.missed |= sent & down;
            self.is_released = self.outcome.released(self.verdict);
            self.phase = if self.is_released | self.verdict.is_some() { Phase::Over } else { Phase::Held };
        }
    }

    /// A human's answer, which meets the run in this state.
    #[inline]
    pub fn handle_verdict(&mut self, verdict: Verdict, run: State) -> Result<(), Refusal> {
        if !self.is_held() {
            return Err(Refusal::NotHeld);
        }
        if run == State::Halted {
            return Err(Refusal::Halted);
        }
        self.verdict = Some(verdict);
        self.phase = Self::first_phase(self.keeps_ledger);
        Ok(())
    }

    /// No answer is coming.
    #[inline]
    pub fn handle_silence(&mut self, cause: Silence) {
        if self.is_held() {
            self.silence = Some(cause);
        }
    }

    /// Does [`Effect::Record`] and [`Effect::Send`], where they are due, and returns the effect after them.
    ///
    /// `record` says whether the ledger took it, and `send` returns the channels that were down.
    #[inline]
    pub fn carry_out(
        &mut self,
        record: impl FnOnce() -> bool,
        send: impl FnOnce(EnumSet<Channel>) -> EnumSet<Channel>,
    ) -> Effect {
        if self.phase == Phase::Recording {
            self.handle_ledger(record());
        }
        if self.phase == Phase::Sending {
            self.handle_delivery(send(self.outgoing()));
        }
        self.poll_effect()
    }

    /// Rule O2: a call for a human goes out with the decision, and the answer once it may be released.
    #[inline]
    fn outgoing(&self) -> EnumSet<Channel> {
        self.granted() | only_if(self.notifies & self.verdict.is_none(), Channel::Telegram)
    }

    /// Where the rules let the answer go, given any verdict so far, whether or not it got there.
    #[inline]
    pub fn granted(&self) -> EnumSet<Channel> {
        only_if(self.outcome.released(self.verdict), self.destinations)
    }

    #[inline]
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// Whether it is unreleased, and can still take a verdict.
    #[inline]
    pub fn is_held(&self) -> bool {
        self.phase == Phase::Held
    }

    /// Whether this verdict would release it (rule H3).
    #[inline]
    pub fn would_release(&self, verdict: Verdict) -> bool {
        self.outcome.released(Some(verdict))
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.verdict
    }

    pub fn silence(&self) -> Option<Silence> {
        self.silence
    }

    /// Whether the ledger took the last thing that it was given. False if the policy keeps no ledger.
    pub fn is_recorded(&self) -> bool {
        self.is_recorded
    }

    /// Whether the answer left: the rules allowed it, and no write to the ledger failed.
    #[inline]
    pub fn is_released(&self) -> bool {
        self.is_released
    }

    /// The channels that heard of it.
    pub fn reached(&self) -> EnumSet<Channel> {
        self.reached
    }

    /// The channels that were down when it was sent.
    pub fn missed(&self) -> EnumSet<Channel> {
        self.missed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn published_at(score: f64) -> Life {
        let policy = Rulebook::default();
        let case = format!(
            r#"{{"request": {{"kind": "GENERAL", "risk": "LOW", "intent": "publish"}},
                 "engines": {{"openai": {score}, "claude": {score}}}}}"#
        );
        Life::begin(&policy, &policy.decide(&case).unwrap())
    }

    #[test]
    fn nothing_leaves_when_the_ledger_fails_and_no_verdict_can_follow() {
        for score in [0.99, 0.94] {
            let mut life = published_at(score);
            assert_eq!(life.carry_out(|| false, |_| unreachable!("sent unrecorded")), Effect::Rest);
            assert!(!life.is_released() && !life.is_recorded() && life.reached().is_empty());
            assert_eq!(life.handle_verdict(Verdict::Override, State::Stable), Err(Refusal::NotHeld));
        }
    }

    #[test]
    fn a_verdict_waits_out_a_halt_and_is_recorded_before_it_is_sent() {
        let mut life = published_at(0.94);
        assert_eq!(life.carry_out(|| true, |_| EnumSet::empty()), Effect::AwaitReview);
        let before = life;
        assert_eq!(life.handle_verdict(Verdict::Approve, State::Halted), Err(Refusal::Halted));
        assert_eq!(life, before);
        life.handle_verdict(Verdict::Approve, State::Stable).unwrap();
        assert_eq!(life.poll_effect(), Effect::Record);
        life.handle_ledger(true);
        assert_eq!(life.poll_effect(), Effect::Send(Channel::Discord.into()));
        life.handle_delivery(Channel::Discord.into());
        assert!(life.is_released());
        assert_eq!((life.reached(), life.missed()), (Channel::Telegram.into(), Channel::Discord.into()));
        assert_eq!(life.handle_verdict(Verdict::Reject, State::Stable), Err(Refusal::NotHeld));
    }

    #[test]
    fn a_reviewer_who_was_never_told_is_not_awaited() {
        let mut life = published_at(0.94);
        assert_eq!(life.carry_out(|| true, |_| Channel::Telegram.into()), Effect::Rest);
        assert!(life.is_held());
    }
}
