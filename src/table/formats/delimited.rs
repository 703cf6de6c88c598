//! CSV and its relatives. The delimiter is the one under which some row reads as the header.

use super::header::{self, HEADER_WITHIN_ROWS, Top};
use super::records::{Dialect, Field, Records, unclosed_quote};
use super::{BatchTasks, task};
use crate::error::{Error, Result};
use crate::files::{Block, Blocks, LINE_BYTES_MAX};
use crate::table::batch::{Batch, Column, Place, Slot};
use crate::table::request::ColumnRequest;
use crate::words::counted;
use std::io::Read;
use std::sync::Arc;

const DELIMITERS: [u8; 4] = *b",;\t|";
const COLUMNS_MAX: usize = 20_000;

struct CsvHeader {
    dialect: Dialect,
    width: usize,
    /// The columns to deliver, each with its position.
    taken: Vec<(usize, String)>,
    /// The cells that a row must have, for the last column that was asked for by name.
    width_min: usize,
    /// The header as it is stored, which files that were joined end to end repeat.
    stored: Vec<u8>,
}

pub(super) fn open(reader: impl Read + Send + 'static, request: &Arc<ColumnRequest>) -> Result<BatchTasks> {
    let mut blocks = Blocks::new(reader);
    let mut first = blocks.next().ok_or_else(|| Error::new("the table is empty"))??;
    let header = Arc::new(CsvHeader::take_from(&mut first, request)?);
    let blocks = std::iter::once(Ok(first)).chain(blocks);
    let records = WholeRecords { blocks, dialect: header.dialect, unfinished: None };
    let request = request.clone();
    Ok(Box::new(records.map(move |block| {
        let (block, header, request) = (block?, header.clone(), request.clone());
        task(move || header.read(block, &request))
    })))
}

impl CsvHeader {
    /// Finds the header in a file's first block, and leaves only the rows under it there.
    fn take_from(block: &mut Block, request: &ColumnRequest) -> Result<Self> {
        let dialects = DELIMITERS.map(|delimiter| Dialect { delimiter, line_end: block.line_end });
        let tops = dialects.map(|dialect| top(block, dialect));
        let found = header::find(&tops, request)?;
        let (dialect, names) = (dialects[found.top], &tops[found.top][found.row].1);
        let mut records = Records::new(&block.bytes, block.first_line, dialect);
        for _ in 0..=found.row {
            records.advance()?;
        }
        let taken = names.iter().cloned().enumerate().filter(|(_, name)| request.takes(name)).collect();
        let width_min = names.iter().rposition(|name| request.names(name)).map_or(0, |last| last + 1);
        let header = Self { dialect, width: names.len(), taken, width_min, stored: records.stored().into() };
        let (end, next_line) = (records.position, records.next_line);
        block.bytes.drain(..end);
        block.first_line = next_line;
        Ok(header)
    }

    fn read(&self, block: Block, request: &ColumnRequest) -> Result<Batch> {
        let mut text = block.bytes;
        let rows_max = memchr::memchr_iter(self.dialect.line_end, &text).count() + 1;
        let rows_likely = rows_max.min(text.len() / self.width + 1);
        let new_column =
            |(_, name): &(_, String)| Column { name: name.clone(), slots: Vec::with_capacity(rows_likely) };
        let mut columns: Vec<_> = self.taken.iter().map(new_column).collect();
        let (mut places, mut unquoted, mut faults) =
            (Vec::with_capacity(rows_likely), Vec::new(), Vec::new());
        let mut records = Records::new(&text, block.first_line, self.dialect);
        while records.advance()? {
            if records.stored() == self.stored {
                continue;
            }
            records.check_quotes()?;
            if records.fields.len() != self.width
                && let Err(error) = self.check_width(&records, &text)
            {
                request.note_fault(&mut faults, places.len(), error)?;
                records.fields.clear();
            }
            places.push(Place::Line(records.line));
            for (column, (position, _)) in columns.iter_mut().zip(&self.taken) {
                column.slots.push(match records.fields.get(*position) {
                    None => Slot::Null,
                    Some(Field { range, has_doubled_quotes: false }) => Slot::text(range.clone()),
                    Some(field) => {
                        let start = text.len() + unquoted.len();
                        unquoted.extend_from_slice(&field.text(&text));
                        Slot::text(start..text.len() + unquoted.len())
                    }
                });
            }
        }
        text.append(&mut unquoted);
        Ok(Batch { places, columns, text, faults, ..Batch::default() })
    }

    /// A row may end in extra empty cells, or lack last cells that are not needed.
    #[cold]
    fn check_width(&self, records: &Records, text: &[u8]) -> Result<()> {
        let cells = &records.fields;
        let overflows = cells.iter().skip(self.width).any(|field| !records.is_empty(field));
        // Stray quotes may have joined two cells, and moved the later ones into the wrong columns.
        let may_be_shifted = cells.len() < self.width
            && cells.iter().any(|field| text[field.range.clone()].contains(&self.dialect.delimiter));
        if !overflows && !may_be_shifted && cells.len() >= self.width_min {
            return Ok(());
        }
        let error = Error::new(format!(
            "the row has {}, and the header has {}",
            counted(cells.len(), "cell"),
            self.width
        ));
        let fix = if overflows {
            "put quotes around a cell that holds the delimiter, and name every column in the header (in R, row.names=FALSE)"
        } else {
            "give every row all its cells, and remove any note under the table"
        };
        Err(error.fix(fix).at(Place::Line(records.line)))
    }
}

fn top(block: &Block, dialect: Dialect) -> Top {
    let (mut records, mut top) = (Records::new(&block.bytes, block.first_line, dialect), Top::new());
    while top.len() < HEADER_WITHIN_ROWS
        && matches!(records.advance(), Ok(true))
        && records.fields.len() <= COLUMNS_MAX
    {
        let name = |field: &Field| String::from_utf8_lossy(&field.text(&block.bytes)).trim().to_owned();
        top.push((Place::Line(records.line), records.fields.iter().map(name).collect()));
    }
    top
}

/// Turns blocks of whole lines into blocks of whole records, since a quoted cell may hold line ends.
struct WholeRecords<I> {
    blocks: I,
    dialect: Dialect,
    unfinished: Option<Block>,
}

impl<I: Iterator<Item = Result<Block>>> Iterator for WholeRecords<I> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut block = match (self.unfinished.take(), self.blocks.next()) {
            (Some(long), _) if long.bytes.len() > LINE_BYTES_MAX => {
                return Some(Err(unclosed_quote().at(Place::Line(long.first_line))));
            }
            (_, Some(Err(error))) => return Some(Err(error)),
            (last, None) => return last.map(Ok),
            (None, Some(Ok(block))) => block,
            (Some(mut start), Some(Ok(block))) => {
                start.bytes.extend_from_slice(&block.bytes);
                start
            }
        };
        let bytes = block.bytes.split_off(self.dialect.whole_records(&block.bytes));
        if !bytes.is_empty() {
            let lines = memchr::memchr_iter(block.line_end, &block.bytes).count() as u64;
            self.unfinished =
                Some(Block { first_line: block.first_line + lines, bytes, line_end: block.line_end });
        }
        Some(Ok(block))
    }
}
