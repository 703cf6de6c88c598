//! Streams the records of one large JSON array through all threads.
//!
//! The text is cut at guesses: places that look like a record's first key. A guess stands only if the
//! piece before it ends between two records, so a look-alike inside a payload costs time and nothing else.

use super::finding::{Damage, Finding};
use super::foreign::{Part, Reader};
use crate::error::{Error, Result};
use crate::files::LINE_BYTES_MAX;
use crate::parallel::map_in_order;
use memchr::memmem;
use serde::de::IgnoredAny;
use std::borrow::Cow;
use std::io::Read;

const PIECE_BYTES: u64 = 1 << 19;

struct List<'a> {
    reader: &'a Reader<'a>,
    /// How a record begins, up to the end of its first key.
    opening: Vec<u8>,
}

/// Reads a list whose first record follows `start`. With `start` 0 there is no array around them.
pub(super) fn read_list(
    reader: &Reader,
    mut input: impl Read + Send,
    start: usize,
    mut sink: impl FnMut(Part) + Send,
) -> Result<()> {
    let mut before = Vec::new();
    input.by_ref().take(start as u64 + PIECE_BYTES).read_to_end(&mut before)?;
    let mut uncut = before.split_off(start.min(before.len()));
    let first = uncut.trim_ascii_start();
    let key_end = memchr::memchr_iter(b'"', first).nth(1).filter(|_| first.starts_with(b"{"));
    let list = List { reader, opening: key_end.map_or(b"{\"".into(), |end| first[..=end].into()) };

    let pieces = std::iter::from_fn(|| list.next_piece(&mut input, &mut uncut).transpose());
    let guess = |piece: Result<Vec<u8>>| piece.map(|piece| (list.read(&text(&piece)), piece));
    let (mut records, mut rest) = (0, String::new());
    map_in_order(pieces, guess, |(guessed, piece)| {
        // Past the limit, what is left over is reported whole at the end.
        if rest.len() <= LINE_BYTES_MAX {
            let part;
            (part, rest) =
                if rest.is_empty() { guessed } else { list.read(&[&rest, &*text(&piece)].concat()) };
            records += part.records;
            sink(part);
        }
        Ok(())
    })?;
    let finding = match start {
        _ if rest.len() > LINE_BYTES_MAX => Some(Finding::damage(
            Damage::Unreadable,
            "the next record is over the limit of 16 MiB, so nothing after this one was read",
        )),
        0 if rest.is_empty() => None,
        0 => Some(serde_json::from_str::<IgnoredAny>(&rest).err().map_or_else(appended, leftover)),
        _ => check_envelope(&text(&before), &rest, records),
    };
    sink(Part::of_findings(finding.into_iter().collect()));
    Ok(())
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

impl List<'_> {
    /// The text up to its last guess or, with none, up to its last whole character.
    fn next_piece(&self, input: &mut impl Read, uncut: &mut Vec<u8>) -> Result<Option<Vec<u8>>> {
        let mut piece = Vec::with_capacity(uncut.len() + PIECE_BYTES as usize);
        piece.append(uncut);
        if input.take(PIECE_BYTES).read_to_end(&mut piece)? > 0 {
            let guess = memmem::rfind(&piece, &self.opening).filter(|cut| *cut > 0);
            let cut = guess.or_else(|| {
                piece.iter().rposition(|byte| !(0x80..0xc0).contains(byte)).filter(|cut| *cut > 0)
            });
            *uncut = piece.split_off(cut.unwrap_or(piece.len()));
        }
        Ok(Some(piece).filter(|piece| !piece.is_empty()))
    }

    /// Reads whole records until the array or the text ends. Also returns what is left.
    fn read(&self, mut rest: &str) -> (Part, String) {
        let mut part = Part::default();
        loop {
            rest = rest.trim_start_matches([' ', '\t', '\r', '\n', ',']);
            if rest.is_empty() || rest.starts_with(']') {
                break;
            }
            let (record, length) = match (self.reader.format.read)(rest) {
                Ok((record, length)) => (Ok(record), length),
                Err(error) => match self.bad_length(rest) {
                    Some(length) => (Err(Error::json(&error, 1).cause().to_owned()), length),
                    None => break,
                },
            };
            self.reader.add(&mut part, record);
            rest = &rest[length..];
        }
        (part, rest.into())
    }

    /// Sound JSON of the wrong shape is stepped over, and anything else up to the next guess.
    /// `None` if the text ends inside it.
    fn bad_length(&self, rest: &str) -> Option<usize> {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        match values.next()? {
            Ok(_) => Some(values.byte_offset()),
            Err(error) if error.is_eof() => None,
            Err(_) => Some(
                memmem::find(&rest.as_bytes()[1..], &self.opening).map_or(rest.len(), |further| 1 + further),
            ),
        }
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
