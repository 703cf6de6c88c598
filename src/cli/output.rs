//! Results go to standard output. Warnings and progress go to standard error.

use crate::error::{InFile, Result};
use crate::files::printable;
use crate::job::Watch;
use itertools::Itertools;
use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

/// Returns false once the reader has gone, which is its right and no error.
pub(super) fn write(bytes: &[u8]) -> Result<bool> {
    let mut out = std::io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => written.in_file("standard output").map(|()| true),
    }
}

/// Paragraphs, of which the empty ones are left out.
pub(super) fn say(paragraphs: &[String]) -> Result<()> {
    write(
        format!("{}\n", printable(&paragraphs.iter().filter(|text| !text.is_empty()).join("\n\n")))
            .as_bytes(),
    )
    .map(drop)
}

pub(super) fn complain(level: &str, message: &impl ToString) {
    drop(writeln!(std::io::stderr(), "{level}: {}", printable(&message.to_string())));
}

/// Shows, on a terminal, how far a job has come while `work` goes on.
pub(super) fn watching<T>(watch: &Watch, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    let style = |template| indicatif::ProgressStyle::with_template(template).expect("the template is valid");
    let (working, done) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let bar = indicatif::ProgressBar::no_length().with_style(style("{spinner} {human_pos} done"));
            while done.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                if let Some(total) = watch.total() {
                    bar.set_style(style("{bar:40} {human_pos} of {human_len}, {eta} left"));
                    bar.set_length(total);
                }
                if watch.done() > 0 {
                    bar.set_position(watch.done());
                }
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work()
    })
}
