//! One row for each decision, streamed to Parquet or CSV.

use super::frame::{Columns, Frame, ParquetWriter};
use crate::error::Result;
use crate::protocol::*;
use crate::sim::{Event, Listener, Task, TaskId};
use enum_map::EnumMap;
use enumset::{EnumSet, EnumSetType};
use std::borrow::Cow;
use std::io::Write;

pub(crate) struct Row {
    pub id: String,
    pub run: Option<u64>,
    pub at_ms: Option<u64>,
    pub truth: Option<bool>,
    pub human: Option<Verdict>,
    origin: Origin,
    domain: Option<String>,
    scores: EnumMap<Engine, Option<Score>>,
    decision: Decision,
}

impl Row {
    pub fn new(id: String, case: &Case, decision: &Decision) -> Self {
        let retried = decision.flags.contains(Flag::Retried);
        let score = |engine, first: Option<Score>| {
            first
                .or(case.retries[engine].filter(|_| retried))
                .filter(|_| decision.panel.asked.contains(engine))
        };
        let (origin, domain, scores) = (case.origin, case.domain.map(Into::into), case.engines.map(score));
        Self {
            id,
            run: None,
            at_ms: None,
            truth: None,
            human: None,
            origin,
            domain,
            scores,
            decision: *decision,
        }
    }
}

/// Gathers a stretch of a simulation's rows.
#[derive(Default)]
pub(crate) struct Rows {
    pub rows: Vec<Row>,
    /// The tasks of the run in hand, which are the last rows.
    open: Vec<TaskId>,
}

impl Listener<'_> for Rows {
    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        let (run, at_ms, truth) = (Some(task.id.run + 1), Some(task.at_ms), Some(task.right));
        self.rows.push(Row { run, at_ms, truth, ..Row::new(task.id.text(), &task.case, decision) });
        self.open.push(task.id);
    }

    fn event(&mut self, _: u64, event: Event) {
        if let Event::Reviewed { task, verdict, .. } = event
            && let Some((row, _)) =
                self.rows.iter_mut().rev().zip(self.open.iter().rev()).find(|(_, id)| **id == task)
        {
            row.human = Some(verdict);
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

fn frame(rows: &[Row]) -> Frame {
    let columns = Columns::of(rows)
        .text("id", |row| Some(row.id.clone()))
        .count("run", |row| row.run)
        .count("at_ms", |row| row.at_ms)
        .text("kind", |row| row.origin.kind().map(Name::name))
        .text("risk", |row| Some(row.origin.risk().name()))
        .text("intent", |row| row.decision.route.map(|route| route.intent.name()))
        .text("domain", |row| row.domain.clone())
        .text("routed_tier", |row| row.decision.route.map(|route| route.tier.name()))
        .text("tier", |row| row.decision.tier.map(Name::name));
    (Engine::ALL.iter().fold(columns, |columns, engine| {
        columns.number(engine.name(), |row| row.scores[*engine].map(Score::to_f64))
    }))
    .number("consensus", |row| row.decision.scoring.map(|scoring| scoring.consensus.to_f64()))
    .number("gi", |row| row.decision.gi().map(Score::to_f64))
    .number("threshold", |row| row.decision.scoring.map(|scoring| scoring.threshold.to_f64()))
    .number("mii", |row| row.decision.integrity.map(|integrity| integrity.mii.to_f64()))
    .text("decision", |row| Some(row.decision.outcome.name()))
    .text("reasons", |row| joined(row.decision.reasons))
    .text("flags", |row| joined(row.decision.flags))
    .text("action", |row| Some(row.decision.action.name()))
    .text("human", |row| row.human.map(Name::name))
    .switch("released", |row| row.decision.released(row.human))
    .text("channels", |row| joined(row.decision.channels(row.human)))
    .switch("correct", |row| row.truth)
    .finish()
}

pub(crate) fn csv(rows: &[Row], with_header: bool) -> Vec<u8> {
    frame(rows).csv(with_header)
}

/// Rows in the form in which [`Parquet`] takes them, made on any thread.
pub(crate) struct RowGroup(Frame);

impl RowGroup {
    pub fn new(rows: &[Row]) -> Result<Self> {
        Ok(Self(frame(rows)))
    }
}

pub(crate) struct Parquet<W: Write>(ParquetWriter<W>);

impl<W: Write> Parquet<W> {
    pub fn new(out: W) -> Result<Self> {
        ParquetWriter::new(out, &frame(&[])).map(Self)
    }

    pub fn write(&mut self, rows: &RowGroup) -> Result<()> {
        self.0.write(&rows.0)
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish()
    }
}
