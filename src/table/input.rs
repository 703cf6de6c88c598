//! Where a table comes from: files, folders of parts, a pipe, or memory.

#[cfg(feature = "tables")]
use super::formats::arrow::Arrays;
use crate::error::{Error, InFile, Result};
use crate::files;
use sha2::{Digest, Sha256};
use std::fmt;
use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// The most that is read whole: a pipe, a workbook, or a JSON document that is not one row a line.
pub(super) const WHOLE_BYTES_MAX: u64 = 1 << 30;

/// A table that can be read any number of times. Its format is recognised from its content.
///
/// The decoders of Parquet and workbooks can panic on a damaged file, which is reported as an error. So that
/// such a panic is not printed too, the first use of them wraps the process's panic hook. Every other panic
/// reaches that hook as before.
#[derive(Clone)]
pub struct Input {
    origins: Vec<GivenAs>,
    pub(super) rows: Option<String>,
}

#[derive(Clone)]
enum GivenAs {
    /// A pipe gives its bytes only once, so they are kept.
    Path(PathBuf, Arc<OnceLock<Result<SharedBytes>>>),
    Memory(Part),
}

/// One file's worth of rows.
#[derive(Clone)]
pub(super) struct Part {
    pub name: String,
    pub content: PartContent,
    /// Columns that folder names such as `day=2026-01-31` give to every row.
    pub partitions: Vec<(String, String)>,
}

#[derive(Clone)]
pub(super) enum PartContent {
    Stored(StoredBytes),
    #[cfg(feature = "tables")]
    Arrays(Arc<Arrays>),
}

#[derive(Clone)]
pub(super) enum StoredBytes {
    File(PathBuf),
    Bytes(SharedBytes),
}

#[derive(Clone)]
pub(super) struct SharedBytes(pub Arc<Vec<u8>>);

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub(super) trait Seekable: Read + Seek + Send {}
impl<T: Read + Seek + Send> Seekable for T {}

impl Input {
    /// A file, a folder of parts, a pipe, or `-` for standard input.
    pub fn path(path: impl AsRef<Path>) -> Self {
        Self::paths([path])
    }

    /// The rows of several files or folders, one after another.
    pub fn paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let origins = paths.into_iter().map(|path| GivenAs::Path(path.as_ref().into(), Arc::default()));
        Self { origins: origins.collect(), rows: None }
    }

    /// What a file would hold. Messages call it `name`.
    pub fn bytes(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self::memory(
            name.into(),
            PartContent::Stored(StoredBytes::Bytes(SharedBytes(Arc::new(bytes.into())))),
        )
    }

    /// A polars frame. Messages call it `name`.
    #[cfg(feature = "tables")]
    pub fn frame(name: impl Into<String>, frame: &polars::prelude::DataFrame) -> Self {
        Self::memory(name.into(), PartContent::Arrays(Arc::new(Arrays::of_frame(frame))))
    }

    /// Arrow record batches, each with one array for each of `columns`. Messages call it `name`.
    #[cfg(feature = "tables")]
    pub fn arrow(
        name: impl Into<String>,
        columns: Vec<String>,
        batches: Vec<Vec<Box<dyn polars_arrow::array::Array>>>,
    ) -> Result<Self> {
        let name = name.into();
        let arrays = Arrays::new(columns, batches).in_file(&name)?;
        Ok(Self::memory(name, PartContent::Arrays(Arc::new(arrays))))
    }

    fn memory(name: String, content: PartContent) -> Self {
        Self { origins: vec![GivenAs::Memory(Part { name, content, partitions: Vec::new() })], rows: None }
    }

    /// The rows of several inputs, one after another.
    pub fn joined(inputs: impl IntoIterator<Item = Self>) -> Self {
        Self { origins: inputs.into_iter().flat_map(|input| input.origins).collect(), rows: None }
    }

    /// Says where the rows are: a JSONPath in JSON, or a sheet's name in a workbook.
    pub fn with_rows(self, rows: Option<String>) -> Self {
        Self { rows, ..self }
    }

    /// What messages and reports call this table.
    pub fn name(&self) -> String {
        let name = |origin: &GivenAs| match origin {
            GivenAs::Path(path, _) => path.display().to_string(),
            GivenAs::Memory(part) => part.name.clone(),
        };
        match &self.origins[..] {
            [first, others @ ..] if others.len() > 2 => format!("{} and {} more", name(first), others.len()),
            few => itertools::join(few.iter().map(name), ", "),
        }
    }

    /// The files on disk that it reads, which no output may replace.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for origin in &self.origins {
            match origin {
                GivenAs::Path(path, _) if path.is_dir() => files.extend(parts_in(path).unwrap_or_default()),
                GivenAs::Path(path, _) if path != "-" => files.push(path.clone()),
                _ => {}
            }
        }
        files
    }

    /// Whether any of it was given as a frame or as bytes.
    pub fn is_in_memory(&self) -> bool {
        self.origins.iter().any(|origin| matches!(origin, GivenAs::Memory(_)))
    }

    pub(super) fn only(&self, part: &Part) -> Self {
        Self { origins: vec![GivenAs::Memory(part.clone())], rows: self.rows.clone() }
    }

    pub(super) fn parts(&self) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        for origin in &self.origins {
            match origin {
                GivenAs::Memory(part) => parts.push(part.clone()),
                GivenAs::Path(path, _) if path.is_dir() => {
                    for file in parts_in(path)? {
                        let partitions = partitions(file.strip_prefix(path).unwrap_or(&file));
                        parts.push(Part {
                            partitions,
                            ..Part::stored(&file, StoredBytes::File(file.clone()))
                        });
                    }
                }
                GivenAs::Path(path, _) if path != "-" && path.is_file() => {
                    parts.push(Part::stored(path, StoredBytes::File(path.clone())));
                }
                GivenAs::Path(path, kept) => {
                    let bytes = kept.get_or_init(|| drain(path)).clone().in_file(path)?;
                    parts.push(Part::stored(path, StoredBytes::Bytes(bytes)));
                }
            }
        }
        Ok(parts)
    }

    /// The SHA-256 of the stored bytes, file after file. A frame has none.
    pub(super) fn sha256(&self) -> Result<Option<String>> {
        let mut hasher = Sha256::new();
        for part in self.parts()? {
            match &part.content {
                PartContent::Stored(stored) => stored.feed(&mut hasher).in_file(&part.name)?,
                #[cfg(feature = "tables")]
                PartContent::Arrays(_) => return Ok(None),
            }
        }
        Ok(Some(const_hex::encode(hasher.finalize())))
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.name()).finish()
    }
}

impl Part {
    fn stored(path: &Path, stored: StoredBytes) -> Self {
        Self {
            name: path.display().to_string(),
            content: PartContent::Stored(stored),
            partitions: Vec::new(),
        }
    }
}

impl StoredBytes {
    pub fn feed(&self, hasher: &mut Sha256) -> Result<()> {
        let (mut reader, mut buffer) = (self.open()?, vec![0; 1 << 17]);
        while let length @ 1.. = reader.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        Ok(())
    }

    pub fn open(&self) -> Result<Box<dyn Seekable>> {
        Ok(match self {
            Self::File(path) => Box::new(File::open(path)?),
            Self::Bytes(bytes) => Box::new(Cursor::new(bytes.clone())),
        })
    }
}

pub(super) fn read_whole(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(WHOLE_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > WHOLE_BYTES_MAX {
        return Err(super::past_limit("this has to be read whole, and it is larger than the limit of 1 GiB")
            .fix("save it as a file of CSV, JSON Lines or Parquet"));
    }
    Ok(bytes)
}

fn drain(pipe: &Path) -> Result<SharedBytes> {
    let bytes = if pipe == "-" { read_whole(std::io::stdin()) } else { read_whole(File::open(pipe)?) };
    Ok(SharedBytes(Arc::new(bytes?)))
}

/// Every file in a folder is a part, but for notes and the markers that Spark and Dask leave.
fn parts_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_data = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_marker = name.starts_with(['.', '_']) && !name.contains('=');
        entry.depth() == 0 || !(is_marker || files::extension(entry.path()) == "md")
    };
    let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut parts = Vec::new();
    for entry in entries.into_iter().filter_entry(is_data) {
        let entry = entry.map_err(Error::new).in_file(folder)?;
        if entry.path().join("_delta_log").is_dir() {
            return Err(Error::new("this is a Delta table, whose files also hold rows that were deleted")
                .fix("export it as plain Parquet")
                .in_file(entry.path()));
        }
        if entry.file_type().is_file() {
            parts.push(entry.into_path());
        }
    }
    if parts.is_empty() {
        return Err(Error::new("the folder holds no table").in_file(folder));
    }
    Ok(parts)
}

fn partitions(file: &Path) -> Vec<(String, String)> {
    let folders = file.parent().into_iter().flat_map(Path::iter);
    let pair = |folder: &std::ffi::OsStr| {
        let (name, value) = folder.to_str()?.split_once('=')?;
        Some((name.into(), if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value }.into()))
    };
    folders.filter_map(pair).collect()
}
