//! JSON Lines, a JSON array of objects, or rows anywhere inside JSON. A key that a row lacks is a blank.

use super::{BatchTasks, task};
use crate::error::{Error, Result};
use crate::files::{Block, Blocks};
use crate::table::batch::{Batch, Column, Place, Slot};
use crate::table::input::read_whole;
use crate::table::path::SplitPath;
use crate::table::request::{ColumnRequest, WHOLE_ROW};
use serde::de::{Deserializer as _, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

const BATCH_BYTES: usize = 1 << 19;
const COLUMNS_MAX: usize = 2000;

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
    let batches = JsonRows::of_documents(read_whole(reader)?, path.as_ref())?;
    Ok(Box::new(batches.into_iter().map(move |rows| {
        let request = request.clone();
        task(move || rows.read(&request))
    })))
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
                Some(path) => match serde_json::from_str(line) {
                    Ok(document) => select(&[document], path, true, |row| rows.push(place, row))
                        .map_err(|error| error.at(place))?,
                    // Reading it as a row will say what is wrong with it.
                    Err(_) => rows.push(place, line),
                },
            }
        }
        Ok(rows)
    }

    fn of_documents(bytes: Vec<u8>, path: Option<&SplitPath>) -> Result<Vec<Self>> {
        let text = with_plain_numbers(decoded(bytes));
        let (mut batches, mut last, mut count) = (Vec::new(), Self::default(), 0);
        let mut keep = |row: &str| {
            count += 1;
            last.push(Place::Row(count), row);
            if last.text.len() >= BATCH_BYTES {
                batches.push(std::mem::take(&mut last));
            }
        };
        let documents = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
        let documents: Vec<_> =
            documents.collect::<Result<_, _>>().map_err(|error| Error::json(&error, 1))?;
        match path {
            None => documents.iter().try_for_each(|document| for_each_row(document.get(), &mut keep))?,
            Some(path) => select(&documents, path, documents.len() > 1, &mut keep)?,
        }
        batches.push(last);
        batches[0].is_one_document = count == 1 && text.trim_start().starts_with('{');
        Ok(batches)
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
fn select(
    documents: &[&RawValue],
    path: &SplitPath,
    is_list: bool,
    mut keep: impl FnMut(&str),
) -> Result<()> {
    let mut follow =
        |json: &str| path.find(json)?.iter().try_for_each(|found| for_each_row(found, &mut keep));
    if is_list && path.names.is_empty() {
        return follow(&format!("[{}]", itertools::join(documents, ",")));
    }
    documents.iter().try_for_each(|document| follow(document.get()))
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

/// Sorts the members of rows into columns.
struct ColumnSorter<'a> {
    text: &'a str,
    request: &'a ColumnRequest,
    takes_whole_row: bool,
    columns: Vec<Column>,
    /// The column of each key, if it is taken.
    known: HashMap<String, Option<usize>>,
    /// The last row's keys, which the next row most likely repeats.
    expected: Vec<(String, Option<usize>)>,
    /// Strings that held escapes, which will follow the text.
    unescaped: Vec<u8>,
}

impl<'a> ColumnSorter<'a> {
    fn new(text: &'a str, request: &'a ColumnRequest) -> Self {
        let (columns, known, expected, unescaped) = Default::default();
        Self { text, request, takes_whole_row: request.takes(WHOLE_ROW), columns, known, expected, unescaped }
    }

    fn add_row(&mut self, row: usize, json: &'a str, place: Place) -> Result<()> {
        let (mut position, mut outcome) = (0, Ok(()));
        let mut add = |key: &str, value| {
            if let Some(column) = self.column_of(position, key)
                && let Err(error) = self.add_cell(column, row, value)
            {
                outcome = Err(error);
            }
            position += 1;
        };
        for_each_member(json, &mut add).map_err(|error| match place {
            Place::Line(line) => Error::json(&error, line),
            Place::Row(_) => Error::new(Error::json(&error, 1).cause()).at(place),
        })?;
        if self.takes_whole_row
            && let Some(column) = self.column_of(position, WHOLE_ROW)
        {
            self.add_cell(column, row, json.trim_ascii())?;
        }
        outcome.map_err(|error| error.at(place))
    }

    #[inline]
    fn column_of(&mut self, position: usize, key: &str) -> Option<usize> {
        if let Some((expected, column)) = self.expected.get(position)
            && expected == key
        {
            return *column;
        }
        let column = *self.known.entry(key.into()).or_insert_with(|| {
            let has_room = self.columns.len() < COLUMNS_MAX || self.request.names(key);
            (self.request.takes(key) && has_room).then(|| {
                self.columns.push(Column { name: key.into(), slots: Vec::new() });
                self.columns.len() - 1
            })
        });
        self.expected.truncate(position);
        self.expected.push((key.into(), column));
        column
    }

    #[inline]
    fn add_cell(&mut self, column: usize, row: usize, json: &'a str) -> Result<()> {
        let slot = match cell_text(json)? {
            None => Slot::Null,
            Some(Cow::Borrowed(part)) => {
                let start = part.as_ptr().addr() - self.text.as_ptr().addr();
                Slot::text(start..start + part.len())
            }
            Some(Cow::Owned(text)) => {
                let start = self.text.len() + self.unescaped.len();
                self.unescaped.extend_from_slice(text.as_bytes());
                Slot::text(start..start + text.len())
            }
        };
        let Column { name, slots } = &mut self.columns[column];
        if slots.len() > row {
            return Err(Error::new(format!("the row has the key `{name}` twice")));
        }
        slots.resize(row, Slot::Absent);
        slots.push(slot);
        Ok(())
    }
}

/// A string's text, nothing for null, and any other value as it is written.
#[inline]
fn cell_text(json: &str) -> Result<Option<Cow<'_, str>>> {
    Ok(match json.as_bytes() {
        b"null" => None,
        [b'"', inside @ .., b'"'] if !inside.contains(&b'\\') => Some(json[1..json.len() - 1].into()),
        [b'"', ..] => Some(serde_json::from_str::<String>(json).map_err(Error::new)?.into()),
        _ => Some(json.into()),
    })
}

/// Adds a JSON value to a batch's text, as a cell.
pub(in crate::table) fn stored(json: &str, text: &mut Vec<u8>) -> Result<Slot> {
    cell_text(json)?.map_or(Ok(Slot::Null), |cell| Slot::store(cell.as_bytes(), text))
}

/// Visits an object's keys, each with the text of its value.
pub(in crate::table) fn for_each_member<'a>(
    json: &'a str,
    visit: impl FnMut(&str, &'a str),
) -> serde_json::Result<()> {
    #[derive(serde::Deserialize)]
    struct MemberName<'a>(#[serde(borrow)] Cow<'a, str>);

    struct Members<F>(F);

    impl<'a, F: FnMut(&str, &'a str)> Visitor<'a> for Members<F> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a row, which is a JSON object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
            while let Some((MemberName(key), value)) = members.next_entry::<MemberName, &'a RawValue>()? {
                self.0(&key, value.get());
            }
            Ok(())
        }
    }

    let mut reader = serde_json::Deserializer::from_str(json);
    reader.deserialize_map(Members(visit))?;
    reader.end()
}

fn decoded(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Python writes NaN and Infinity, which JSON lacks. NaN becomes null, and an infinity a string.
pub(in crate::table) fn with_plain_numbers(json: String) -> String {
    const SPELLINGS: [(&str, &str); 3] =
        [("NaN", "null"), ("-Infinity", "\"-inf\""), ("Infinity", "\"inf\"")];
    let bytes = json.as_bytes();
    if ["NaN", "Infinity"].iter().all(|word| memchr::memmem::find(bytes, word.as_bytes()).is_none()) {
        return json;
    }
    let (mut plain, mut copied, mut at, mut in_string) = (String::with_capacity(json.len()), 0, 0, false);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'\\' if in_string => at += 1,
            b'"' => in_string = !in_string,
            b'N' | b'I' | b'-' if !in_string => {
                if let Some((word, instead)) = SPELLINGS.iter().find(|(word, _)| json[at..].starts_with(word))
                {
                    plain.extend([&json[copied..at], instead]);
                    copied = at + word.len();
                    at = copied - 1;
                }
            }
            _ => {}
        }
        at += 1;
    }
    plain + &json[copied..]
}
