//! JSON Lines, a JSON array of objects, or rows anywhere inside JSON. A key that a row lacks is a blank.

use super::json_cells::{ColumnSorter, with_plain_numbers};
use super::{BatchTasks, task};
use crate::error::{Error, Result};
use crate::files::{Block, Blocks};
use crate::table::batch::{Batch, Place, Slot};
use crate::table::input::read_whole;
use crate::table::path::SplitPath;
use crate::table::request::ColumnRequest;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

const BATCH_BYTES: usize = 1 << 19;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JsonLayout {
    /// An object a line, which can be streamed.
    Lines,
    Documents,
}

impl JsonLayout {
    /// How a text that starts like this is laid out, if it is JSON.
    pub fn of(head: &[u8]) -> Option<Self> {
        let head = head.trim_ascii_start();
        match (head.first()?, head[1..].trim_ascii_start().first()) {
            (b'[', Some(b'{' | b'[' | b']')) => Some(Self::Documents),
            (b'{', _) => {
                let (line, rest) = head.split_at(memchr::memchr(b'\n', head).unwrap_or(head.len()));
                let line = with_plain_numbers(String::from_utf8_lossy(line).into());
                let is_lines =
                    !rest.trim_ascii().is_empty() && serde_json::from_str::<IgnoredAny>(&line).is_ok();
                Some(if is_lines { Self::Lines } else { Self::Documents })
            }
            // JSON under a comment or a Markdown fence should be refused as JSON, and not as CSV.
            (b'/' | b'`' | b'#', _) => {
                let mut lines = head.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
                let first = lines.find(|line| !matches!(line.first(), None | Some(b'/' | b'`' | b'#')))?;
                (first == b"[" || first.starts_with(b"[{") || first.starts_with(b"{"))
                    .then_some(Self::Documents)
            }
            _ => None,
        }
    }
}

pub(super) fn open(
    reader: impl Read + Send + 'static,
    layout: JsonLayout,
    rows: Option<&str>,
    request: &Arc<ColumnRequest>,
) -> Result<BatchTasks> {
    let (path, request) = (rows.map(SplitPath::parse).transpose()?, request.clone());
    // A path such as `$[2:5]` counts lines, so it cannot be applied to each line alone.
    let counts_lines = rows.is_some_and(|rows| {
        let inside = rows.trim_start_matches('$').strip_prefix('[');
        inside.is_some_and(|inside| !inside.starts_with(['?', '*', '\'', '"']))
    });
    if layout == JsonLayout::Lines && !counts_lines {
        let path = Arc::new(path);
        return Ok(Box::new(Blocks::new(reader).map(move |block| {
            let (block, path, request) = (block?, path.clone(), request.clone());
            task(move || JsonRows::of_lines(&block, (*path).as_ref())?.read(&request))
        })));
    }
    let document = Arc::new(WholeJson::read(read_whole(reader)?, path.as_ref())?);
    Ok(Box::new(document.batches().into_iter().map(move |rows| {
        let (document, request) = (document.clone(), request.clone());
        task(move || document.copy(rows).read(&request))
    })))
}

/// JSON that had to be read whole, and where its rows are.
struct WholeJson {
    text: String,
    rows: Vec<Range<usize>>,
}

impl WholeJson {
    fn read(bytes: Vec<u8>, path: Option<&SplitPath>) -> Result<Self> {
        let mut text = with_plain_numbers(decoded(bytes));
        // Most files are one list or one document, and need no first pass to find where each document ends.
        let is_checked_as_read = path.is_some() || text.trim_start().starts_with('[');
        let as_one = is_checked_as_read.then(|| Self::locate(&text, &[text.trim()], path).ok()).flatten();
        let as_one = as_one.filter(|(rows, _)| !rows.is_empty());
        let (rows, rebuilt) = match as_one {
            Some(found) => found,
            None => {
                let documents = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
                let documents: Result<Vec<_>, _> =
                    documents.map(|document| document.map(RawValue::get)).collect();
                Self::locate(&text, &documents.map_err(|error| Error::json(&error, 1))?, path)?
            }
        };
        text.push_str(&rebuilt);
        Ok(Self { text, rows })
    }

    /// Where each row is in the text or, if a filter rebuilt it, in a second text that is to follow.
    fn locate(
        text: &str,
        documents: &[&str],
        path: Option<&SplitPath>,
    ) -> Result<(Vec<Range<usize>>, String)> {
        let (mut rows, mut rebuilt) = (Vec::new(), String::new());
        let mut keep = |row: &str| {
            let start = if text.as_bytes().as_ptr_range().contains(&row.as_ptr()) {
                row.as_ptr().addr() - text.as_ptr().addr()
            } else {
                rebuilt.push_str(row);
                text.len() + rebuilt.len() - row.len()
            };
            rows.push(start..start + row.len());
        };
        match path {
            None => documents.iter().try_for_each(|document| for_each_row(document, &mut keep))?,
            Some(path) => select(documents, path, documents.len() > 1, &mut keep)?,
        }
        Ok((rows, rebuilt))
    }

    fn batches(&self) -> Vec<Range<usize>> {
        let step = (BATCH_BYTES * self.rows.len() / self.text.len().max(1)).max(1);
        (0..self.rows.len()).step_by(step).map(|start| start..self.rows.len().min(start + step)).collect()
    }

    fn copy(&self, rows: Range<usize>) -> JsonRows {
        let is_one_document = self.rows.len() == 1 && self.text.trim_start().starts_with('{');
        let mut copied = JsonRows { is_one_document, ..JsonRows::default() };
        rows.for_each(|row| copied.push(Place::Row(row as u64 + 1), &self.text[self.rows[row].clone()]));
        copied
    }
}

/// The text of some rows, end to end.
#[derive(Default)]
struct JsonRows {
    text: String,
    rows: Vec<(Place, Range<usize>)>,
    is_one_document: bool,
}

impl JsonRows {
    fn push(&mut self, place: Place, row: &str) {
        self.text.push_str(row);
        self.rows.push((place, self.text.len() - row.len()..self.text.len()));
    }

    fn of_lines(block: &Block, path: Option<&SplitPath>) -> Result<Self> {
        let text = with_plain_numbers(decoded(block.bytes.clone()));
        let mut rows = Self { text: String::with_capacity(text.len()), ..Self::default() };
        for (number, line) in (block.first_line..).zip(text.split(char::from(block.line_end))) {
            let place = Place::Line(number);
            match path {
                _ if line.trim_ascii().is_empty() => {}
                None => rows.push(place, line),
                Some(path) => match serde_json::from_str::<&RawValue>(line) {
                    Ok(document) => select(&[document.get()], path, true, |row| rows.push(place, row))
                        .map_err(|error| error.at(place))?,
                    // Reading it as a row will say what is wrong with it.
                    Err(_) => rows.push(place, line),
                },
            }
        }
        Ok(rows)
    }

    fn read(self, request: &ColumnRequest) -> Result<Batch> {
        let (mut sorter, mut faults) = (ColumnSorter::new(&self.text, request), Vec::new());
        for (index, (place, range)) in self.rows.iter().enumerate() {
            if let Err(error) = sorter.add_row(index, &self.text[range.clone()], *place) {
                request.note_fault(&mut faults, index, error)?;
                sorter.columns.iter_mut().for_each(|column| column.slots.truncate(index));
            }
        }
        let ColumnSorter { mut columns, mut unescaped, .. } = sorter;
        columns.iter_mut().for_each(|column| column.slots.resize(self.rows.len(), Slot::Absent));
        let mut text = self.text.into_bytes();
        text.append(&mut unescaped);
        let places = self.rows.into_iter().map(|(place, _)| place).collect();
        Ok(Batch { places, columns, text, faults, is_one_document: self.is_one_document, ..Batch::default() })
    }
}

/// Applies `--rows`. A path that starts with a name is followed in each document. For any other,
/// a file of several documents is the list of them.
fn select(documents: &[&str], path: &SplitPath, is_list: bool, mut keep: impl FnMut(&str)) -> Result<()> {
    let mut follow =
        |json: &str| path.find(json)?.iter().try_for_each(|found| for_each_row(found, &mut keep));
    if is_list && path.names.is_empty() {
        return follow(&format!("[{}]", itertools::join(documents, ",")));
    }
    documents.iter().try_for_each(|document| follow(document))
}

/// A list holds rows, and anything else is one.
fn for_each_row(json: &str, keep: &mut impl FnMut(&str)) -> Result<()> {
    if json.starts_with('[') {
        let rows: Vec<&RawValue> = serde_json::from_str(json).map_err(Error::new)?;
        rows.iter().for_each(|row| keep(row.get()));
    } else {
        keep(json);
    }
    Ok(())
}

fn decoded(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
