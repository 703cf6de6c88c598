//! Runs a job on threads of its own, while the calling thread attends to Python.

use crate::error::{InvalidInputError, raised};
use crate::table::Table;
use dvasim::cli::{self, Caller};
use dvasim::table::TextRows;
use dvasim::{Guard, JobResult, ReportFiles, Watch};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(50);
/// What a process's main thread has, so that a job behaves as it does in the command.
const STACK_BYTES: usize = 8 << 20;

/// What a job's thread tells the calling one.
enum Message<T> {
    /// Python's own code must run on the calling thread, where `input()` and Ctrl-C work.
    Label(TextRows, Sender<Vec<Option<bool>>>),
    Done(std::thread::Result<dvasim::Result<T>>),
}

/// A job in progress.
pub struct Running<T> {
    pub watch: Watch,
    sender: Sender<Message<T>>,
    messages: Mutex<Receiver<Message<T>>>,
}

/// Python's functions for a job to call.
#[derive(Default)]
pub struct Callbacks<'py> {
    progress: Option<Bound<'py, PyAny>>,
    labeller: Option<Bound<'py, PyAny>>,
}

impl<T: Send + 'static> Running<T> {
    pub fn new() -> Self {
        let (sender, messages) = mpsc::channel();
        Self { watch: Watch::default(), sender, messages: Mutex::new(messages) }
    }

    /// Runs the job without the GIL. On any exception, Ctrl-C included, stops it and waits for it to clean up.
    pub fn run(
        &self,
        py: Python<'_>,
        callbacks: &Callbacks<'_>,
        job: impl FnOnce() -> dvasim::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        // rayon's global threads would not survive the fork with which `multiprocessing` starts workers.
        let pool = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build();
        let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        let sender = self.sender.clone();
        pool.spawn(move || {
            drop(sender.send(Message::Done(std::panic::catch_unwind(std::panic::AssertUnwindSafe(job)))))
        });
        let outcome = self.attend(py, callbacks).or_else(|exception| {
            self.watch.cancel();
            while !matches!(self.next_message(py), Some(Message::Done(_))) {
                py.check_signals()?;
            }
            Err(exception)
        })?;
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(raised)
    }

    fn attend(
        &self,
        py: Python<'_>,
        callbacks: &Callbacks<'_>,
    ) -> PyResult<std::thread::Result<dvasim::Result<T>>> {
        loop {
            py.check_signals()?;
            match (self.next_message(py), callbacks) {
                (Some(Message::Done(outcome)), _) => return Ok(outcome),
                (Some(Message::Label(rows, reply)), Callbacks { labeller: Some(labeller), .. }) => {
                    drop(reply.send(labeller.call1((rows.positions, rows.names, rows.cells))?.extract()?));
                }
                (None, Callbacks { progress: Some(progress), .. }) => {
                    progress.call1((self.watch.done(), self.watch.total()))?;
                }
                _ => {}
            }
        }
    }

    fn next_message(&self, py: Python<'_>) -> Option<Message<T>> {
        py.detach(|| self.messages.lock().ok()?.recv_timeout(POLL).ok())
    }

    fn labeller(&self) -> impl Fn(&TextRows) -> dvasim::Result<Vec<Option<bool>>> + use<T> {
        let (sender, watch) = (self.sender.clone(), self.watch.clone());
        move |rows| {
            let (reply, answer) = mpsc::channel();
            drop(sender.send(Message::Label(rows.clone(), reply)));
            // No answer means that the function raised, and the job is being stopped.
            answer.recv().or_else(|_| {
                watch.cancel();
                watch.check().map(|()| Vec::new())
            })
        }
    }
}

/// A job's result.
#[pyclass(frozen, module = "dvasim._native")]
pub struct Finished {
    result: Mutex<Box<dyn JobResult>>,
    #[pyo3(get)]
    job: &'static str,
    #[pyo3(get)]
    is_fine: bool,
    #[pyo3(get)]
    json: String,
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    warnings: Vec<String>,
    #[pyo3(get)]
    inputs: Vec<PathBuf>,
    /// The folder in which the command would save the report.
    #[pyo3(get)]
    out: Option<PathBuf>,
}

#[pymethods]
impl Finished {
    /// The report's files, which are drawn only now.
    fn files(&self, py: Python<'_>) -> PyResult<ReportFiles> {
        py.detach(|| self.result.lock().expect("drawing a report does not panic").files()).map_err(raised)
    }
}

impl Finished {
    fn of(finished: cli::Finished) -> Option<Self> {
        let cli::Finished::Job { result, out } = finished else { return None };
        Some(Self {
            job: result.job(),
            is_fine: result.is_fine(),
            json: result.to_json_text(),
            text: result.text(),
            warnings: result.warnings(),
            inputs: result
                .inputs()
                .into_iter()
                .map(|path| std::path::absolute(&path).unwrap_or(path))
                .collect(),
            out,
            result: Mutex::new(result),
        })
    }
}

/// Runs the job that a command's words name.
#[pyfunction]
pub fn call<'py>(
    py: Python<'py>,
    words: Vec<OsString>,
    tables: Vec<Bound<'py, Table>>,
    progress: Option<Bound<'py, PyAny>>,
    labeller: Option<Bound<'py, PyAny>>,
) -> PyResult<Finished> {
    let running = Running::new();
    let mut caller = Caller { watch: running.watch.clone(), ..Caller::default() };
    caller.tables = tables.iter().map(|table| table.get().0.clone()).collect();
    if labeller.is_some() {
        caller.labeller = Some(Arc::new(running.labeller()));
    }
    let finished =
        running.run(py, &Callbacks { progress, labeller }, || cli::call(words, caller).map(Finished::of))?;
    finished.ok_or_else(|| {
        InvalidInputError::new_err("with these options the job only prints, so it has no result to return")
    })
}

/// Writes a report's files to a folder, through the guard that the command uses.
#[pyfunction]
pub fn save(
    py: Python<'_>,
    job: &str,
    folder: PathBuf,
    files: ReportFiles,
    inputs: Vec<PathBuf>,
    force: bool,
) -> PyResult<()> {
    py.detach(|| Guard::new(force).reading(inputs).write_report(job, &folder, &files)).map_err(raised)
}
