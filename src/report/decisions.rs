//! One row for each decision, streamed to Parquet or CSV.

use super::frame::{Columns, Frame, ParquetWriter};
use crate::error::Result;
use crate::life::Life;
use crate::policy::Policy;
use crate::protocol::*;
use crate::sim::{Listener, Task, TaskId};
use enum_map::EnumMap;
use enumset::{EnumSet, EnumSetType};
use std::borrow::Cow;
use std::io::Write;

pub(crate) struct Row {
    pub id: String,
    pub run: Option<u64>,
    pub at_ms: Option<u64>,
    pub truth: Option<bool>,
    pub life: Life,
    origin: Origin,
    domain: Option<String>,
    scores: EnumMap<Engine, Option<Score>>,
    decision: Decision,
}

impl Row {
    pub fn new(id: String, case: &Case, decision: &Decision, life: Life) -> Self {
        let retried = decision.flags.contains(Flag::Retried);
        let score = |engine, first: Option<Score>| {
            first
                .or(case.retries[engine].filter(|_| retried))
                .filter(|_| decision.panel.asked.contains(engine))
        };
        let (origin, domain, scores) = (case.origin, case.domain.map(Into::into), case.engines.map(score));
        Self { id, run: None, at_ms: None, truth: None, life, origin, domain, scores, decision: *decision }
    }
}

/// Gathers a stretch of a simulation's rows.
pub(crate) struct Rows<'a> {
    policy: &'a Policy,
    pub rows: Vec<Row>,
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
        self.rows.push(Row {
            run,
            at_ms,
            truth,
            ..Row::new(task.id.text(), &task.case, decision, Life::begin(self.policy, decision))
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

fn frame(policy: &Policy, rows: &[Row]) -> Frame {
    let columns = Columns::of(rows)
        .text("id", |row| Some(row.id.clone()))
        .count("run", |row| row.run)
        .count("at_ms", |row| row.at_ms)
        .text("kind", |row| row.origin.kind().map(|kind| policy.kinds.name(kind).to_owned()))
        .text("risk", |row| Some(row.origin.risk().name()))
        .text("intent", |row| row.decision.route.map(|route| route.intent.name()))
        .text("domain", |row| row.domain.clone())
        .text("routed_tier", |row| row.decision.route.map(|route| route.tier.name()))
        .text("tier", |row| row.decision.tier.map(Name::name));
    (policy.engines.iter().fold(columns, |columns, engine| {
        columns.number(policy.engines.name(engine), |row| row.scores[engine].map(Score::to_f64))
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
    .finish()
}

pub(crate) fn csv(policy: &Policy, rows: &[Row], with_header: bool) -> Vec<u8> {
    frame(policy, rows).csv(with_header)
}

/// Rows in the form in which [`Parquet`] takes them, made on any thread.
pub(crate) struct RowGroup(Frame);

impl RowGroup {
    pub fn new(policy: &Policy, rows: &[Row]) -> Self {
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
