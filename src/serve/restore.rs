//! Continues a ledger: checks it, and rebuilds from it what the server knew when it stopped.

use super::books::{Books, KnownTask, task_number};
use super::replies::Standing;
use super::requests::{Envelope, Prompt};
use crate::error::{Error, InFile, Result};
use crate::ledger::{Author, Header, Key, LiveLedger, Reopened, Signoff};
use crate::policy::Policy;
use crate::protocol::*;
use crate::replay::finding::Damage;
use crate::replay::own::{Decided, Entry, Ledger, LifeStep, id_text};
use crate::scenario::Scenario;
use crate::scenario::values::Millis;
use std::path::Path;

const START_AFRESH: &str = "or start a new ledger under another name";

/// All that a server starts from.
pub(super) struct Memory {
    pub standing: Standing,
    pub books: Books,
    pub last_task: u64,
}

/// What one record adds to a task.
enum Change {
    Decided { at_ms: u64, envelope: Box<Envelope>, is_rerun: bool, decision: Decision },
    Reviewed(Signoff),
}

impl Memory {
    pub fn blank() -> Self {
        Self { standing: Standing::START, books: Books::default(), last_task: 0 }
    }

    fn apply(&mut self, LifeStep { life, value: (number, change), .. }: LifeStep<(u64, Change)>) {
        let task = match change {
            Change::Decided { at_ms, envelope, is_rerun, decision } => {
                (self.last_task, self.standing.at) = (self.last_task.max(number), Millis(at_ms));
                KnownTask { envelope: *envelope, attempt: is_rerun.into(), decision, life, signoff: None }
            }
            Change::Reviewed(signoff) => {
                let Some(pending) = self.books.pending_task(number) else { return };
                KnownTask { life, signoff: Some(signoff), ..pending.clone() }
            }
        };
        self.books.enter(number, task);
    }
}

/// The task's number, and what the entry adds to it.
fn change(policy: &Policy, entry: &Entry) -> Option<(u64, Change)> {
    let (id, change) = match entry {
        Entry::Decided(found) => {
            let (at_ms, envelope) = (found.at_ms.unwrap_or(0), Box::new(envelope(policy, found)?));
            (
                found.id,
                Change::Decided { at_ms, envelope, is_rerun: found.is_rerun, decision: *found.decision },
            )
        }
        Entry::Reviewed { id, signoff, .. } => (*id, Change::Reviewed((*signoff).clone())),
        Entry::Unanswered => return None,
    };
    Some((task_number(&id_text(id))?, change))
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
    let remember = |steps: Vec<_>| {
        steps.into_iter().for_each(|step| memory.apply(step));
        Ok(())
    };
    let (audited, state) = ledger.follow_lives(|_, entry| change(&context.policy, entry), remember)?;
    // A killed server leaves no seal. Anything else is damage, which a new signature must not cover.
    if let Some(finding) = audited.findings.iter().find(|finding| finding.code != Damage::Truncated.name()) {
        return Err(refuse(&format!("at record {}, {}", finding.record, finding.message)));
    }
    memory.standing.halted = state == Some(State::Halted);
    Ok((locked.restart(key)?, memory))
}
