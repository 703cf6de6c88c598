//! Everything that changes the server's state. The ledger has each change before anyone else does.

use super::books::{Books, KnownTask, task_id, task_number};
use super::broker::{Broker, Handled};
use super::http::{HttpError, bad_request, refusal};
use super::rate_limit::RateLimit;
use super::replies::*;
use super::requests::{Clock, Envelope, ReviewRequest};
use super::restore::Memory;
use crate::error::{Error, Result};
use crate::files::json::Plain;
use crate::ledger::{LiveLedger, RecordBatch, Recorded};
use crate::life::{self, Effect, Life};
use crate::protocol::*;
use crate::scenario::values::Millis;
use axum::http::StatusCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockWriteGuard};

/// Makes a route's reply from a task's id and its decision.
pub(super) type View<T> = fn(&Broker<'static>, String, &Handled) -> T;

pub(super) struct Service {
    pub broker: Broker<'static>,
    pub settings: BrokerSettings,
    ledger: Option<LiveLedger>,
    rate_limit: Option<RateLimit>,
    /// Requests share this lock until they are recorded. A review, a halt or a resume has it alone, so
    /// the order in the ledger is the order in which things took effect.
    standing: RwLock<Standing>,
    books: Mutex<Books>,
    last_task: AtomicU64,
}

/// A decided request that is not recorded yet.
struct Draft<T> {
    number: u64,
    task: KnownTask,
    /// A scripted step found the system's integrity too low.
    halts: bool,
    reply: Result<T, HttpError>,
}

fn unavailable(cause: impl ToString) -> HttpError {
    refusal(StatusCode::SERVICE_UNAVAILABLE, cause)
}

pub(super) fn ledger_failure(error: &Error) -> String {
    format!("the ledger cannot be written: {}", error.cause())
}

impl Service {
    pub fn new(
        broker: Broker<'static>,
        settings: BrokerSettings,
        ledger: Option<LiveLedger>,
        memory: Memory,
    ) -> Self {
        let window = std::time::Duration::from_secs(settings.rate_window_seconds);
        Self {
            broker,
            rate_limit: settings.rate_limit.map(|limit| RateLimit::new(limit, window)),
            settings,
            ledger,
            standing: RwLock::new(memory.standing),
            books: Mutex::new(memory.books),
            last_task: AtomicU64::new(memory.last_task),
        }
    }

    /// Runs work that may wait for the disk. It runs to its end even if the client has gone.
    pub fn run<T>(&self, work: impl FnOnce(&Self) -> T) -> T {
        if self.ledger.is_some() { tokio::task::block_in_place(|| work(self)) } else { work(self) }
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn standing(&self) -> Standing {
        *self.standing.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn alone(&self) -> RwLockWriteGuard<'_, Standing> {
        self.standing.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn ledger_health(&self) -> Result<()> {
        self.ledger.as_ref().map_or(Ok(()), LiveLedger::health)
    }

    /// Returns the ledger's last hash.
    pub fn seal(&self) -> Result<Option<String>> {
        let _no_request_under_way = self.alone();
        self.ledger.as_ref().map(LiveLedger::seal).transpose()
    }

    fn commit(&self, batch: RecordBatch) -> Result<(), HttpError> {
        let Some(ledger) = &self.ledger else { return Ok(()) };
        ledger.commit(batch).map_err(|error| unavailable(ledger_failure(&error)))
    }

    pub fn set_clock(&self, clock: &Clock) -> Standing {
        let mut standing = self.alone();
        standing.step = clock.step.map_or(standing.step, |step| step.get().into());
        standing.at = clock.at_seconds.map_or(standing.at, |seconds| Millis(u64::from(seconds) * 1000));
        *standing
    }

    /// A halt takes effect even while the ledger cannot be written.
    pub fn halt(&self) -> Result<Standing, HttpError> {
        let mut standing = self.alone();
        if !std::mem::replace(&mut standing.halted, true)
            && let Some(ledger) = &self.ledger
        {
            let mut batch = RecordBatch::default();
            batch.halt(standing.at.0);
            ledger.commit_or_owe(batch).map_err(|error| {
                unavailable(format!("the system is halted, but {}", ledger_failure(&error)))
            })?;
        }
        Ok(*standing)
    }

    pub fn resume(&self) -> Result<Standing, HttpError> {
        let mut standing = self.alone();
        self.end_halt(&mut standing).map(|()| *standing)
    }

    fn end_halt(&self, standing: &mut Standing) -> Result<(), HttpError> {
        if standing.halted {
            let mut batch = RecordBatch::default();
            batch.resume(None, Some(standing.at.0));
            self.commit(batch)?;
            standing.halted = false;
        }
        Ok(())
    }

    pub fn decide<T>(&self, envelope: Envelope, view: View<T>) -> Result<T, HttpError> {
        self.rate_limit.as_ref().map_or(Ok(()), RateLimit::admit)?;
        let mut batch = RecordBatch::default();
        // Only a scripted step can halt the system, or resume it.
        let Some(step) = self.broker.cue(&envelope) else {
            let standing = self.standing.read().unwrap_or_else(PoisonError::into_inner);
            let draft = self.draft(envelope, *standing, 0, view, &mut batch)?;
            self.commit(batch)?;
            self.books().enter(draft.number, draft.task);
            return draft.reply;
        };
        let mut standing = self.alone();
        if step.resume {
            self.end_halt(&mut standing)?;
        }
        let draft = self.draft(envelope, *standing, 0, view, &mut batch)?;
        self.commit(batch)?;
        standing.halted |= draft.halts;
        self.books().enter(draft.number, draft.task);
        draft.reply
    }

    fn draft<T>(
        &self,
        envelope: Envelope,
        standing: Standing,
        attempt: u32,
        view: View<T>,
        batch: &mut RecordBatch,
    ) -> Result<Draft<T>, HttpError> {
        let spec = envelope.spec(self.broker.policy()).map_err(bad_request)?;
        let handled = self.broker.handle(&envelope, &spec, standing, attempt);
        let Handled { task, met, decision, life, .. } = handled;
        if decision.awaits_review() && attempt == 0 && !self.books().has_room_for_a_review() {
            return Err(unavailable("too many reviews are pending: answer some of them first"));
        }
        let is_scripted = attempt == 0 && self.broker.cue(&envelope).is_some();
        let halts = is_scripted && !standing.halted && decision.outcome == Outcome::Halted;
        let number = self.last_task.fetch_add(1, Ordering::Relaxed) + 1;
        let (id, at_ms) = (task_id(number), Some(task.at_ms));
        if self.ledger.is_some() {
            let recorded = Recorded {
                policy: self.broker.policy(),
                id: Plain(&id),
                run: None,
                at_ms,
                met: met.state,
                is_rerun: attempt > 0,
                truth: Some(task.right),
                case: &task.case,
                decision: &decision,
            };
            batch.requested_decision(envelope.requester(), recorded);
            batch.delivery(Plain(&id), at_ms, &Life::begin(self.broker.policy(), &decision), &life);
            if halts {
                batch.halt(task.at_ms);
            }
        }
        let reply = if self.broker.ledger_was_down(&life) {
            Err(unavailable("the ledger is down, so nothing was released").of_task(id))
        } else if decision.outcome == Outcome::Error {
            Err(unavailable("no engine answered").of_task(id))
        } else {
            Ok(view(&self.broker, id, &handled))
        };
        let task = KnownTask { envelope, attempt, decision, life, signoff: None };
        Ok(Draft { number, task, halts, reply })
    }

    /// The review stays pending unless its verdict, and any rerun, is recorded.
    pub fn review(&self, id: &str, review: ReviewRequest) -> Result<Reviewed, HttpError> {
        if review.parameters.is_some() && review.action != Verdict::Rerun {
            return Err(refusal(StatusCode::BAD_REQUEST, "`parameters` go only with the action `rerun`"));
        }
        let standing = self.alone();
        let missing = || {
            refusal(
                StatusCode::NOT_FOUND,
                "no pending review has this task id: /v1/tasks/{taskId} says what became of it",
            )
        };
        let number = task_number(id).ok_or_else(missing)?;
        let mut task = self.books().pending_task(number).ok_or_else(missing)?.clone();
        let (signoff, verdict, before) = (review.signoff(), review.action, task.life);
        task.life.handle_verdict(verdict, standing.state()).map_err(|refused| match refused {
            life::Refusal::Halted => refusal(StatusCode::CONFLICT, "the system is halted: resume it first"),
            life::Refusal::NotHeld => missing(),
        })?;
        if matches!(verdict, Verdict::Approve | Verdict::Edit) && !before.would_release(verdict) {
            let cause = format!("only `override` releases a decision that is {}", before.outcome());
            return Err(refusal(StatusCode::CONFLICT, cause));
        }
        self.broker.carry_out_verdict(id, *standing, &mut task.life);
        if self.broker.ledger_was_down(&task.life) {
            return Err(unavailable("the ledger is down, so the review stays pending"));
        }

        let (mut batch, life, at_ms) = (RecordBatch::default(), task.life, Some(standing.at.0));
        batch.signed_off(Plain(id), at_ms, &signoff, life.is_released(), life.granted());
        batch.delivery(Plain(id), at_ms, &before, &life);
        let mut rerun = None;
        if life.poll_effect() == Effect::Rerun {
            let envelope = review.parameters.unwrap_or_default().laid_over(task.envelope.clone());
            rerun =
                Some(self.draft(envelope, *standing, task.attempt + 1, Broker::deliberation, &mut batch)?);
        }
        self.commit(batch)?;

        task.signoff = Some(signoff);
        let TaskReport { task_id, reviewer, released, answer, .. } =
            task.report(self.broker.policy(), number);
        let mut books = self.books();
        books.enter(number, task);
        let rerun = rerun.map(|draft| {
            books.enter(draft.number, draft.task);
            draft.reply
        });
        let channels = life.reached() - before.reached();
        Ok(Reviewed {
            task_id,
            action: verdict,
            reviewer,
            released,
            answer,
            channels,
            rerun: rerun.transpose()?,
        })
    }
}
