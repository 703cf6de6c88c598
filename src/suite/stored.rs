//! Snapshot files: where they lie, and whose they are.

use crate::error::Result;
use crate::files;
use std::path::{Path, PathBuf};

const SOURCE: &str = "source: dvasim test";

/// A scenario's or a policy's snapshot lies beside it.
pub(super) fn place_of(owner: &Path) -> PathBuf {
    owner.with_extension("snap")
}

/// The same for every path that leads to one file, whether or not that file exists yet.
pub(super) fn identity(path: &Path) -> PathBuf {
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let in_folder = || Some(folder.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}

/// A file that insta reads too.
pub(super) fn with_header(body: &str) -> String {
    format!("---\n{SOURCE}\n---\n{body}")
}

pub(super) struct StoredSnapshot {
    header: Vec<String>,
    pub body: String,
}

impl StoredSnapshot {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        if !path.exists() {
            return Ok(None);
        }
        let text = files::read_text(path)?;
        let lines: Vec<_> = text.trim_start().lines().map(str::trim_end).collect();
        let end = lines.iter().skip(1).position(|line| *line == "---").filter(|_| lines[0] == "---");
        let (header, body) = lines.split_at(end.map_or(0, |end| end + 2));
        Ok(Some(Self { header: header.iter().map(|line| (*line).into()).collect(), body: body.join("\n") }))
    }

    pub fn is_ours(&self) -> bool {
        self.header.iter().any(|line| line == SOURCE)
    }

    /// insta and Jest use the same extension, and a folder may hold their snapshots too.
    pub fn is_another_tools(&self) -> bool {
        let names_a_source = self.header.iter().any(|line| line.starts_with("source:"));
        names_a_source && !self.is_ours() || self.body.starts_with("// Jest Snapshot")
    }
}
