//! Reads the records of one large JSON array on all threads.
//!
//! Each thread starts at a guess: a place that looks like a record's first key. A guess stands only if
//! the piece before it ends exactly there, so a look-alike inside a payload costs time and nothing else.

use super::finding::{Damage, Finding};
use super::foreign::{Part, Reader};
use crate::error::Error;
use memchr::memmem;
use rayon::prelude::*;
use serde::de::IgnoredAny;

const PIECE_BYTES: usize = 1 << 20;

struct List<'a> {
    reader: &'a Reader<'a>,
    text: &'a str,
    /// How a record begins, up to the end of its first key.
    opening: &'a str,
}

/// The parts of a list whose first record follows `start`. With `start` 0 there is no array around them.
pub(super) fn read_list(reader: &Reader, text: &str, start: usize) -> Vec<Part> {
    let first = next_record(text, start);
    let key_end = text[first..].match_indices('"').nth(1).map_or(0, |(end, _)| end + 1);
    let list = List { reader, text, opening: &text[first..first + key_end] };
    let mut guesses = vec![first];
    while let Some(guess) = list.guess_from(guesses[guesses.len() - 1] + PIECE_BYTES) {
        guesses.push(guess);
    }
    guesses.push(text.len());
    let pieces: Vec<_> =
        guesses.par_windows(2).with_max_len(1).map(|piece| list.read(piece[0], piece[1])).collect();

    let (mut parts, mut reached) = (Vec::new(), first);
    for (piece, guessed) in guesses.windows(2).zip(pieces) {
        let (part, end) = if piece[0] == reached { guessed } else { list.read(reached, piece[1]) };
        parts.push(part);
        reached = end;
    }
    let (records, rest) = (parts.iter().map(|part| part.records).sum(), &text[reached..]);
    let finding = match start {
        0 if rest.is_empty() => None,
        0 => Some(serde_json::from_str::<IgnoredAny>(rest).err().map_or_else(appended, leftover)),
        _ => check_envelope(&text[..start], rest, records),
    };
    parts.push(Part::of_findings(finding.into_iter().collect()));
    parts
}

fn next_record(text: &str, from: usize) -> usize {
    let from = text.floor_char_boundary(from);
    from + text.as_bytes()[from..]
        .iter()
        .take_while(|byte| byte.is_ascii_whitespace() || **byte == b',')
        .count()
}

impl List<'_> {
    fn guess_from(&self, from: usize) -> Option<usize> {
        let rest = self.text.as_bytes().get(from..).filter(|_| self.opening.starts_with('{'))?;
        Some(from + memmem::find(rest, self.opening.as_bytes())?)
    }

    /// Reads records from `at` until one starts at `until` or later. Returns where that one starts.
    fn read(&self, mut at: usize, until: usize) -> (Part, usize) {
        let mut part = Part::default();
        while at < until && !self.text[at..].starts_with(']') {
            let rest = &self.text[at..];
            let end = match (self.reader.format.read)(rest) {
                Ok((record, length)) => {
                    self.reader.add(&mut part, Ok(record));
                    at + length
                }
                Err(error) => {
                    // Sound JSON of the wrong shape can be stepped over. After anything else, guess again.
                    let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
                    let skipped = values.next().and_then(Result::ok).map(|_| at + values.byte_offset());
                    let Some(end) = skipped
                        .or_else(|| self.guess_from(at + 1))
                        .or((!error.is_eof()).then_some(self.text.len()))
                    else {
                        return (part, at);
                    };
                    self.reader.add(&mut part, Err(Error::json(&error, 1).cause().to_owned()));
                    end
                }
            };
            at = next_record(self.text, end);
        }
        (part, at)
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

/// What surrounds the array must be whole, hold no other events, and count the records rightly.
fn check_envelope(before: &str, after: &str, records: u64) -> Option<Finding> {
    match serde_json::from_str::<serde_json::Value>(&[before, after].concat()) {
        Err(error) => Some(leftover(error)),
        Ok(envelope) if envelope["events"].get(0).is_some() => Some(Finding::damage(
            Damage::Unreadable,
            "the file has a second list of events, which another reader would take",
        )),
        Ok(envelope) => (envelope.get("count")?.as_u64().filter(|count| *count != records)).map(|count| {
            let kind = if count > records { Damage::Truncated } else { Damage::Mismatch };
            Finding::damage(kind, format!("the file says that it has {count} records, and has {records}"))
        }),
    }
}
