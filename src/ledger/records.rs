//! The bodies of the ledger's records.

use super::header::Header;
use super::line::RecordType;
use crate::files::json::{Fields, Object, Serde, ToJson};
use crate::life::Life;
use crate::policy::Policy;
use crate::protocol::name::names;
use crate::protocol::*;
use crate::sim::{Event, Listener, Task};
use enum_map::EnumMap;
use enumset::EnumSet;
use sha2::{Digest, Sha256};

names! {
    /// Why something was not delivered.
    pub(crate) Outage "cause" { Ledger = "ledger_down", Channel = "channel_down" }
}

/// A decision with everything that it met.
pub(crate) struct Recorded<'a, I> {
    pub policy: &'a Policy,
    pub id: I,
    /// From 1.
    pub run: Option<u64>,
    pub at_ms: Option<u64>,
    pub met: State,
    pub is_rerun: bool,
    pub truth: Option<bool>,
    pub case: &'a Case<'a>,
    pub decision: &'a Decision,
}

/// A human's answer to a held decision.
#[derive(Clone)]
pub(crate) struct Signoff {
    pub verdict: Verdict,
    pub reviewer: Option<String>,
    /// The text that an edit put in the draft's place.
    pub answer: Option<String>,
}

impl Signoff {
    pub fn of(verdict: Verdict) -> Self {
        Self { verdict, reviewer: None, answer: None }
    }
}

/// Records that have a body but no place in the chain yet.
#[derive(Default)]
pub(crate) struct RecordBatch {
    bytes: Vec<u8>,
    /// Where each body ends, and its hash so far.
    ends: Vec<(usize, Sha256)>,
}

impl RecordBatch {
    pub fn with_capacity(records: usize) -> Self {
        Self { bytes: Vec::with_capacity(records * 512), ends: Vec::with_capacity(records) }
    }

    pub(super) fn bodies(&self) -> impl Iterator<Item = (&[u8], Sha256)> {
        let mut start = 0;
        self.ends.iter().map(move |(end, hasher)| {
            (&self.bytes[std::mem::replace(&mut start, *end)..*end], hasher.clone())
        })
    }

    #[inline]
    fn push(&mut self, kind: RecordType, fields: impl FnOnce(&mut Object)) {
        let start = self.bytes.len();
        fields(Object::new(&mut self.bytes).field("type", kind));
        self.ends.push((self.bytes.len(), Sha256::new_with_prefix(&self.bytes[start..])));
    }

    pub(super) fn header(&mut self, header: &Header) {
        let Header {
            dvasim_ledger,
            tool,
            public_key,
            key_source,
            seed,
            steps_per_run,
            real_rows,
            healthy,
            policy,
        } = header;
        self.push(RecordType::Header, |record| {
            record
                .field("dvasim_ledger", Serde(dvasim_ledger))
                .field("tool", tool)
                .field("public_key", public_key);
            record.field("key_source", key_source).field("seed", seed).field("steps_per_run", steps_per_run);
            record
                .some("real_rows", *real_rows)
                .field("healthy", Serde(healthy))
                .field("policy", Serde(policy));
        });
    }

    pub fn decision(&mut self, recorded: Recorded<impl ToJson>) {
        self.requested_decision(None, recorded);
    }

    /// Only the answers that were asked for are written: the others never happened.
    pub fn requested_decision(
        &mut self,
        requester: Option<&str>,
        Recorded { policy, id, run, at_ms, met, is_rerun, truth, case, decision }: Recorded<impl ToJson>,
    ) {
        let retries = if decision.flags.contains(Flag::Retried) { case.retries } else { EnumMap::default() };
        let case = Case { retries, ..*case };
        self.push(RecordType::Decision, |record| {
            record.field("id", id).some("run", run).some("at_ms", at_ms).field("state", met);
            record
                .some("rerun", is_rerun.then_some(true))
                .some("truth", truth)
                .some("requester", requester)
                .field("case", case.json(policy, decision.panel.asked));
            record.field("result", Fields(|result: &mut Object| decision.write_fields(policy, result, None)));
        });
    }

    pub fn review(
        &mut self,
        id: impl ToJson,
        at_ms: Option<u64>,
        verdict: Verdict,
        released: bool,
        channels: EnumSet<Channel>,
    ) {
        self.signed_off(id, at_ms, &Signoff::of(verdict), released, channels);
    }

    pub fn signed_off(
        &mut self,
        id: impl ToJson,
        at_ms: Option<u64>,
        signoff: &Signoff,
        released: bool,
        channels: EnumSet<Channel>,
    ) {
        self.push(RecordType::Review, |record| {
            record
                .field("id", id)
                .some("at_ms", at_ms)
                .field("human", signoff.verdict)
                .some("reviewer", signoff.reviewer.as_ref())
                .some("answer", signoff.answer.as_ref())
                .field("released", released)
                .field("channels", channels);
        });
    }

    pub fn halt(&mut self, at_ms: u64) {
        self.push(RecordType::Halt, |record| _ = record.field("at_ms", at_ms));
    }

    pub fn resume(&mut self, run: Option<u64>, at_ms: Option<u64>) {
        self.push(RecordType::Resume, |record| _ = record.some("run", run).some("at_ms", at_ms));
    }

    /// Says what went wrong, if anything did, between these two states of a life.
    pub fn delivery(&mut self, id: impl ToJson, at_ms: Option<u64>, before: &Life, after: &Life) {
        let missed = after.missed() - before.missed();
        if !after.is_recorded() || !missed.is_empty() {
            self.undelivered(id, at_ms, missed);
        }
    }

    fn undelivered(&mut self, id: impl ToJson, at_ms: Option<u64>, missed: EnumSet<Channel>) {
        let cause = if missed.is_empty() { Outage::Ledger } else { Outage::Channel };
        self.push(RecordType::Undelivered, |record| {
            record
                .field("id", id)
                .some("at_ms", at_ms)
                .field("cause", cause)
                .some("channels", Some(missed).filter(|set| !set.is_empty()));
        });
    }
}

/// Records a stretch of a simulation.
pub(crate) struct RunRecorder<'a> {
    policy: &'a Policy,
    pub batch: RecordBatch,
    /// From 1.
    run: u64,
}

impl<'a> RunRecorder<'a> {
    pub fn new(policy: &'a Policy, first_run: u64, decisions: usize) -> Self {
        Self { policy, batch: RecordBatch::with_capacity(2 * decisions), run: first_run + 1 }
    }
}

impl Listener<'_> for RunRecorder<'_> {
    fn decided(&mut self, task: &Task, met: State, decision: &Decision) {
        let (id, run, at_ms) = (task.id, Some(self.run), Some(task.at_ms));
        self.batch.decision(Recorded {
            policy: self.policy,
            id,
            run,
            at_ms,
            met,
            is_rerun: task.id.is_rerun,
            truth: Some(task.right),
            case: &task.case,
            decision,
        });
    }

    #[inline]
    fn event(&mut self, at_ms: u64, event: Event) {
        let (batch, run) = (&mut self.batch, self.run);
        match event {
            Event::Reviewed { task, verdict, released, channels, .. } => {
                batch.review(task, Some(at_ms), verdict, released, channels)
            }
            Event::LedgerFailed(task) => batch.undelivered(task, Some(at_ms), EnumSet::empty()),
            Event::Sent { task, missed, .. } if !missed.is_empty() => {
                batch.undelivered(task, Some(at_ms), missed)
            }
            Event::Unanswered(task, cause) => {
                batch.push(RecordType::Unanswered, |record| {
                    _ = record.field("id", task).field("at_ms", at_ms).field("cause", cause)
                });
            }
            Event::Monitored { mii, state } => {
                batch.push(RecordType::Monitor, |record| {
                    _ = record.field("run", run).field("at_ms", at_ms).field("mii", mii).field("state", state)
                });
            }
            Event::Resumed => batch.resume(Some(run), Some(at_ms)),
            Event::Sent { .. } | Event::Recorded(_) => {}
        }
    }

    fn run_ended(&mut self, run: u64) {
        self.run = run + 2;
    }
}
