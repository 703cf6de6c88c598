//! Continues a ledger: checks it, and rebuilds from it what the server knew when it stopped.

use super::books::{Books, KnownTask, task_number};
use super::replies::Standing;
use super::requests::{Envelope, Prompt};
use crate::error::{Error, InFile, Result};
use crate::ledger::{Author, Header, Key, LiveLedger, Reopened, Signoff};
use crate::policy::Policy;
use crate::protocol::*;
use crate::replay::own::{Decided, Entry, Ledger, id_text};
use crate::scenario::Scenario;
use crate::scenario::values::Millis;
use enumset::EnumSet;
use std::path::Path;

const START_AFRESH: &str = "or start a new ledger under another name";

/// All that a server starts from.
pub(super) struct Memory {
    pub standing: Standing,
    pub books: Books,
    pub last_task: u64,
    /// The task of the last record, which the next may say was not delivered.
    latest: Option<(u64, KnownTask)>,
}

enum Change {
    Decided { number: u64, at_ms: u64, task: Box<KnownTask> },
    Reviewed { number: u64, signoff: Signoff },
    Undelivered(EnumSet<Channel>),
    Halted(bool),
}

impl Memory {
    pub fn blank() -> Self {
        Self { standing: Standing::START, books: Books::default(), last_task: 0, latest: None }
    }

    fn apply(&mut self, change: Change) {
        match change {
            Change::Decided { number, at_ms, task } => {
                self.enter_latest();
                (self.last_task, self.standing.at) = (self.last_task.max(number), Millis(at_ms));
                self.latest = Some((number, *task));
            }
            Change::Reviewed { number, signoff } => {
                self.enter_latest();
                self.latest = self.books.pending_task(number).cloned().map(|task| {
                    let mut life = task.life;
                    _ = life.handle_verdict(signoff.verdict, State::Stable);
                    (number, KnownTask { signoff: Some(signoff), life, ..task })
                });
            }
            Change::Undelivered(missed) => {
                let Some((_, task)) = &mut self.latest else { return };
                task.life.carry_out(|| !missed.is_empty(), |_| missed);
            }
            Change::Halted(halted) => self.standing.halted = halted,
        }
    }

    fn enter_latest(&mut self) {
        if let Some((number, mut task)) = self.latest.take() {
            task.life.carry_out(|| true, |_| EnumSet::empty());
            self.books.enter(number, task);
        }
    }
}

fn change(policy: &Policy, entry: &Entry) -> Option<Change> {
    Some(match entry {
        Entry::Decided(found) => Change::Decided {
            number: task_number(&found.id_text())?,
            at_ms: found.at_ms.unwrap_or(0),
            task: Box::new(KnownTask {
                envelope: envelope(policy, found)?,
                attempt: found.is_rerun.into(),
                decision: *found.decision,
                life: crate::life::Life::begin(policy, found.decision),
                signoff: None,
            }),
        },
        Entry::Reviewed { id, signoff, .. } => {
            Change::Reviewed { number: task_number(&id_text(id))?, signoff: (*signoff).clone() }
        }
        Entry::Undelivered { missed, .. } => Change::Undelivered(*missed),
        Entry::Halted => Change::Halted(true),
        Entry::Resumed => Change::Halted(false),
        Entry::Unanswered { .. } => return None,
    })
}

/// A kind or risk that the prompt gives anyway is left out, so that a rerun with a new prompt is classified anew.
fn envelope(policy: &Policy, found: &Decided) -> Option<Envelope> {
    let (prompt, request) = (found.case.prompt?, found.case.origin.request()?);
    let usual = policy.classify(prompt);
    Some(Envelope {
        prompt: Prompt(prompt.into()),
        kind: Some(request.kind)
            .filter(|stated| *stated != usual.kind)
            .map(|kind| policy.kinds.words()[kind.index()]),
        risk: Some(request.risk).filter(|stated| *stated != usual.risk),
        dva_tier: request.tier,
        intent: Some(request.intent),
        domain: found.case.domain.map(Into::into),
        user_id: found.requester.map(Into::into),
        ..Envelope::default()
    })
}

/// One header speaks for every record, so the server must be the one that it describes.
fn check_header(recorded: &Header, policy: &Policy, scenario: &Scenario, key: &Key) -> Result<()> {
    let now = Header::for_server(scenario, key);
    let (cause, fix) = match recorded.author() {
        Author::Simulator | Author::Decide => {
            ("this ledger was not written by a server", "name the server's ledger")
        }
        Author::ServerWithoutHalts => (
            "this ledger is of format 1, which does not say whether the system was halted",
            "keep it for the audit",
        ),
        _ if policy != scenario.policy() || recorded.healthy != now.healthy => (
            "this ledger was written under another policy or scenario",
            "start the server as it was started then",
        ),
        _ if recorded.seed != now.seed => {
            ("this ledger was written with another seed", "give the same --seed")
        }
        _ if recorded.public_key != now.public_key => {
            ("this ledger is signed with another key", "give the same --key")
        }
        Author::Server => return Ok(()),
    };
    Err(Error::new(cause).fix(format!("{fix}, {START_AFRESH}")))
}

pub(super) fn continue_ledger(path: &Path, scenario: &Scenario, key: Key) -> Result<(LiveLedger, Memory)> {
    let locked = Reopened::new(path)?;
    let refuse = |cause: &str| {
        Error::new(format!("this ledger cannot be continued: {cause}"))
            .fix(format!("see what is wrong with `dvasim replay`, {START_AFRESH}"))
            .in_file(path)
    };
    let ledger = Ledger::open_unhashed(path)?;
    let context = ledger.context.as_ref().map_err(|cause| refuse(cause))?;
    check_header(&context.header, &context.policy, scenario, &key).in_file(path)?;

    let mut memory = Memory::blank();
    let remember = |changes: Vec<Change>| {
        changes.into_iter().for_each(|change| memory.apply(change));
        Ok(())
    };
    let audited = ledger.audit(|_, entry| change(&context.policy, entry), remember)?;
    // A killed server leaves no seal. Anything else is damage, which a new signature must not cover.
    if let Some(finding) = audited.findings.iter().find(|finding| finding.code != "truncated") {
        return Err(refuse(&format!("at record {}, {}", finding.record, finding.message)));
    }
    memory.enter_latest();
    Ok((locked.restart(key)?, memory))
}
