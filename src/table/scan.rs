//! Reads a table of any format in batches, on all threads and in flat memory.

use super::batch::{Batch, Place};
use super::formats::{self, BatchTasks};
use super::input::{Input, Part};
use super::request::{ColumnRequest, Wanted};
use crate::error::{Error, InFile, Result};
use crate::job::Watch;
use crate::parallel::map_in_order;
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::sync::Arc;

/// A longer table is refused.
pub(super) const ROWS_MAX: usize = 50_000_000;

pub(super) fn too_many_rows() -> Error {
    super::past_limit("the table has more rows than the limit of 50 million")
        .fix("take a random sample of it")
}

/// Runs `work` on each batch of rows, on all threads, and hands the results to `sink` in the table's order.
pub fn scan<U>(
    input: &Input,
    wanted: &[Wanted],
    watch: &Watch,
    work: impl Fn(Batch) -> Result<U> + Sync,
    sink: impl FnMut(U) -> Result<()> + Send,
) -> Result<()> {
    Scan::new(input, wanted).run(watch, work, sink)
}

/// As [`scan`], but a row with the wrong number of cells, or a line that is not a JSON object, is
/// delivered with its [`Batch::fault`], and the reading goes on.
pub fn scan_past_faults<U>(
    input: &Input,
    wanted: &[Wanted],
    watch: &Watch,
    work: impl Fn(Batch) -> Result<U> + Sync,
    sink: impl FnMut(U) -> Result<()> + Send,
) -> Result<()> {
    Scan { keeps_faults: true, ..Scan::new(input, wanted) }.run(watch, work, sink)
}

/// Every column of a table with a header, as a JSON object of lists. A CSV's cells are all text.
pub fn read_values(input: &Input, watch: &Watch) -> Result<Map<String, Value>> {
    let mut columns = Map::new();
    Scan { everything: true, ..Scan::new(input, &[]) }.run(watch, Ok, |batch| {
        for column in 0..batch.columns.len() {
            if let Value::Array(values) =
                columns.entry(batch.name(column)).or_insert(Value::Array(Vec::new()))
            {
                values.extend((0..batch.len()).map(|row| batch.cell(column, row).to_json()));
            }
        }
        Ok(())
    })?;
    Ok(columns)
}

pub(super) struct Scan<'a> {
    pub input: &'a Input,
    pub wanted: &'a [Wanted],
    /// Whether every column of the table follows the wanted ones.
    pub everything: bool,
    pub keeps_faults: bool,
}

/// One row with its cells as text, each under its column's name.
pub(super) struct PickedRow {
    pub file: String,
    pub place: Place,
    pub cells: Vec<(String, String)>,
}

impl<'a> Scan<'a> {
    pub fn new(input: &'a Input, wanted: &'a [Wanted]) -> Self {
        Self { input, wanted, everything: false, keeps_faults: false }
    }

    /// The first batch that has rows, or an empty one.
    pub fn first(&self) -> Result<Batch> {
        for task in self.input.parts()?.iter().flat_map(|part| self.tasks(part)) {
            let batch = task?()?;
            if !batch.is_empty() {
                return Ok(batch);
            }
        }
        Ok(Batch::default())
    }

    pub fn run<U>(
        &self,
        watch: &Watch,
        work: impl Fn(Batch) -> Result<U> + Sync,
        mut sink: impl FnMut(U) -> Result<()> + Send,
    ) -> Result<()> {
        let parts = self.input.parts()?;
        let tasks_of =
            |(part, content)| self.tasks(content).enumerate().map(move |(index, task)| (part, index, task));
        let tasks = parts.iter().enumerate().flat_map(tasks_of);
        // For each part that has rows, which of the wanted columns they have. JSON has no header to say so.
        let mut found: Vec<Vec<bool>> = vec![Vec::new(); parts.len()];
        let (mut rows, mut rows_of) = (0, vec![0; parts.len()]);
        map_in_order(
            tasks,
            |(part, index, task)| {
                watch.check()?;
                let batch = task?()?;
                let has: Vec<_> = (0..self.wanted.len()).map(|column| batch.has(column)).collect();
                let length = batch.len();
                if length == 0 {
                    return Ok(None);
                }
                // A misspelled key makes every cell blank, and that is the better thing to tell.
                let result = work(batch).map_err(|error| match index {
                    0 => self.missing(&parts[part], &has).unwrap_or(error),
                    _ => error,
                })?;
                Ok(Some((part, length, has, result)))
            },
            |done| {
                let Some((part, length, has, result)) = done else { return Ok(()) };
                rows += length;
                rows_of[part] += length;
                if rows > ROWS_MAX {
                    return Err(too_many_rows().in_file(self.input.name()));
                }
                found[part].resize(has.len(), false);
                found[part].iter_mut().zip(has).for_each(|(found, has)| *found |= has);
                sink(result)
            },
        )?;
        let with_rows: Vec<_> =
            parts.iter().zip(&rows_of).filter(|(_, rows)| **rows > 0).map(|(part, _)| part).collect();
        super::copies::refuse_twins(&with_rows)?;
        parts.iter().zip(found).find_map(|(part, found)| self.missing(part, &found)).map_or(Ok(()), Err)
    }

    /// The error for the first required column that was not found.
    fn missing(&self, part: &Part, found: &[bool]) -> Option<Error> {
        let (wanted, _) =
            self.wanted.iter().zip(found).find(|(wanted, found)| wanted.is_required() && !**found)?;
        Some(super::sample::missing(&self.input.only(part), wanted).in_file(&part.name))
    }

    /// The work of reading one part, in pieces that each give a batch of the wanted columns.
    fn tasks(&self, part: &Part) -> BatchTasks {
        let Self { everything, keeps_faults, .. } = *self;
        let (wanted, constants) = (self.wanted.to_vec(), part.partitions.clone());
        let request = Arc::new(ColumnRequest { wanted, everything, keeps_faults, constants });
        let file: Arc<str> = part.name.as_str().into();
        let tasks = formats::open(&part.content, self.input.rows.as_deref(), &request)
            .unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        Box::new(tasks.map(move |task| {
            let (task, request, file) = (task.in_file(&*file)?, request.clone(), file.clone());
            formats::task(move || {
                let batch = task().and_then(|batch| request.arrange(batch)).in_file(&*file)?;
                Ok(Batch { file, ..batch })
            })
        }))
    }

    /// The rows with these numbers, from 0, in the order given.
    pub fn pick(&self, rows: &[usize], watch: &Watch) -> Result<Vec<PickedRow>> {
        let mut sorted = rows.to_vec();
        sorted.sort_unstable();
        let (mut picked, mut start) = (HashMap::new(), 0);
        self.run(watch, Ok, |batch| {
            let from = sorted.partition_point(|row| *row < start);
            for row in sorted[from..].iter().take_while(|row| **row < start + batch.len()) {
                let cell =
                    |column| (batch.name(column).into(), batch.cell(column, row - start).text().into());
                let cells: Vec<_> = (0..batch.columns.len()).map(cell).collect();
                picked.insert(*row, (batch.file.clone(), batch.place(row - start), cells));
            }
            start += batch.len();
            Ok(())
        })?;
        let changed = || Error::new("the table changed while it was being read").in_file(self.input.name());
        let row = |row| {
            let (file, place, cells) = picked.get(row).ok_or_else(changed)?;
            Ok(PickedRow { file: file.to_string(), place: *place, cells: cells.clone() })
        };
        rows.iter().map(row).collect()
    }
}

/// Whether the table's first rows have this column or path.
pub fn has_column(input: &Input, name: &str) -> Result<bool> {
    let batch = Scan::new(input, &[Wanted::optional(name)]).first()?;
    Ok(!batch.is_empty() && batch.has(0))
}
