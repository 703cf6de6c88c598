//! CSV and its relatives. The header is the first line that, split at some delimiter, holds the
//! wanted columns, so neither a title above it nor semicolons need an option.

use super::{Cell, Columns, Rows};
use crate::error::{Error, Result};
use crate::files;
use csv::ByteRecord;
use rayon::prelude::*;

const HEADER_WITHIN_ROWS: usize = 50;
const PIECE_BYTES: usize = 1 << 20;

struct Header {
    delimiter: u8,
    width: usize,
    positions: Vec<usize>,
    /// Where the rows begin.
    end: usize,
}

pub(super) fn read<'a>(text: &str, columns: &'a Columns) -> Result<Vec<Rows<'a>>> {
    let text = text.as_bytes();
    let header = find_header(text, columns)?;
    let pieces: Vec<_> = pieces(text, header.end)
        .into_par_iter()
        .map(|piece| read_piece(text, piece, &header, columns))
        .collect();
    pieces.into_iter().collect()
}

fn reader(text: &[u8], delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text)
}

/// The line on which a record starts. The reader's position is before any blank lines.
fn line_of(text: &[u8], offset: usize, record: &ByteRecord) -> String {
    let start = offset + record.position().map_or(0, |position| position.byte() as usize);
    let blank = text[start..].iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
    format!("line {}", files::line_at(text, start + blank))
}

fn find_header(text: &[u8], columns: &Columns) -> Result<Header> {
    let top = &text[..text.len().min(files::LINE_BYTES_MAX)];
    let mut widest = (0, Error::new("the table has no header"));
    for delimiter in *b",;\t|" {
        let (mut reader, mut record) = (reader(top, delimiter), ByteRecord::new());
        for _ in 0..HEADER_WITHIN_ROWS {
            if !matches!(reader.read_byte_record(&mut record), Ok(true)) || record.len() > 20_000 {
                break;
            }
            let names: Vec<_> =
                record.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
            let filled = names.iter().filter(|name| !name.is_empty()).count();
            match columns.positions(&names) {
                Ok(positions) => {
                    return Ok(Header {
                        delimiter,
                        width: names.len(),
                        positions,
                        end: reader.position().byte() as usize,
                    });
                }
                Err(error) if filled > widest.0 => widest = (filled, error.at(line_of(text, 0, &record))),
                Err(_) => {}
            }
        }
    }
    Err(widest.1)
}

/// Splits the rows at line ends. With a quote anywhere, a line end might be inside a cell.
fn pieces(text: &[u8], mut start: usize) -> Vec<std::ops::Range<usize>> {
    let step = if memchr::memchr(b'"', &text[start..]).is_some() { text.len() } else { PIECE_BYTES };
    let mut pieces = Vec::new();
    while start < text.len() {
        let least = (start + step).min(text.len());
        let end = memchr::memchr(b'\n', &text[least..]).map_or(text.len(), |further| least + further + 1);
        pieces.push(std::mem::replace(&mut start, end)..end);
    }
    pieces
}

fn read_piece<'a>(
    text: &[u8],
    piece: std::ops::Range<usize>,
    header: &Header,
    columns: &'a Columns,
) -> Result<Rows<'a>> {
    let (mut reader, mut record) = (reader(&text[piece.clone()], header.delimiter), ByteRecord::new());
    let mut rows = Rows::new(columns);
    let needed = header.positions.iter().max().map_or(0, |last| last + 1);
    while reader.read_byte_record(&mut record).map_err(Error::new)? {
        if record.as_slice().trim_ascii().is_empty() {
            continue;
        }
        let overflows = record.len() > header.width
            && record.iter().skip(header.width).any(|cell| !cell.trim_ascii().is_empty());
        let pushed = if record.len() < needed || overflows {
            Err(Error::new(format!(
                "the row has {} cells, and the header has {}",
                record.len(),
                header.width
            )))
        } else if swallowed_rows(&record, &text[piece.start..], reader.position()) {
            Err(Error::new("a quoted cell runs on over other rows").fix("close the quote, or double it"))
        } else {
            rows.push(|column| Cell(record[header.positions[column]].into()))
        };
        pushed.map_err(|error| error.at(line_of(text, piece.start, &record)))?;
    }
    Ok(rows)
}

/// Whether a cell spans lines without being quoted whole, as after a quote that was never meant to open one.
#[inline]
fn swallowed_rows(record: &ByteRecord, text: &[u8], end: &csv::Position) -> bool {
    let is_quoted_whole = |cell: &[u8]| {
        let stored = &text[record.position().map_or(0, |start| start.byte() as usize)..end.byte() as usize];
        let escaped = cell.split(|byte| *byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]);
        memchr::memmem::find_iter(stored, &[b"\"", &escaped[..], b"\""].concat()).next().is_some()
    };
    record.as_slice().contains(&b'\n')
        && !record.iter().filter(|cell| cell.contains(&b'\n')).all(is_quoted_whole)
}
