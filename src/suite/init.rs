//! A first suite, to edit.

use crate::error::{Error, ErrorKind, Result};
use crate::files::Guard;
use crate::job::JobResult;
use crate::words::{command_line, list};
use serde::Serialize;
use std::path::{Path, PathBuf};

/// The files of a new suite.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Starter {
    /// The folder that holds them.
    pub folder: String,
    /// The files that were written.
    pub files: Vec<String>,
}

/// Writes a starter scenario, the default policy and a schema for editors. Only `force` replaces a file.
pub fn init(folder: impl AsRef<Path>, force: bool) -> Result<Starter> {
    let (folder, schema) = (folder.as_ref(), format!("{:#}\n", crate::scenario::spec::schema()));
    let files = [
        ("scenario.toml", include_str!("starter.toml")),
        ("policy.toml", crate::policy::sources::DEFAULT),
        ("scenario.schema.json", &schema),
    ];
    let files = files.map(|(name, text)| (folder.join(name), text));
    if let Some((path, _)) = files.iter().find(|(path, _)| !force && path.exists()) {
        return Err(Error::new("this file exists already")
            .fix("name another folder, or start again with --force")
            .of_kind(ErrorKind::Protected)
            .in_file(path));
    }
    let guard = Guard::new(force);
    guard.check_all(files.iter().map(|(path, _)| path))?;
    files.iter().try_for_each(|(path, text)| guard.write_unrecorded(path, text))?;
    let files = files.iter().map(|(path, _)| path.display().to_string()).collect();
    Ok(Starter { folder: folder.display().to_string(), files })
}

impl JobResult for Starter {
    fn job(&self) -> &'static str {
        "init"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        let next = command_line(&[], ["test".into(), self.folder.clone(), "--update".into()]);
        vec![list("Wrote:", &self.files), format!("Next, accept the first snapshots: {next}")]
    }

    fn inputs(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}
