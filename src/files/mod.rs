//! Plumbing: reading text, writing whole files, and keeping users' text inert.

mod guard;
mod inert;
mod lines;
mod staged;
pub(crate) mod written;

pub(crate) use dvasim_core::json;
pub use guard::Guard;
#[cfg(feature = "reports")]
pub(crate) use inert::cell;
pub(crate) use inert::{one_line, printable};
pub(crate) use lines::{Block, Blocks, LINE_BYTES_MAX};
#[cfg(feature = "cli")]
pub(crate) use staged::discard_unfinished;

use crate::error::{Error, ErrorKind, InFile, Result};
use std::io::Read;
use std::path::Path;

/// Scenarios, policies, snapshots, keys and shards are read whole, up to this size.
pub(crate) const DOCUMENT_BYTES_MAX: u64 = 64 << 20;

/// Opens a file, or standard input for `-`.
pub(crate) fn open(path: &Path) -> Result<Box<dyn Read + Send>> {
    Ok(if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).in_file(path)?)
    })
}

/// As [`open`], as UTF-8, whichever byte-order mark it has.
pub(crate) fn open_text(path: &Path) -> Result<impl Read + Send + use<>> {
    open(path).map(decoded)
}

pub(crate) fn decoded<R: Read>(bytes: R) -> impl Read + use<R> {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    open_text(path)?.take(DOCUMENT_BYTES_MAX + 1).read_to_string(&mut text).in_file(path)?;
    if text.len() as u64 > DOCUMENT_BYTES_MAX {
        return Err(Error::new("the file is larger than the limit of 64 MiB")
            .of_kind(ErrorKind::Limit)
            .in_file(path));
    }
    Ok(text)
}

pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).map_err(|error| Error::json(&error, 1).in_file(path))
}

/// The number, from 1, of the line that holds this byte.
pub(crate) fn line_at(text: &[u8], offset: usize) -> u64 {
    memchr::memchr_iter(b'\n', &text[..offset.min(text.len())]).count() as u64 + 1
}

#[cfg(feature = "reports")]
pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    const_hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// The folder that holds the file.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

/// The file's extension, in lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Each named file, and each file in a named folder, once and in name order, with whether it was named.
/// Hidden files and folders are left out.
pub(crate) fn walk(paths: &[std::path::PathBuf]) -> Result<Vec<(std::path::PathBuf, bool)>> {
    let (mut found, mut seen) = (Vec::new(), std::collections::HashSet::new());
    for path in paths {
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in walkdir::WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_shown)
        {
            let entry = entry.map_err(|error| {
                Error::new(error.io_error().map_or(error.to_string(), ToString::to_string))
                    .in_file(error.path().unwrap_or(path))
            })?;
            if entry.file_type().is_file() && seen.insert(entry.path().canonicalize().in_file(entry.path())?)
            {
                found.push((entry.path().to_owned(), entry.depth() == 0));
            } else if entry.depth() == 0 && !entry.file_type().is_file() && !entry.file_type().is_dir() {
                return Err(Error::new("this is neither a regular file nor a folder").in_file(path));
            }
        }
    }
    Ok(found)
}

/// A file with one entry a line. Blank lines, and anything after a `#`, are left out.
pub(crate) fn read_list(path: &Path) -> Result<Vec<(usize, String)>> {
    let entry =
        |line: &str| itertools::join(line.split('#').next().unwrap_or_default().split_whitespace(), " ");
    Ok((1..).zip(read_text(path)?.lines().map(entry)).filter(|(_, entry)| !entry.is_empty()).collect())
}
