//! Tells what a file holds from its first bytes.

use super::FoundFile;
use super::layout::{ListOpening, RecordLayout, after, find_list, value_at};
use crate::error::{InFile, Result};
use crate::files;
use crate::ledger::line::{Line, from_hex};
use crate::replay::decoder::Decoder;
use crate::replay::formats::{self, CIVIC, day_ledger};
use crate::replay::map::{self, builtin};
use memchr::memmem;
use serde::de::IgnoredAny;
use serde_json::Value;
use std::io::Read;
use std::path::Path;

const HEAD_BYTES: usize = 1 << 18;
/// A damaged first record must not hide what a file is.
const RECORDS_TRIED: usize = 20;

/// How deep in a log's row its decision may lie. A lone document must have it at the top, or any report would do.
const NESTING_MAX: u32 = 4;

const RECORD_EXTENSIONS: [&str; 4] = ["json", "jsonl", "ndjson", "dat"];
const TABLE_EXTENSIONS: [&str; 6] = ["csv", "tsv", "parquet", "xlsx", "xls", "ods"];
/// Keys under which the formats keep a hash.
const HASH_KEYS: [&str; 7] =
    ["event_hash", "block_hash", "attestation_hash", "source_hash", "chain_tip_hash", "day_root", "prev"];

pub(crate) enum FileContent {
    OwnLedger,
    Records(Decoder<'static>, RecordLayout),
    DayLedger,
    Manifest,
    ChainInfo,
    /// Rows and columns, which only the table reader can look into.
    Table,
    /// Decisions, under field names that need a map.
    DecisionLog,
    /// A ledger, or what is left of one, and why it cannot be read.
    DamagedLedger(String),
    /// It may have held records with no hashes, and why it cannot be read.
    Unreadable(String),
    Empty,
    /// Not a ledger, and why.
    Other(&'static str),
}

pub(crate) fn recognise(file: &FoundFile) -> Result<FileContent> {
    let mut head = Vec::with_capacity(HEAD_BYTES.min(file.bytes as usize + 1));
    files::open_text(&file.path)?.take(HEAD_BYTES as u64).read_to_end(&mut head).in_file(&file.name)?;
    let extension = extension(&file.name);
    let is_record_file = RECORD_EXTENSIONS.contains(&&*extension);
    // A text log may begin with a bracket too.
    let inside = after(&head, 0, b'[').unwrap_or(0);
    let opens_as_json = b"{[".iter().any(|mark| after(&head, inside, *mark).is_some());
    if head.trim_ascii().is_empty() {
        return Ok(if is_record_file { FileContent::Empty } else { FileContent::Other("it is empty") });
    }
    if head.starts_with(b"\0\x05\x16\x07") {
        return Ok(FileContent::Other("it is what macOS notes about another file"));
    }
    // Pages come in thousands, so they are tried before anything that reads further.
    if let Some(page) = civic_page(&head) {
        return Ok(page);
    }
    if (opens_as_json || is_record_file || is_mostly_records(&head, &extension))
        && let Some(content) = known(&head)
    {
        return Ok(content);
    }
    Ok(if TABLE_EXTENSIONS.contains(&&*extension) || head.starts_with(b"PAR1") {
        FileContent::Table
    } else if is_record_file || opens_as_json && !is_prose(&extension) {
        unknown(&head, &extension)
    } else {
        FileContent::Other("it is no ledger format that dvasim knows")
    })
}

/// Without the `.gz` of a file that has been unpacked.
fn extension(name: &Path) -> String {
    match files::extension(name) {
        packed if packed == "gz" => files::extension(&name.with_extension("")),
        plain => plain,
    }
}

fn is_prose(extension: &str) -> bool {
    ["md", "mdx", "markdown", "rst", "adoc", "html", "tex"].contains(&extension)
}

fn lines(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    head.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}

/// A ledger under a title, or cut in its first line, as against prose that quotes some records.
fn is_mostly_records(head: &[u8], extension: &str) -> bool {
    let (mut records, mut others) = (0, 0);
    for line in lines(head).take(10 * RECORDS_TRIED) {
        if line.starts_with(b"```") {
            return false;
        }
        *if line.starts_with(b"{") { &mut records } else { &mut others } += 1;
    }
    records >= others && !is_prose(extension)
}

fn object_at(head: &[u8], at: usize) -> Option<Value> {
    after(head, at, b'{')?;
    value_at(head, at).map(|(object, _)| object)
}

fn is_one_document(head: &[u8]) -> bool {
    value_at::<IgnoredAny>(head, 0).is_some_and(|(_, end)| head[end..].trim_ascii().is_empty())
}

fn civic_page(head: &[u8]) -> Option<FileContent> {
    let (key, end) = value_at::<String>(head, after(head, 0, b'{')?)?;
    let start = after(head, after(head, end, b':')?, b'[').filter(|_| key == "events")?;
    (CIVIC.recognises)(&object_at(head, start)?).then_some(FileContent::Records(
        Decoder::Coded(&CIVIC),
        RecordLayout::List(ListOpening { start, key: Some(key) }),
    ))
}

fn known(head: &[u8]) -> Option<FileContent> {
    let first = object_at(head, after(head, 0, b'[').unwrap_or(0));
    let has = |key| first.as_ref().is_some_and(|first| first.get(key).is_some());
    let object_lines = || lines(head).filter(|line| line.starts_with(b"{")).take(RECORDS_TRIED);
    // A ledger that was parsed and written again is a broken one, and not some other file.
    if has("dvasim_ledger") && has("public_key")
        || head.starts_with(br#"{"type":"header","dvasim_ledger""#)
        || object_lines().any(|line| Line::split(line).is_some())
    {
        return Some(FileContent::OwnLedger);
    }
    if has("openapi") || has("$schema") && (has("properties") || has("definitions") || has("$defs")) {
        return Some(FileContent::Other("it is a schema, which describes records and is not a ledger"));
    }
    if has("integrity") && has("conformance") && has("sources") {
        return Some(FileContent::Other("it is a report that dvasim wrote"));
    }
    let is_list = after(head, 0, b'[').is_some();
    if let Some(first) = first.as_ref().filter(|_| !is_list) {
        if has("chain_tip_hash") && has("files") {
            return Some(FileContent::Manifest);
        } else if has("chain_length") && has("latest_hash") {
            return Some(FileContent::ChainInfo);
        } else if day_ledger::recognises(first) {
            return Some(FileContent::DayLedger);
        } else if let Some(decoder) = decoder_of(first) {
            let fills_a_line =
                lines(head).next().is_some_and(|line| serde_json::from_slice::<IgnoredAny>(line).is_ok());
            return Some(FileContent::Records(
                decoder,
                if fills_a_line { RecordLayout::Lines } else { RecordLayout::Sequence },
            ));
        }
    }
    find_list(head, &|list| list_of_records(head, list, first.as_ref())).or_else(|| {
        // An object of its own on each line, some of them damaged, or under a title.
        let first_is_decision = first.as_ref().is_some_and(map::holds_a_decision);
        let decoders = object_lines().filter_map(|line| decoder_of(&serde_json::from_slice(line).ok()?));
        let is_one_document = is_one_document(head);
        let decoder = decoders
            .filter(|_| !is_one_document)
            .find(|decoder| !(first_is_decision && decoder.is_of_readings()))?;
        Some(FileContent::Records(decoder, RecordLayout::Lines))
    })
}

fn list_of_records(head: &[u8], list: &ListOpening, document: Option<&Value>) -> Option<FileContent> {
    let is_usual = list.key.as_deref().is_none_or(|key| key == "events");
    let decoder = if after(head, list.start, b']').is_some() {
        let is_page = document?.as_object()?.keys().all(|key| key == "events" || key == "count");
        (is_page && list.key.is_some()).then_some(Decoder::Coded(&CIVIC))?
    } else if let Some(first) = object_at(head, list.start) {
        // Readings inside some other document are a copy or a summary, and would count twice.
        match decoder_of(&first) {
            Some(decoder) if is_usual || !decoder.is_of_readings() => decoder,
            None if is_usual && first.get("events").is_none() => later_record(head, list.start)?,
            _ => return None,
        }
    } else {
        let is_page = after(head, list.start, b'{')
            .and_then(|at| value_at::<String>(head, at))
            .is_some_and(|(key, _)| key == "events" || key == "count");
        let is_damaged = is_usual && !is_page && after(head, list.start, b'[').is_none();
        is_damaged.then(|| later_record(head, list.start))??
    };
    Some(FileContent::Records(decoder, RecordLayout::List(list.clone())))
}

/// The format of a list whose first record is damaged.
fn later_record(head: &[u8], start: usize) -> Option<Decoder<'static>> {
    let mut objects = memchr::memchr_iter(b'{', &head[start..]).take(RECORDS_TRIED);
    objects.find_map(|offset| formats::of_record(&object_at(head, start + offset)?)).map(Decoder::Coded)
}

fn decoder_of(record: &Value) -> Option<Decoder<'static>> {
    formats::of_record(record).map(Decoder::Coded).or_else(|| builtin::of_record(record).map(Decoder::Mapped))
}

/// JSON, or a file named as if it were, in no format that is known.
fn unknown(head: &[u8], extension: &str) -> FileContent {
    let fault = serde_json::Deserializer::from_slice(head).into_iter::<IgnoredAny>().find_map(Result::err);
    let fault = fault.filter(|error| !(error.is_eof() && head.len() == HEAD_BYTES));
    let first_row = || {
        find_list(head, &|list| {
            object_at(head, list.start).filter(|row| map::is_logged_decision(row, NESTING_MAX))
        })
    };
    let mut records = lines(head).take(RECORDS_TRIED).filter_map(|line| serde_json::from_slice(line).ok());
    if holds_a_hash(head, fault.is_some()) {
        return FileContent::DamagedLedger(match fault {
            Some(error) => format!("it holds a ledger's hashes, but is damaged or cut short ({error})"),
            None => {
                "it holds a ledger's hashes, but its records lack fields or lie where dvasim does not look"
                    .into()
            }
        });
    }
    if object_at(head, 0).is_some_and(|first| {
        map::is_logged_decision(&first, if is_one_document(head) { 1 } else { NESTING_MAX })
    }) || !is_one_document(head) && records.any(|record| map::is_logged_decision(&record, NESTING_MAX))
        || first_row().is_some()
    {
        return FileContent::DecisionLog;
    }
    let opens_object = head.trim_ascii_start().starts_with(b"{");
    let is_timed =
        ["\"timestamp\"", "\"generated_at\""].iter().any(|key| memmem::find(head, key.as_bytes()).is_some());
    match fault {
        Some(_) if head.starts_with(b"version https://git-lfs") => {
            FileContent::Unreadable("it is a Git LFS pointer, and the content was not fetched".into())
        }
        Some(error) if opens_object && (error.is_eof() || is_timed) => {
            FileContent::Unreadable(format!("it is not valid JSON ({error})"))
        }
        Some(_) if RECORD_EXTENSIONS.contains(&extension) && head.contains(&0) => {
            FileContent::Unreadable("it is named like a ledger, but is not text".into())
        }
        _ => FileContent::Other("it is no ledger format that dvasim knows"),
    }
}

/// Other documents quote a tip or a root, so those count only in a file that is damaged.
fn holds_a_hash(head: &[u8], is_damaged: bool) -> bool {
    let is_hash = |at: usize| {
        let text = &head[after(head, after(head, at, b':')?, b'"')?..];
        from_hex::<32>(text.strip_prefix(b"sha256:").unwrap_or(text).get(..64)?)
    };
    let keys = if is_damaged { &HASH_KEYS[..] } else { &HASH_KEYS[..3] };
    keys.iter()
        .map(|key| format!("\"{key}\""))
        .any(|key| memmem::find_iter(head, &key).any(|at| is_hash(at + key.len()).is_some()))
}
