//! Turns a long table, with one row for each item and judge, into one row an item.

use super::parsed::ParsedRows;
use super::request::is_same_name;
use super::right::majority;
use super::{Columns, Key, Need};
use crate::error::{Error, Result};
use hashbrown::HashMap;
use itertools::Itertools;

pub(super) const JUDGES_MAX: usize = 100;

/// Which rows of a long table make up each item.
pub(super) struct Items {
    /// Each item's first row.
    pub first_rows: Vec<usize>,
    of_row: Vec<usize>,
    judge: Key,
}

/// Why a long table cannot be widened.
pub(super) enum Unfit {
    /// The id in this row has two of something.
    Clash {
        row: usize,
        what: String,
    },
    Other(Error),
}

impl Items {
    pub fn new(ids: &[u64], judge: Key) -> Self {
        let (mut indexes, mut first_rows) = (HashMap::new(), Vec::new());
        let mut item = |(row, id): (usize, &u64)| {
            *indexes.entry(*id).or_insert_with(|| {
                first_rows.push(row);
                first_rows.len() - 1
            })
        };
        let of_row = ids.iter().enumerate().map(&mut item).collect();
        Self { first_rows, of_row, judge }
    }

    /// Leaves one row an item in `rows` and `keys`, and returns the judge of each score column.
    pub fn widen(
        &self,
        rows: &mut ParsedRows,
        keys: [Option<&mut Key>; 2],
        columns: &Columns,
    ) -> Result<Vec<String>, Unfit> {
        let raters = &columns.truth.columns;
        let mut judges = columns.scores.clone();
        if judges.is_empty() {
            let is_rater = |name: &&String| raters.iter().any(|rater| is_same_name(rater, name));
            judges = self.judge.names.iter().filter(|name| !is_rater(name)).cloned().collect();
        }
        if judges.len() > JUDGES_MAX {
            return Err(Unfit::Other(super::past_limit("the table has more judges than the limit of 100")));
        }
        for key in keys.into_iter().flatten() {
            let of_item = self.settle(|row| Some(key.of_row[row]), "two different groups or clusters")?;
            key.of_row = of_item.into_iter().flatten().collect();
        }
        let values = rows.scores.remove(0);
        rows.scores = judges.iter().map(|judge| self.values_of(judge, &values)).try_collect()?;
        rows.truth = self.settle(|row| rows.truth[row], "two different labels")?;
        let wants_votes = columns.truth.file.is_none() && columns.truth.need != Need::Ignored;
        if wants_votes && rows.truth_names.is_empty() && !raters.is_empty() {
            let votes: Vec<_> = raters.iter().map(|rater| self.values_of(rater, &values)).try_collect()?;
            for (item, truth) in rows.truth.iter_mut().enumerate() {
                let vote = |rater: &Vec<f64>| (!rater[item].is_nan()).then(|| rater[item] == 1.0);
                *truth = majority(votes.iter().map(vote), &mut rows.ties);
            }
            rows.truth_names = raters.clone();
        }
        rows.ids = self.first_rows.iter().map(|row| rows.ids[*row]).collect();
        rows.rows = self.first_rows.len();
        Ok(judges)
    }

    /// The one value that each item's rows agree on.
    fn settle<T: Copy + PartialEq>(
        &self,
        value: impl Fn(usize) -> Option<T>,
        what: &str,
    ) -> Result<Vec<Option<T>>, Unfit> {
        let mut settled = vec![None; self.first_rows.len()];
        for (row, item) in self.of_row.iter().enumerate() {
            if value(row).is_some_and(|value| *settled[*item].get_or_insert(value) != value) {
                return Err(Unfit::Clash { row, what: what.into() });
            }
        }
        Ok(settled)
    }

    fn values_of(&self, name: &str, values: &[f64]) -> Result<Vec<f64>, Unfit> {
        let Some(judge) = self.judge.names.iter().position(|known| is_same_name(known, name)) else {
            return Err(Unfit::Other(Error::unknown("judge", name, self.judge.names.iter().take(40))));
        };
        let mut column = vec![None; self.first_rows.len()];
        for row in self.judge.of_row.iter().positions(|by| *by as usize == judge) {
            if column[self.of_row[row]].replace(values[row]).is_some() {
                return Err(Unfit::Clash { row, what: format!("two scores from `{name}`") });
            }
        }
        Ok(column.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect())
    }
}
