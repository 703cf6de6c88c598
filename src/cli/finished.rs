//! How a command ends: its result is saved, printed, and turned into an exit code.

use super::global::Global;
use super::output;
use crate::error::Result;
use crate::job::JobResult;
use std::path::PathBuf;

/// How a command that ran ended.
#[derive(Clone, Copy)]
pub enum Status {
    Fine,
    FoundSomething,
}

impl Status {
    pub(super) fn fine_if(is_fine: bool) -> Self {
        if is_fine { Self::Fine } else { Self::FoundSomething }
    }
}

/// A command that has run.
pub enum Finished {
    /// A job's result, and the folder in which the command saves its report.
    Job { result: Box<dyn JobResult>, out: Option<PathBuf> },
    /// The command printed as it went.
    Streamed(Status),
}

impl From<Status> for Finished {
    fn from(status: Status) -> Self {
        Self::Streamed(status)
    }
}

impl Finished {
    pub(super) fn job(result: impl JobResult + 'static, out: Option<PathBuf>) -> Self {
        Self::Job { result: Box::new(result), out }
    }

    pub(super) fn conclude(self, global: &Global) -> Result<Status> {
        let (result, out) = match self {
            Self::Job { result, out } => (result, out),
            Self::Streamed(status) => return Ok(status),
        };
        result.warnings().iter().for_each(|warning| output::complain("warning", warning));
        let mut saved = String::new();
        if let Some(folder) = &out {
            let files = result.files()?;
            global.guard().reading(result.inputs()).write_report(result.job(), folder, &files)?;
            if let Some((page, _)) = files.iter().find(|(name, _)| name.ends_with(".html")) {
                saved = format!("The report is {}.", folder.join(page).display());
            }
        }
        if global.json {
            output::write((result.to_json_text() + "\n").as_bytes())?;
        } else {
            output::say(&[result.text(), saved])?;
        }
        Ok(Status::fine_if(result.is_fine()))
    }
}
