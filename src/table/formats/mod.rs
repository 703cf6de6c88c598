//! One reader for each format. A reader cuts its file into tasks, and each task makes one batch.

#[cfg(feature = "cli")]
pub(super) mod arrow;
#[cfg(feature = "cli")]
mod damage;
mod delimited;
mod header;
pub(super) mod json;
#[cfg(feature = "cli")]
mod parquet;
mod records;
#[cfg(feature = "cli")]
mod workbook;

use super::batch::Batch;
use super::input::{Content, Stored};
use super::request::Request;
use crate::error::{Error, Result};
use crate::files;
use std::io::{Cursor, Read};
use std::sync::Arc;

/// Enough to hold the first row of nearly any JSON Lines.
const HEAD_BYTES: u64 = 1 << 20;

pub(super) type Task = Box<dyn FnOnce() -> Result<Batch> + Send>;
pub(super) type Tasks = Box<dyn Iterator<Item = Result<Task>> + Send>;

pub(super) fn task(work: impl FnOnce() -> Result<Batch> + Send + 'static) -> Result<Task> {
    Ok(Box::new(work))
}

/// Recognises the format from the content. `rows` says where in it the rows are.
pub(super) fn open(content: &Content, rows: Option<&str>, request: &Arc<Request>) -> Result<Tasks> {
    match content {
        Content::Stored(stored) => open_stored(stored, rows, request),
        #[cfg(feature = "cli")]
        Content::Arrays(arrays) => refuse_rows(rows, "a frame").and_then(|()| arrays.tasks(request)),
    }
}

fn open_stored(stored: &Stored, rows: Option<&str>, request: &Arc<Request>) -> Result<Tasks> {
    let mut magic = Vec::new();
    stored.open()?.take(6).read_to_end(&mut magic)?;
    let reader = stored.open()?;
    match &magic[..] {
        [0x1f, 0x8b, ..] => open_text(flate2::read::MultiGzDecoder::new(reader), rows, request),
        #[cfg(feature = "cli")]
        [b'P', b'A', b'R', b'1', ..] => {
            refuse_rows(rows, "Parquet").and_then(|()| parquet::open(reader, request))
        }
        #[cfg(feature = "cli")]
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => workbook::open(reader, rows, request),
        _ => open_text(reader, rows, request),
    }
}

fn open_text(bytes: impl Read + Send + 'static, rows: Option<&str>, request: &Arc<Request>) -> Result<Tasks> {
    let (mut reader, mut head) = (files::decoded(bytes), Vec::new());
    reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    if head.trim_ascii().is_empty() && (head.len() as u64) < HEAD_BYTES {
        return Err(Error::new("the table is empty"));
    }
    if head.iter().take(64).any(|byte| *byte == 0) {
        return Err(Error::new("this is not a table in a format that can be read")
            .fix("save it as CSV, JSON, JSON Lines, Parquet or Excel; text may be in gzip"));
    }
    let layout = json::Layout::of(&head);
    let reader = Cursor::new(head).chain(reader);
    match layout {
        Some(layout) => json::open(reader, layout, rows, request),
        None => refuse_rows(rows, "CSV").and_then(|()| delimited::open(reader, request)),
    }
}

fn refuse_rows(rows: Option<&str>, format: &str) -> Result<()> {
    match rows {
        Some(_) => {
            Err(Error::new(format!("--rows finds the rows in JSON or in a workbook, and this is {format}"))
                .fix("leave --rows out"))
        }
        None => Ok(()),
    }
}
