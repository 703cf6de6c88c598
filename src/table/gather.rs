//! Gathers a whole table's rows, with the checks that scores and labels share.

use super::columns::in_backticks;
use super::ids::first_repeat;
use super::long::JUDGES_MAX;
use super::parsed::{ColumnPlan, NO_ID, ParsedRows, USUAL_IDS, USUAL_LABELS, blank_id, joint_id};
use super::request::is_same_name;
use super::scan::PickedRow;
use super::{Batch, Input, Key, Need, Wanted, sample};
use crate::error::{Error, InFile, Result};
use crate::job::Watch;
use std::collections::BTreeMap;

/// Scores are held in memory, at eight bytes each.
const SCORES_MAX: usize = 200_000_000;

/// One reading of a table.
pub(super) struct TableReading<'a> {
    pub input: &'a Input,
    pub plan: &'a ColumnPlan<'a>,
    pub watch: &'a Watch,
}

impl TableReading<'_> {
    /// Every row, and the SHA-256 of the stored bytes. `visit` sees each batch, in order.
    pub fn gather(&self, mut visit: impl FnMut(&Batch) + Send) -> Result<(ParsedRows, Option<String>)> {
        if self.plan.columns.scores.len() > JUDGES_MAX {
            return Err(super::past_limit("there are more score columns than the limit of 100"));
        }
        let (mut all, mut has_truth) = (ParsedRows::default(), BTreeMap::new());
        let append = |(parsed, batch): (ParsedRows, Batch)| {
            visit(&batch);
            *has_truth.entry(batch.file.clone()).or_insert(false) |= !parsed.truth_names.is_empty();
            all.append(parsed).in_file(batch.file())?;
            if all.rows * all.scores.len() > SCORES_MAX {
                let error = super::past_limit("the table has more scores than the limit of 200 million");
                return Err(error.fix("take a random sample of its rows").in_file(self.input.name()));
            }
            Ok(())
        };
        let read = || {
            self.plan.scan(self.input).run(self.watch, |batch| Ok((self.plan.read(&batch)?, batch)), append)
        };
        let (read, sha256) = rayon::join(read, || self.input.sha256());
        read?;
        if all.rows == 0 {
            let error = Error::new("the table has no rows").in_file(self.input.name());
            return Err(match &self.input.rows {
                Some(_) => error.fix("check what --rows names"),
                None => error,
            });
        }
        if let Some((file, _)) = has_truth.into_iter().find(|(_, has_truth)| !has_truth)
            && !all.truth_names.is_empty()
            && self.plan.columns.truth.need == Need::Required
        {
            let names = in_backticks(&all.truth_names);
            return Err(Error::new(format!(
                "this file lacks the truth column {names}, which the others have"
            ))
            .fix("give the column the same name in every file, and leave it empty where there are no labels")
            .in_file(&*file));
        }
        if self.plan.id_need == Need::Required {
            self.require_ids(&all)?;
        }
        Ok((all, sha256?))
    }

    fn require_ids(&self, rows: &ParsedRows) -> Result<()> {
        if rows.id_names.is_empty() {
            return Err(self.lacks(
                USUAL_IDS[0],
                "the rows need ids: name their column with --id (in a table of labels, --labels-id)",
            ));
        }
        match rows.ids.iter().position(|id| *id == NO_ID) {
            Some(row) => Err(self.blame(row, &rows.id_names, |_| blank_id())),
            None => Ok(()),
        }
    }

    pub fn require_truth(&self, rows: &ParsedRows) -> Result<()> {
        if rows.truth_names.is_empty() && self.plan.columns.truth.need == Need::Required {
            return Err(self.lacks(
                USUAL_LABELS[0],
                "name the truth column with --label, or join a table of labels with --labels",
            ));
        }
        Ok(())
    }

    fn lacks(&self, column: &str, fix: &str) -> Error {
        sample::missing(self.input, &Wanted::required(column)).fix(fix).in_file(self.input.name())
    }

    /// Refuses rows that share an id, unless they are in one of these clusters.
    pub fn refuse_repeats(&self, rows: &ParsedRows, cluster: Option<&Key>, fix: &str) -> Result<()> {
        let Some(repeat) = first_repeat(&rows.ids, cluster) else { return Ok(()) };
        let [first, second] = &self.plan.scan(self.input).pick(&repeat.rows, self.watch)?[..] else {
            unreachable!("two rows were asked for");
        };
        let elsewhere = if first.file == second.file { String::new() } else { format!(" of {}", first.file) };
        let cause = format!(
            "the id `{}` in column {} is also on {}{elsewhere}{}. Rows that repeat would count as more evidence than they are, and this table has {} of them",
            id_of(second, &rows.id_names).chars().take(80).collect::<String>(),
            in_backticks(&rows.id_names),
            first.place,
            if cluster.is_some() { ", in another cluster" } else { "" },
            repeat.count,
        );
        Err(Error::new(cause).fix(fix).at(second.place).in_file(&second.file))
    }

    /// An error at a row, made from that row's id. Places are not kept, so the row is looked up again.
    pub fn blame(&self, row: usize, id_names: &[String], error: impl FnOnce(&str) -> Error) -> Error {
        match self.plan.scan(self.input).pick(&[row], self.watch) {
            Ok(rows) => error(&id_of(&rows[0], id_names)).at(rows[0].place).in_file(&rows[0].file),
            Err(error) => error,
        }
    }
}

pub(super) fn id_of(row: &PickedRow, id_names: &[String]) -> String {
    let cell = |name: &String| row.cells.iter().find(|(column, _)| is_same_name(column, name));
    joint_id(id_names.iter().filter_map(cell).map(|(_, text)| text))
}
