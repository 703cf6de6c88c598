//! The one error type: something could not run, and this is where and why.

use std::fmt::{self, Display};
use std::path::Path;

/// The result of anything that reads input or writes output.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Bad input or failed I/O, with the file, the place in it, the cause and, where known, the fix.
#[derive(Clone)]
pub struct Error(Box<Parts>);

/// What went wrong, for a program to act on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option, or what a file holds, cannot be used.
    #[default]
    Invalid,
    /// A file, a socket or a stream failed.
    Io(std::io::ErrorKind),
    /// An output would have replaced a file that must be kept.
    Protected,
    /// The input is past a stated limit.
    Limit,
    /// The caller stopped the job.
    Cancelled,
}

#[derive(Clone, Default)]
struct Parts {
    kind: ErrorKind,
    file: Option<String>,
    place: Option<String>,
    cause: String,
    fix: Option<String>,
    draft: Option<String>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn of_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// An error with this cause, for a callback of your own to return.
    pub fn new(cause: impl Display) -> Self {
        let cause = cause.to_string();
        let fix = near_match(&cause).map(|name| format!("did you mean `{name}`?"));
        Self(Box::new(Parts { cause, fix, ..Parts::default() }))
    }

    /// An unknown name, worded as serde words it so that both get a suggestion.
    pub fn unknown(what: &str, given: &str, known: impl IntoIterator<Item = impl Display>) -> Self {
        let known: Vec<_> = known.into_iter().map(|name| format!("`{name}`")).collect();
        let given: String = given.chars().take(80).collect();
        Self::new(format!("unknown {what} `{given}`, expected one of {}", known.join(", ")))
    }

    /// An error in one JSON document that starts on `first_line` of its file.
    pub fn json(error: &serde_json::Error, first_line: u64) -> Self {
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        let cause = if cause == "expected value" {
            "expected a JSON value, which NaN, Infinity and comments are not"
        } else {
            cause
        };
        let line = first_line + (error.line() as u64).saturating_sub(1);
        Self::new(cause).at(format!("line {line}, column {}", error.column()))
    }

    /// Names the file, unless a nearer caller already has.
    pub fn in_file(mut self, file: impl AsRef<Path>) -> Self {
        self.0.file.get_or_insert_with(|| file.as_ref().display().to_string());
        self
    }

    /// Names the place, in front of any narrower one.
    pub fn at(mut self, place: impl Display) -> Self {
        self.0.place = Some(match self.0.place.take() {
            Some(narrower) => format!("{place}, {narrower}"),
            None => place.to_string(),
        });
        self
    }

    /// Adds to the cause.
    pub fn and(mut self, more: impl Display) -> Self {
        self.0.cause += &more.to_string();
        self
    }

    pub fn fix(mut self, fix: impl Display) -> Self {
        self.0.fix = Some(fix.to_string());
        self
    }

    /// Adds a first version of a file that the fix needs. The command prints it to standard output.
    pub fn with_draft(mut self, draft: String) -> Self {
        self.0.draft = Some(draft);
        self
    }

    pub fn take_draft(&mut self) -> Option<String> {
        self.0.draft.take()
    }

    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// Without the list of what was expected.
    pub fn brief(&self) -> Self {
        let cause = self.0.cause.split(", expected").next().unwrap_or_default().to_owned();
        Self(Box::new(Parts { cause, ..*self.0.clone() }))
    }

    pub fn cause(&self) -> &str {
        &self.0.cause
    }
}

/// The closest of the expected names in "unknown thing `given`, expected `a`, `b`".
fn near_match(cause: &str) -> Option<&str> {
    let mut quoted = cause.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    let given: String = quoted.next()?.to_lowercase().chars().take(80).collect();
    quoted
        .map(|name| (strsim::jaro_winkler(&given, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in [&self.0.file, &self.0.place].into_iter().flatten() {
            write!(f, "{part}: ")?;
        }
        f.write_str(&self.0.cause)?;
        self.0.fix.iter().try_for_each(|fix| write!(f, "\n  fix: {fix}"))?;
        self.0.draft.iter().try_for_each(|draft| write!(f, "\n\n{draft}"))
    }
}

// `?` and `unwrap` in a user's test print Debug, which should read like the command's message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(&error).of_kind(ErrorKind::Io(error.kind()))
    }
}

/// Names the file on any failure.
pub trait InFile<T> {
    fn in_file(self, file: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<Error>> InFile<T> for Result<T, E> {
    fn in_file(self, file: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| error.into().in_file(file))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Serde words its errors as [`Error::unknown`] does, and both are taken apart by those words.
    #[test]
    fn an_unknown_name_gets_its_near_match_and_can_be_told_briefly() {
        let ours = Error::unknown("engine", "claud", ["claude", "echo"]);
        assert!(ours.to_string().ends_with("fix: did you mean `claude`?"));
        assert_eq!(ours.brief().cause(), "unknown engine `claud`");
        let serdes = <serde_json::Error as serde::de::Error>::unknown_field("tresh", &["thresh", "other"]);
        assert!(Error::new(serdes).to_string().ends_with("fix: did you mean `thresh`?"));
    }
}
