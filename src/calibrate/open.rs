//! Telling a ledger from a scenario, and both from a table whose scores were not named.

use super::options::{Cases, LabelledLedger};
use crate::error::{InFile, Result};
use crate::files;
use crate::layers::Document;
use crate::replay::ledger_kind;
use crate::scenario::{Overlay, Scenario};
use crate::table::{Input, holds_rows, no_score_error};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

/// How the keys begin under which a scenario has lists of objects, as an evaluation tool's log has its rows.
const SCENARIO_LISTS: [&str; 7] = ["step", "fault", "rate", "propert", "mock", "workload", "policy"];

impl Cases {
    /// One ledger, or scenarios, told apart by their content. With no path it is the built-in scenario.
    /// For a table, the error lists the columns that could be its scores.
    pub fn open(paths: &[PathBuf], overlay: &Overlay) -> Result<Self> {
        if let [path] = paths {
            let copy = copy_of_pipe(path)?;
            if ledger_kind(copy.as_deref().unwrap_or(path))?.is_some() {
                let ledger = LabelledLedger { overlay: overlay.clone(), copy, ..LabelledLedger::new(path) };
                return Ok(Self::Ledger(Box::new(ledger)));
            }
            if let Some(copy) = copy {
                let document = Document::parse(&path.display().to_string(), &files::read_text(&copy)?)?;
                return Ok(Self::Scenarios(vec![Scenario::from_document(
                    Some((document, PathBuf::new())),
                    overlay,
                )?]));
            }
        }
        let could_be_scenario = |path: &PathBuf| match &*files::extension(path) {
            _ if !path.exists() => true,
            "json" => !holds_rows(&Input::path(path), &SCENARIO_LISTS),
            "toml" | "" => !path.is_dir(),
            _ => false,
        };
        let open = |path: Option<&PathBuf>| {
            Scenario::open(path.map(PathBuf::as_path), overlay).map_err(|error| match path {
                Some(path) if !could_be_scenario(path) => no_score_error(&Input::path(path)),
                _ => error,
            })
        };
        paths.iter().map(Some).pad_using(1, |_| None).map(open).try_collect().map(Self::Scenarios)
    }
}

/// A pipe can be read only once.
fn copy_of_pipe(path: &Path) -> Result<Option<TempPath>> {
    if path != "-" && (!path.exists() || path.is_file() || path.is_dir()) {
        return Ok(None);
    }
    let mut copy = NamedTempFile::new()?;
    std::io::copy(&mut files::open_text(path)?, &mut copy).in_file(path)?;
    Ok(Some(copy.into_temp_path()))
}
