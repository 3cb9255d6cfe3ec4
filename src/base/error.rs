//! The one error type: what went wrong, where, what to do next, and which exit code it earns.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A fetch, build or check failed.
    Failed,
    /// The request was turned down before any work.
    Refused,
    /// Nothing failed, but a required check could not run.
    Unproven,
    Interrupted,
}

impl Kind {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Failed => 1,
            Self::Refused => 2,
            Self::Unproven => 3,
            Self::Interrupted => 130,
        }
    }
}

/// A place in a file that the user wrote.
#[derive(Debug, Clone)]
pub struct Location {
    pub path: String,
    pub text: Arc<str>,
    pub span: Range<usize>,
}

#[derive(Debug, Clone, Default)]
pub struct Problem {
    pub message: String,
    pub location: Option<Location>,
    /// Supporting lines, such as the part of a log that matters.
    pub details: Vec<String>,
    pub hints: Vec<String>,
}

/// One or more problems. Those that can be known together are reported together.
#[derive(Debug, Clone)]
pub struct Error {
    pub kind: Kind,
    pub problems: Vec<Problem>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let problem = Problem { message: message.into(), ..Problem::default() };
        Self { kind, problems: vec![problem] }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Kind::Failed, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Kind::Refused, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Kind::Interrupted, "interrupted")
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.amend(|problem| problem.hints.push(hint.into()))
    }

    pub fn details(self, lines: impl IntoIterator<Item = String>) -> Self {
        self.amend(|problem| problem.details.extend(lines))
    }

    pub fn at(self, location: Location) -> Self {
        self.amend(|problem| problem.location = Some(location))
    }

    /// Says what was being done when the error arose.
    pub fn context(self, doing: impl fmt::Display) -> Self {
        if self.kind == Kind::Interrupted {
            return self;
        }
        self.amend(|problem| problem.message = format!("{doing}: {}", problem.message))
    }

    pub fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    fn amend(mut self, change: impl FnOnce(&mut Problem)) -> Self {
        if let Some(problem) = self.problems.first_mut() {
            change(problem);
        }
        self
    }

    /// Fails with every problem in `errors`, if there is one. An interruption hides its effects.
    pub fn gather(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let merged = errors.into_iter().reduce(|mut all, next| match (all.kind, next.kind) {
            (Kind::Interrupted, _) => all,
            (_, Kind::Interrupted) => next,
            _ => {
                all.problems.extend(next.problems);
                all
            }
        });
        merged.map_or(Ok(()), Err)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages: Vec<&str> = self.problems.iter().map(|p| p.message.as_str()).collect();
        f.write_str(&messages.join("; "))
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        let failure = Self::failed(causes(&error));
        let places = "`--store`, `--build-dir`, XDG_CACHE_HOME (downloads) and XDG_STATE_HOME (logs) choose other places";
        match error.kind() {
            StorageFull => failure.hint(format!("that disk is full: free some space; {places}")),
            QuotaExceeded => failure.hint(format!("your quota is used up: free some; {places}")),
            ReadOnlyFilesystem => failure.hint(format!("it is mounted read-only; {places}")),
            PermissionDenied => {
                failure.hint("check who may read and write that path, or choose another")
            }
            _ => failure,
        }
    }
}

impl From<walkdir::Error> for Error {
    fn from(error: walkdir::Error) -> Self {
        Self::failed(error.to_string())
    }
}

/// For an error that the work can go on after: logs it for `-v`, and gives `None`.
pub fn or_log<T>(result: Result<T, impl fmt::Display>) -> Option<T> {
    result.inspect_err(|error| tracing::debug!("ignoring an error: {error}")).ok()
}

/// An error's message followed by those of its causes.
pub fn causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    let mut cause = error.source();
    while let Some(inner) = cause {
        let message = inner.to_string();
        if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
        cause = inner.source();
    }
    text
}
