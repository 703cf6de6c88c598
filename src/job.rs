//! What every job shares: a way to watch and stop it, and the shape of its result.

use crate::error::{Error, ErrorKind, Result};
use crate::files::Guard;
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Follows a job from another thread, and can stop it. Clones watch the same job.
#[derive(Clone, Debug, Default)]
pub struct Watch(Arc<Counters>);

#[derive(Debug, Default)]
struct Counters {
    done: AtomicU64,
    total: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Watch {
    /// How many decisions, rows or records the job has been through.
    pub fn done(&self) -> u64 {
        self.0.done.load(Relaxed)
    }

    /// How many there are in all, if the job knows.
    pub fn total(&self) -> Option<u64> {
        Some(self.0.total.load(Relaxed)).filter(|total| *total > 0)
    }

    /// Asks the job to stop. It then returns an error of kind [`ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }

    /// Fails once the job has been cancelled.
    pub fn check(&self) -> Result<()> {
        if self.0.is_cancelled.load(Relaxed) {
            return Err(Error::new("the job was cancelled").of_kind(ErrorKind::Cancelled));
        }
        Ok(())
    }

    /// Announces more work.
    pub fn expect(&self, more: u64) {
        self.0.total.fetch_add(more, Relaxed);
    }

    /// Records finished work.
    pub fn advance(&self, by: u64) {
        self.0.done.fetch_add(by, Relaxed);
    }
}

/// A report's files, each with its name within the report's folder.
pub type ReportFiles = Vec<(String, Vec<u8>)>;

/// Anything serialisable, in a form that `dyn JobResult` can offer.
pub trait ToJsonText {
    /// The document that the command prints for `--json`.
    fn to_json_text(&self) -> String;
}

impl<T: Serialize> ToJsonText for T {
    fn to_json_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("results serialise")
    }
}

/// The result of a job.
pub trait JobResult: ToJsonText + Send {
    /// The job's name, which is also its command's.
    fn job(&self) -> &'static str;

    /// False if the job found something, such as a failed test or a breach. The command then exits 1.
    fn is_fine(&self) -> bool;

    /// The result in words, as the command prints it. Empty paragraphs are left out.
    fn paragraphs(&self) -> Vec<String>;

    /// The paragraphs as one text, which is safe to show in a terminal.
    fn text(&self) -> String {
        let paragraphs = self.paragraphs().into_iter().filter(|paragraph| !paragraph.is_empty());
        crate::files::printable(&itertools::join(paragraphs, "\n\n")).into()
    }

    /// What the command prints to standard error.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The report and its data, for a job that has one.
    fn files(&self) -> Result<ReportFiles> {
        Ok(Vec::new())
    }

    /// The files that the job read, which saving never replaces.
    fn inputs(&self) -> Vec<PathBuf>;

    /// Writes [`files`](Self::files) to a folder, in place of this job's earlier report there.
    fn save(&self, folder: &Path, force: bool) -> Result<()> {
        Guard::new(force).reading(self.inputs()).write_report(self.job(), folder, &self.files()?)
    }
}
