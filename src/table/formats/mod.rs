//! One reader for each format. A reader cuts its file into tasks, and each task makes one batch.

#[cfg(feature = "tables")]
pub(super) mod arrow;
#[cfg(feature = "tables")]
mod damage;
mod delimited;
mod header;
mod json;
pub(super) mod json_cells;
#[cfg(feature = "tables")]
mod parquet;
mod records;
#[cfg(feature = "tables")]
mod workbook;

use super::batch::Batch;
use super::input::{PartContent, StoredBytes};
use super::request::ColumnRequest;
use crate::error::{Error, Result};
use crate::files;
use std::io::{Cursor, Read};
use std::sync::Arc;

/// Enough to hold the first row of nearly any JSON Lines.
const HEAD_BYTES: u64 = 1 << 20;

pub(super) type BatchTask = Box<dyn FnOnce() -> Result<Batch> + Send>;
pub(super) type BatchTasks = Box<dyn Iterator<Item = Result<BatchTask>> + Send>;

pub(super) fn task(work: impl FnOnce() -> Result<Batch> + Send + 'static) -> Result<BatchTask> {
    Ok(Box::new(work))
}

/// Recognises the format from the content. `rows` says where in it the rows are.
pub(super) fn open(
    content: &PartContent,
    rows: Option<&str>,
    request: &Arc<ColumnRequest>,
) -> Result<BatchTasks> {
    match content {
        PartContent::Stored(stored) => open_stored(stored, rows, request),
        #[cfg(feature = "tables")]
        PartContent::Arrays(arrays) => refuse_rows(rows, "a frame").and_then(|()| arrays.tasks(request)),
    }
}

fn open_stored(stored: &StoredBytes, rows: Option<&str>, request: &Arc<ColumnRequest>) -> Result<BatchTasks> {
    let mut magic = Vec::new();
    stored.open()?.take(6).read_to_end(&mut magic)?;
    let reader = stored.open()?;
    match &magic[..] {
        [0x1f, 0x8b, ..] => open_text(flate2::read::MultiGzDecoder::new(reader), rows, request),
        #[cfg(feature = "tables")]
        [b'P', b'A', b'R', b'1', ..] => {
            refuse_rows(rows, "Parquet").and_then(|()| parquet::open(reader, request))
        }
        #[cfg(feature = "tables")]
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => workbook::open(reader, rows, request),
        #[cfg(not(feature = "tables"))]
        [b'P', b'A', b'R', b'1', ..] | [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err(Error::new("reading Parquet or a workbook needs the cargo feature `tables`"))
        }
        _ => open_text(reader, rows, request),
    }
}

fn open_text(
    bytes: impl Read + Send + 'static,
    rows: Option<&str>,
    request: &Arc<ColumnRequest>,
) -> Result<BatchTasks> {
    let (mut reader, mut head) = (files::decoded(bytes), Vec::new());
    reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    if head.trim_ascii().is_empty() && (head.len() as u64) < HEAD_BYTES {
        return Err(Error::new("the table is empty"));
    }
    if head.iter().take(64).any(|byte| *byte == 0) {
        return Err(Error::new("this is not a table in a format that can be read")
            .fix("save it as CSV, JSON, JSON Lines, Parquet or Excel; text may be in gzip"));
    }
    let layout = json::JsonLayout::of(&head);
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
