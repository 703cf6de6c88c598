//! Tells a file's format, and how its records are laid out, from its first bytes.

use super::formats::{self, Format};
use crate::error::{InFile, Result};
use crate::files;
use crate::ledger::line::Line;
use serde_json::{Map, Value};
use std::io::Read;
use std::path::Path;

const HEAD_BYTES: u64 = 1 << 18;
/// A damaged first record must not hide what a file is.
const RECORDS_TRIED: usize = 20;

pub(crate) enum Recognised {
    OwnLedger,
    Lines(&'static Format),
    /// Records in a JSON array that opens just before this offset, or one after another if that is 0.
    List(&'static Format, usize),
    Manifest,
    ChainInfo,
    /// It may have been a record, and what is wrong with it.
    Damaged(String),
    Empty,
    /// Not a ledger, and why.
    Other(String),
}

pub(crate) fn recognise(path: &Path) -> Result<Recognised> {
    let mut head = Vec::new();
    files::open_text(path)?.take(HEAD_BYTES).read_to_end(&mut head).in_file(path)?;
    let lines = || {
        head.split(|byte| matches!(byte, b'\n' | b'\r'))
            .filter(|line| line.starts_with(b"{"))
            .take(RECORDS_TRIED)
    };
    // A ledger that was parsed and written again is a broken one, and not some other file.
    let is_header = first_object(&head[usize::from(head.starts_with(b"["))..])
        .is_some_and(|first| first.contains_key("dvasim_ledger"));
    if is_header
        || head.starts_with(br#"{"type":"header","dvasim_ledger""#)
        || lines().any(|line| Line::split(line).is_some())
    {
        return Ok(Recognised::OwnLedger);
    }
    // An array can have one record a line too.
    let start = list_start(&head);
    let opens_list =
        start > 0 && first_object(&head[start..]).is_some_and(|object| format_of(&object).is_some());
    if !opens_list
        && let Some(format) = lines().find_map(|line| format_of(&serde_json::from_slice(line).ok()?))
    {
        return Ok(Recognised::Lines(format));
    }
    let objects =
        memchr::memchr_iter(b'{', &head[start..]).map(|offset| first_object(&head[start + offset..]));
    let mut objects = objects.take(if start == 0 { 1 } else { RECORDS_TRIED }).flatten().peekable();
    let has = |object: Option<&Map<_, _>>, key| object.is_some_and(|object| object.contains_key(key));
    Ok(match objects.peek() {
        first if has(first, "chain_tip_hash") => Recognised::Manifest,
        first if has(first, "chain_length") && has(first, "latest_hash") => Recognised::ChainInfo,
        _ => match objects.find_map(|object| format_of(&object)) {
            Some(format) => Recognised::List(format, start),
            None if head.trim_ascii().is_empty() => Recognised::Empty,
            None => match serde_json::from_slice::<serde::de::IgnoredAny>(&head) {
                Err(error) if head.trim_ascii_start().starts_with(b"{") && is_damage(&head, &error) => {
                    Recognised::Damaged(format!("it is JSON that is damaged or cut short ({error})"))
                }
                _ => Recognised::Other("its content is no ledger format that dvasim knows".into()),
            },
        },
    })
}

/// A whole file that ends too soon, or one broken object with a time, as every record has.
fn is_damage(head: &[u8], error: &serde_json::Error) -> bool {
    let is_timed = first_object(head).is_none() && memchr::memmem::find(head, b"\"timestamp\"").is_some();
    head.len() < HEAD_BYTES as usize && (error.is_eof() || is_timed)
}

fn format_of(record: &Map<String, Value>) -> Option<&'static Format> {
    formats::ALL.into_iter().find(|format| (format.recognises)(record))
}

fn first_object(text: &[u8]) -> Option<Map<String, Value>> {
    serde_json::Deserializer::from_slice(text).into_iter().next()?.ok()
}

/// Just inside the array that is the whole document, its `events`, or a schema's `examples`.
fn list_start(head: &[u8]) -> usize {
    let after = |text: &[u8], mark: &[u8]| {
        text.trim_ascii_start().strip_prefix(mark).map(|rest| head.len() - rest.len())
    };
    let is_record = first_object(head).is_some_and(|object| format_of(&object).is_some());
    let under = |key: &&str| {
        after(&head[after(&head[memchr::memmem::find(head, key.as_bytes())? + key.len()..], b":")?..], b"[")
    };
    after(head, b"[")
        .or_else(|| ["\"events\"", "\"examples\""].iter().filter(|_| !is_record).find_map(under))
        .unwrap_or(0)
}
