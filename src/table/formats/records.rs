//! Splits delimited text into records and cells.
//!
//! The `csv` crate never reports a bad quote: it joins whatever rows follow into one cell. Here a quote
//! that does not close properly is an error, since a row that is lost in silence can change a verdict.

use crate::error::{Error, Result};
use crate::table::cell::number;
use memchr::{memchr, memchr_iter, memrchr};
use std::borrow::Cow;
use std::ops::Range;

const QUOTE_FIX: &str = "put the whole cell in quotes, and double each quote inside it";

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub line_end: u8,
}

/// Where a cell's text is, without the quotes around it.
#[derive(Clone)]
pub(super) struct Field {
    pub range: Range<usize>,
    pub has_doubled_quotes: bool,
}

impl Field {
    pub fn text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let stored = &text[self.range.clone()];
        if !self.has_doubled_quotes {
            return stored.into();
        }
        let mut quotes = 0;
        let is_kept = |byte: &u8| {
            quotes += usize::from(*byte == b'"');
            *byte != b'"' || quotes % 2 == 1
        };
        stored.iter().copied().filter(is_kept).collect::<Vec<_>>().into()
    }
}

/// A cursor over whole records.
pub(super) struct Records<'a> {
    text: &'a [u8],
    dialect: Dialect,
    /// Where the next record starts, and on which line.
    pub position: usize,
    pub next_line: u64,
    /// The record in hand: its cells, where it starts, and on which line.
    pub fields: Vec<Field>,
    start: usize,
    pub line: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], first_line: u64, dialect: Dialect) -> Self {
        Self { text, dialect, position: 0, next_line: first_line, fields: Vec::new(), start: 0, line: 0 }
    }

    /// Moves to the next record that holds anything, if there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        while self.position < self.text.len() {
            self.split().map_err(|error| error.at(format!("line {}", self.line)))?;
            if self.fields.iter().any(|field| !self.is_empty(field)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[inline]
    pub fn is_empty(&self, field: &Field) -> bool {
        self.text[field.range.clone()].iter().all(u8::is_ascii_whitespace)
    }

    /// The record in hand as it is stored.
    #[inline]
    pub fn stored(&self) -> &'a [u8] {
        self.text[self.start..self.position].trim_ascii_end()
    }

    #[inline]
    fn split(&mut self) -> Result<()> {
        self.fields.clear();
        (self.start, self.line) = (self.position, self.next_line);
        let mut at = self.position;
        loop {
            let end = if self.text.get(at) == Some(&b'"') {
                self.quoted_cell(at)?
            } else {
                self.plain_cell(at, at)
            };
            at = end + 1;
            if self.text.get(end) != Some(&self.dialect.delimiter) {
                break;
            }
        }
        self.position = at.min(self.text.len());
        self.next_line += 1;
        Ok(())
    }

    /// Takes the cell that starts at `start` and ends at the first separator from `from` on.
    #[inline]
    fn plain_cell(&mut self, start: usize, from: usize) -> usize {
        let end = from + self.dialect.cell_length(&self.text[from..]);
        let has_return = end > start && self.text[end - 1] == b'\r';
        self.fields.push(Field { range: start..end - usize::from(has_return), has_doubled_quotes: false });
        end
    }

    fn quoted_cell(&mut self, open: usize) -> Result<usize> {
        let close = closing_quote(self.text, open).ok_or_else(unclosed_quote)?;
        let inside = &self.text[open + 1..close];
        let end = close + 1 + self.dialect.cell_length(&self.text[close + 1..]);
        let is_whole = self.text[close + 1..end].trim_ascii().is_empty();
        let is_simple = memchr::memchr2(b'"', self.dialect.line_end, inside).is_none();
        let lines = if is_simple { 0 } else { memchr_iter(self.dialect.line_end, inside).count() as u64 };
        self.next_line += lines;
        if is_whole {
            self.fields.push(Field { range: open + 1..close, has_doubled_quotes: !is_simple });
            Ok(end)
        } else if lines == 0 {
            // The text only begins with a quotation, as in: "Yes," she said.
            Ok(self.plain_cell(open, close))
        } else {
            Err(self.runs_on(self.next_line))
        }
    }

    /// Refuses a record that two stray quotes have made out of several rows.
    ///
    /// Such a record is valid CSV. It shows in that its first and last lines, with the quotes ignored,
    /// are each a whole row, with numbers where the record has numbers.
    #[inline]
    pub fn check_quotes(&self) -> Result<()> {
        if self.next_line - self.line > 1 && self.holds_several_rows() {
            return Err(self.runs_on(self.next_line - 1).at(format!("line {}", self.line)));
        }
        Ok(())
    }

    fn holds_several_rows(&self) -> bool {
        let is_number = |cell: &[u8]| number(&String::from_utf8_lossy(cell)).is_some();
        let is_value = |cell: &[u8]| is_number(cell) || crate::table::cell::Cell::Text(cell).is_blank();
        let numeric: Vec<_> =
            self.fields.iter().map(|field| is_number(&self.text[field.range.clone()])).collect();
        let is_row = |line: &[u8]| {
            let cells: Vec<_> = line.split(|byte| *byte == self.dialect.delimiter).collect();
            let values =
                || cells.iter().zip(&numeric).filter(|(_, numeric)| **numeric).map(|(cell, _)| *cell);
            let has_number = values().any(is_number) || !numeric.contains(&true);
            cells.len() == numeric.len() && has_number && values().all(is_value)
        };
        let lines = self.text[self.start..self.position].split(|byte| *byte == self.dialect.line_end);
        let lines: Vec<_> = lines.filter(|line| !line.trim_ascii().is_empty()).collect();
        match &lines[..] {
            [first, .., last] if numeric.contains(&true) => is_row(first) && is_row(last),
            _ => numeric.len() > 1 && lines.iter().all(|line| is_row(line)),
        }
    }

    fn runs_on(&self, last_line: u64) -> Error {
        Error::new(format!("a quote opens a cell that runs on over other rows, to line {last_line}"))
            .fix(QUOTE_FIX)
    }
}

pub(super) fn unclosed_quote() -> Error {
    Error::new("a quote opens a cell that never closes").fix(QUOTE_FIX)
}

fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

impl Dialect {
    /// The distance to the first delimiter or line end. Most cells are a few bytes, too few to repay
    /// a call of `memchr`, so the first sixteen are compared at once here.
    #[inline]
    fn cell_length(self, text: &[u8]) -> usize {
        use wide::u8x16;
        if let Some(first) = text.first_chunk::<16>() {
            let bytes = u8x16::from(*first);
            let ends =
                bytes.simd_eq(u8x16::splat(self.delimiter)) | bytes.simd_eq(u8x16::splat(self.line_end));
            if let mask @ 1.. = ends.to_bitmask() {
                return mask.trailing_zeros() as usize;
            }
        }
        memchr::memchr2(self.delimiter, self.line_end, text).unwrap_or(text.len())
    }

    /// The length of the whole records at the start of some whole lines: all of them, unless they end
    /// inside a quoted cell.
    pub fn whole_records(self, text: &[u8]) -> usize {
        let (mut at, mut record_start) = (0, 0);
        while let Some(quote) = memchr(b'"', &text[at..]).map(|distance| at + distance) {
            if let Some(end) = memrchr(self.line_end, &text[at..quote]) {
                record_start = at + end + 1;
            }
            let opens_cell = quote == record_start || text[quote - 1] == self.delimiter;
            match if opens_cell { closing_quote(text, quote) } else { Some(quote) } {
                Some(close) => at = close + 1,
                None => return record_start,
            }
        }
        text.len()
    }
}
