//! Some rows of a table, in the one form that every format is read into.

use super::cell::Cell;
use crate::error::{Error, Result};
use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

const TEXT_BYTES_MAX: usize = 1 << 30;

/// Where a row is in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// The line on which it starts, from 1.
    Line(u64),
    /// Its number among the rows, from 1, or in a sheet the number that the sheet shows.
    Row(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, "line {number}"),
            Self::Row(number) => write!(f, "row {number}"),
        }
    }
}

/// A cell as a batch stores it.
#[cfg_attr(not(feature = "tables"), expect(dead_code))]
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slot {
    /// The row has no such key, which only JSON allows.
    Absent,
    Null,
    Bool(bool),
    Integer(i64),
    Number(f64),
    /// A stretch of the batch's text.
    Text(u32, u32),
}

impl Slot {
    pub fn text(range: Range<usize>) -> Self {
        Self::Text(range.start as u32, range.end as u32)
    }

    #[inline]
    pub fn cell(self, text: &[u8]) -> Cell<'_> {
        match self {
            Self::Absent | Self::Null => Cell::Blank,
            Self::Bool(value) => Cell::Bool(value),
            Self::Integer(value) => Cell::Integer(value),
            Self::Number(value) => Cell::Number(value),
            Self::Text(start, end) => Cell::Text(&text[start as usize..end as usize]),
        }
    }

    /// Adds a cell's text to a batch's.
    pub fn store(cell: &[u8], text: &mut Vec<u8>) -> Result<Self> {
        if text.len() + cell.len() > TEXT_BYTES_MAX {
            return Err(super::past_limit("a stretch of rows holds more text than the limit of 1 GiB"));
        }
        text.extend_from_slice(cell);
        Ok(Self::text(text.len() - cell.len()..text.len()))
    }
}

#[derive(Clone)]
pub(super) struct Column {
    /// As the table spells it.
    pub name: String,
    /// One for each row, or none if these rows lack the column.
    pub slots: Vec<Slot>,
}

/// Consecutive rows of one file. Its columns are numbered in the order in which they were asked for.
#[derive(Default)]
pub struct Batch {
    pub(super) file: Arc<str>,
    pub(super) places: Vec<Place>,
    pub(super) columns: Vec<Column>,
    pub(super) text: Vec<u8>,
    /// The rows that could not be read, in order, each with the reason.
    pub(super) faults: Vec<(usize, String)>,
    /// Whether its one row is a whole JSON file.
    pub(super) is_one_document: bool,
}

impl Batch {
    /// How many rows it holds.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Whether it holds no rows.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The file that the rows are in.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Where a row is in that file.
    pub fn place(&self, row: usize) -> Place {
        self.places[row]
    }

    /// Why a row could not be read, in [`scan_past_faults`](super::scan_past_faults). Its cells are blank.
    pub fn fault(&self, row: usize) -> Option<&str> {
        let index = self.faults.binary_search_by_key(&row, |(row, _)| *row).ok()?;
        Some(&self.faults[index].1)
    }

    /// Whether these rows have the column. In JSON, that is whether any of them has the key.
    pub fn has(&self, column: usize) -> bool {
        !self.columns[column].slots.is_empty()
    }

    /// A column's name, as the table spells it.
    pub fn name(&self, column: usize) -> &str {
        &self.columns[column].name
    }

    /// A cell as text, or `None` if it is absent, null or empty. Lists and objects come as JSON, and
    /// dates and times as in RFC 3339.
    pub fn text(&self, column: usize, row: usize) -> Option<Cow<'_, str>> {
        Some(self.cell(column, row).text()).filter(|text| !text.is_empty())
    }

    #[inline]
    pub(super) fn cell(&self, column: usize, row: usize) -> Cell<'_> {
        self.columns[column].slots.get(row).map_or(Cell::Blank, |slot| slot.cell(&self.text))
    }

    /// What each cell of a column means.
    #[inline]
    pub(super) fn read<'a, T>(
        &'a self,
        column: usize,
        mut meaning: impl FnMut(Cell<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(self.len());
        for row in 0..self.len() {
            values.push(meaning(self.cell(column, row)).map_err(|error| self.blame(error, column, row))?);
        }
        Ok(values)
    }

    #[cold]
    pub(super) fn blame(&self, error: Error, column: usize, row: usize) -> Error {
        error.at(format!("column `{}`", self.name(column))).at(self.place(row)).in_file(self.file())
    }
}
