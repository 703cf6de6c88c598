//! The members of JSON objects as cells, without building the objects in memory.

use crate::error::{Error, Result};
use crate::table::batch::{Column, Place, Slot};
use crate::table::request::{ColumnRequest, WHOLE_ROW};
use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::HashMap;

const COLUMNS_MAX: usize = 2000;

/// Sorts the members of rows into columns.
pub(super) struct ColumnSorter<'a> {
    text: &'a str,
    request: &'a ColumnRequest,
    takes_whole_row: bool,
    pub columns: Vec<Column>,
    /// The column of each key, if it is taken.
    known: HashMap<String, Option<usize>>,
    /// The last row's keys, which the next row most likely repeats.
    expected: Vec<(String, Option<usize>)>,
    /// Strings that held escapes, which will follow the text.
    pub unescaped: Vec<u8>,
}

impl<'a> ColumnSorter<'a> {
    pub fn new(text: &'a str, request: &'a ColumnRequest) -> Self {
        let (columns, known, expected, unescaped) = Default::default();
        Self { text, request, takes_whole_row: request.takes(WHOLE_ROW), columns, known, expected, unescaped }
    }

    pub fn add_row(&mut self, row: usize, json: &'a str, place: Place) -> Result<()> {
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

/// Python writes NaN and Infinity, which JSON lacks. NaN becomes null, and an infinity a string.
pub(in crate::table) fn with_plain_numbers(json: String) -> String {
    const SPELLINGS: [(&str, &str); 3] =
        [("NaN", "null"), ("-Infinity", "\"-inf\""), ("Infinity", "\"inf\"")];
    let bytes = json.as_bytes();
    let starts_word = |at: usize| bytes[at..].starts_with(b"NaN") || bytes[at..].starts_with(b"Infinity");
    if !memchr::memchr2_iter(b'N', b'I', bytes).any(starts_word) {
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
