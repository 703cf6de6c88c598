//! One row for each decision, streamed to Parquet or CSV.

use super::frame::{Columns, Frame, ParquetWriter};
use crate::error::Result;
use crate::ledger::Signoff;
use crate::life::Life;
use crate::policy::Policy;
use crate::protocol::*;
use crate::sim::{Listener, Task, TaskId};
use enumset::{EnumSet, EnumSetType};
use std::borrow::Cow;
use std::io::Write;

/// A decision, and what became of it.
pub(crate) struct DecisionRow {
    pub id: String,
    pub run: Option<u64>,
    pub at_ms: Option<u64>,
    pub truth: Option<bool>,
    pub requester: Option<String>,
    /// Without its prompt and its domain.
    pub case: Case<'static>,
    domain: Option<String>,
    pub decision: Decision,
    pub life: Life,
    /// Only a ledger says who reviewed, and when.
    pub review: Option<Box<RecordedReview>>,
}

pub(crate) struct RecordedReview {
    pub signoff: Signoff,
    pub at_ms: Option<u64>,
}

impl DecisionRow {
    pub fn new(policy: &Policy, id: String, case: &Case, decision: &Decision) -> Self {
        Self {
            id,
            run: None,
            at_ms: None,
            truth: None,
            requester: None,
            case: case.without_text(),
            domain: case.domain.map(Into::into),
            decision: *decision,
            life: Life::begin(policy, decision),
            review: None,
        }
    }

    /// The answer that the engine gave, if it was asked.
    fn score(&self, engine: Engine) -> Option<Score> {
        let retry = self.case.retries[engine].filter(|_| self.decision.flags.contains(Flag::Retried));
        self.case.engines[engine].or(retry).filter(|_| self.decision.panel.asked.contains(engine))
    }
}

/// Gathers a stretch of a simulation's rows.
pub(crate) struct Rows<'a> {
    policy: &'a Policy,
    pub rows: Vec<DecisionRow>,
    /// The tasks of the run in hand, which are the last rows.
    open: Vec<TaskId>,
}

impl<'a> Rows<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        Self { policy, rows: Vec::new(), open: Vec::new() }
    }
}

impl Listener<'_> for Rows<'_> {
    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        let (run, at_ms, truth) = (Some(task.id.run + 1), Some(task.at_ms), Some(task.right));
        self.rows.push(DecisionRow {
            run,
            at_ms,
            truth,
            ..DecisionRow::new(self.policy, task.id.text(), &task.case, decision)
        });
        self.open.push(task.id);
    }

    fn lived(&mut self, task: TaskId, _: bool, life: &Life) {
        let mut newest_first = self.rows.iter_mut().rev().zip(self.open.iter().rev());
        if let Some((row, _)) = newest_first.find(|(_, id)| **id == task) {
            row.life = *life;
        }
    }

    fn run_ended(&mut self, _: u64) {
        self.open.clear();
    }
}

fn joined<T: Name + EnumSetType>(set: EnumSet<T>) -> Option<Cow<'static, str>> {
    Some(if set.len() > 1 {
        set.iter().map(Name::name).collect::<Vec<_>>().join(" ").into()
    } else {
        set.iter().next().map_or("", Name::name).into()
    })
}

fn frame(policy: &Policy, rows: &[&DecisionRow]) -> Frame {
    let columns = Columns::of(rows)
        .text("id", |row| Some(&row.id))
        .count("run", |row| row.run)
        .count("at_ms", |row| row.at_ms)
        .text("kind", |row| row.case.origin.kind().map(|kind| policy.kinds.name(kind)))
        .text("risk", |row| Some(row.case.origin.risk().name()))
        .text("intent", |row| row.decision.route.map(|route| route.intent.name()))
        .text("domain", |row| row.domain.as_ref())
        .text("routed_tier", |row| row.decision.route.map(|route| route.tier.name()))
        .text("tier", |row| row.decision.tier.map(Name::name));
    (policy.engines.iter().fold(columns, |columns, engine| {
        columns.number(policy.engines.name(engine), |row| row.score(engine).map(Score::to_f64))
    }))
    .number("consensus", |row| row.decision.scoring.map(|scoring| scoring.consensus.to_f64()))
    .number("gi", |row| row.decision.gi().map(Score::to_f64))
    .number("threshold", |row| row.decision.scoring.map(|scoring| scoring.threshold.to_f64()))
    .number("mii", |row| row.decision.integrity.map(|integrity| integrity.mii.to_f64()))
    .text("decision", |row| Some(row.decision.outcome.name()))
    .text("reasons", |row| joined(row.decision.reasons))
    .text("flags", |row| joined(row.decision.flags))
    .text("action", |row| Some(row.decision.action.name()))
    .text("human", |row| row.life.verdict().map(Name::name))
    .switch("released", |row| row.life.is_released())
    .text("channels", |row| joined(row.life.reached()))
    .switch("correct", |row| row.truth)
    .switch("recorded", |row| row.life.is_recorded())
    .text("missed_channels", |row| joined(row.life.missed()))
    .text("requester", |row| row.requester.as_ref())
    .text("reviewer", |row| row.review.as_ref()?.signoff.reviewer.as_ref())
    .text("answer", |row| row.review.as_ref()?.signoff.answer.as_ref())
    .finish()
}

pub(crate) fn csv_header(policy: &Policy) -> Vec<u8> {
    frame(policy, &[]).csv(true)
}

pub(crate) fn csv(policy: &Policy, rows: &[&DecisionRow]) -> Vec<u8> {
    frame(policy, rows).csv(false)
}

/// Rows in the form in which [`Parquet`] takes them, made on any thread.
pub(crate) struct RowGroup(Frame);

impl RowGroup {
    pub fn new(policy: &Policy, rows: &[DecisionRow]) -> Self {
        Self::of(policy, &Vec::from_iter(rows))
    }

    pub fn of(policy: &Policy, rows: &[&DecisionRow]) -> Self {
        Self(frame(policy, rows))
    }
}

pub(crate) struct Parquet<W: Write>(ParquetWriter<W>);

impl<W: Write> Parquet<W> {
    pub fn new(policy: &Policy, out: W) -> Result<Self> {
        ParquetWriter::new(out, &frame(policy, &[])).map(Self)
    }

    pub fn write(&mut self, rows: &RowGroup) -> Result<()> {
        self.0.write(&rows.0)
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}
