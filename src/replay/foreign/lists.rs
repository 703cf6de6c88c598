//! Streams the records of large JSON arrays through all threads. A file may join several pages.
//!
//! The text is cut at guesses: places that look like a record's first key. A guess stands only if the
//! block before it ends between two records, so a look-alike inside a payload costs time and nothing else.

use super::stretch::{RecordChecker, Stretch};
use crate::error::{Error, Result};
use crate::files::{Block, Blocks, LINE_BYTES_MAX};
use crate::parallel::map_in_order;
use crate::replay::finding::{Damage, Finding};
use crate::replay::formats;
use crate::replay::intake::ListOpening;
use memchr::memmem;
use serde::de::IgnoredAny;
use serde_json::Value;
use std::borrow::Cow;
use std::io::Read;

/// Enough to see how the first record begins.
const OPENING_BYTES_MAX: usize = 1024;
const BETWEEN_RECORDS: [char; 5] = [' ', '\t', '\r', '\n', ','];

struct ListReader<'a> {
    checker: RecordChecker<'a>,
    list: Option<&'a ListOpening>,
    /// How a record begins, up to the end of its first key.
    opening: Vec<u8>,
}

/// What was made of some text.
#[derive(Default)]
struct Parsed {
    stretch: Stretch,
    /// The text from the end of each list to the start of the next, and how many records came before it.
    seams: Vec<(u64, String)>,
    /// What is left, which is not a whole record.
    rest: String,
}

/// The document with its records taken out, and the number of records before each list.
struct ListFrame {
    text: String,
    list_starts: Vec<u64>,
}

/// With no `list`, the records follow one another with no array around them.
pub(super) fn read(
    mut input: impl Read + Send,
    list: Option<&ListOpening>,
    checker: RecordChecker,
    mut sink: impl FnMut(Stretch) -> Result<()> + Send,
) -> Result<()> {
    let (start, mut before) = (list.map_or(0, |list| list.start), Vec::new());
    input.by_ref().take((start + OPENING_BYTES_MAX) as u64).read_to_end(&mut before)?;
    let ahead = before.split_off(start.min(before.len()));
    let first = ahead.trim_ascii_start();
    let key_end = memchr::memchr_iter(b'"', first).nth(1).filter(|_| first.starts_with(b"{"));
    let reader =
        ListReader { checker, list, opening: key_end.map_or(b"{\"".into(), |end| first[..=end].into()) };

    let mut frame = ListFrame { text: text(&before).into(), list_starts: vec![0] };
    let (mut records, mut rest) = (0, String::new());
    let guess = |block: Result<Block>| block.map(|block| (reader.parse(&text(&block.bytes)), block));
    map_in_order(
        Blocks::before(ahead.as_slice().chain(input), reader.opening.clone()),
        guess,
        |(guessed, block)| {
            // Past the limit, what is left over is reported whole at the end.
            if rest.len() > LINE_BYTES_MAX {
                return Ok(());
            }
            let parsed =
                if rest.is_empty() { guessed } else { reader.parse(&[&rest, &*text(&block.bytes)].concat()) };
            for (after, seam) in parsed.seams {
                frame.text.push_str(&seam);
                frame.list_starts.push(records + after);
            }
            records += parsed.stretch.records;
            rest = parsed.rest;
            sink(parsed.stretch)
        },
    )?;
    let finding =
        match list {
            _ if rest.len() > LINE_BYTES_MAX => Some(checker.unreadable(
                "the next record is over the limit of 16 MiB, so nothing after this one was read",
            )),
            None if rest.is_empty() => None,
            None => Some(serde_json::from_str::<IgnoredAny>(&rest).err().map_or_else(appended, leftover)),
            Some(list) => frame.check(list, &rest, records).err(),
        };
    sink(Stretch {
        in_doubt: finding.is_some(),
        findings: finding.into_iter().collect(),
        ..Stretch::default()
    })
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

impl ListReader<'_> {
    fn parse(&self, mut rest: &str) -> Parsed {
        let mut parsed = Parsed::default();
        loop {
            rest = rest.trim_start_matches(BETWEEN_RECORDS);
            let taken = if rest.starts_with(']') {
                self.seam(rest, &mut parsed)
            } else {
                self.record(rest, &mut parsed.stretch)
            };
            match taken {
                Some(length) => rest = &rest[length..],
                None => return Parsed { rest: rest.into(), ..parsed },
            }
        }
    }

    /// Takes the text up to the start of the next page's list, if there is one.
    fn seam(&self, rest: &str, parsed: &mut Parsed) -> Option<usize> {
        let after_bracket = match &self.list?.key {
            Some(key) => {
                let key = Value::from(key.as_str()).to_string();
                let opens_list = |at: usize| {
                    rest[at + key.len()..].trim_start().strip_prefix(':')?.trim_start().strip_prefix('[')
                };
                memmem::find_iter(rest.as_bytes(), &key).find_map(opens_list)?
            }
            None => rest[1..].trim_start_matches(BETWEEN_RECORDS).strip_prefix('[')?,
        };
        let length = rest.len() - after_bracket.len();
        // Each page that was saved with a byte-order mark brings it along.
        parsed.seams.push((parsed.stretch.records, rest[..length].replace('\u{feff}', "")));
        parsed.stretch.chain.start_page();
        Some(length)
    }

    /// Sound JSON of the wrong shape is stepped over, and anything else up to the next guess.
    /// `None` if the text ends inside the record.
    #[inline]
    fn record(&self, rest: &str, stretch: &mut Stretch) -> Option<usize> {
        let error = match self.checker.decoder.read(rest, &self.checker.terms.policy) {
            Ok((record, length)) => {
                self.checker.add(stretch, record);
                return Some(length);
            }
            Err(error) => error,
        };
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let length = match values.next()? {
            Ok(_) => values.byte_offset(),
            Err(error) if error.is_eof() => return None,
            Err(_) => {
                memmem::find(&rest.as_bytes()[1..], &self.opening).map_or(rest.len(), |further| 1 + further)
            }
        };
        self.checker.add_unreadable(stretch, Error::json(&error, 1).cause());
        Some(length)
    }
}

fn appended() -> Finding {
    Finding::damage(Damage::Unreadable, "appended or damaged data follows this record")
}

fn leftover(error: serde_json::Error) -> Finding {
    if error.is_eof() {
        Finding::damage(Damage::Truncated, "a cut tail: the file ends too soon after this record")
    } else {
        appended()
    }
}

impl ListFrame {
    /// What surrounds the records must be whole, hold no other records, and count them rightly.
    #[expect(clippy::result_large_err, reason = "it is called once for a file")]
    fn check(self, list: &ListOpening, rest: &str, records: u64) -> Result<(), Finding> {
        let (text, mut pages) = (self.text + rest, Vec::new());
        let hidden = || {
            Finding::damage(
                Damage::Unreadable,
                "the file has a second list of records, which another reader may take",
            )
        };
        for document in serde_json::Deserializer::from_str(&text).into_iter::<Value>() {
            let (document, known) = (document.map_err(leftover)?, pages.len());
            if holds_a_record(&document) {
                return Err(hidden());
            }
            match &list.key {
                Some(key) => find_pages(&document, key, &mut pages),
                None if document.as_array().is_some_and(|items| items.iter().all(Value::is_array)) => {
                    continue;
                }
                None => {}
            }
            if pages.len() == known {
                return Err(appended());
            }
        }
        if list.key.is_some() && pages.len() != self.list_starts.len() {
            return Err(hidden());
        }
        let ends = self.list_starts.iter().skip(1).chain([&records]);
        for (stated, held) in
            pages.into_iter().zip(self.list_starts.iter().zip(ends).map(|(start, end)| end - start))
        {
            if let Some(stated) = stated.filter(|stated| *stated != held) {
                let kind = if stated > held { Damage::Truncated } else { Damage::Mismatch };
                return Err(Finding::damage(
                    kind,
                    format!("a page says that it has {stated} records, and has {held}"),
                ));
            }
        }
        Ok(())
    }
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|object| object.values()))
}

/// Adds the `count` of each object whose list under `key` was read.
fn find_pages(value: &Value, key: &str, counts: &mut Vec<Option<u64>>) {
    if value[key].as_array().is_some_and(Vec::is_empty) {
        counts.push(value["count"].as_u64());
    }
    members(value).for_each(|member| find_pages(member, key, counts));
}

fn holds_a_record(value: &Value) -> bool {
    formats::of_record(value).is_some() || members(value).any(holds_a_record)
}
