//! One thing that was found out about a machine, and what to do about it.

use std::fmt;

use serde::Serialize;

use super::failure::Blame;
use crate::base::error::Error;
use crate::plan::Diagnostic;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Worth knowing, and normal on some machines.
    Note,
    /// Some runs will be slow or will fail.
    Warning,
    /// A build or a proof cannot succeed here.
    Problem,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Problem => "problem",
        })
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub name: String,
    pub status: Status,
    pub detail: String,
    /// Absent only when all is well.
    pub fix: Option<String>,
    /// Where the cause lies, unless all is well.
    #[serde(skip)]
    pub blame: Option<Blame>,
}

impl Finding {
    pub fn ok(name: &str, detail: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            status: Status::Ok,
            detail: detail.into(),
            fix: None,
            blame: None,
        }
    }

    /// Blames the node. See [`Finding::blaming`].
    pub fn new(
        status: Status,
        name: &str,
        detail: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { status, fix: Some(fix.into()), blame: Some(Blame::Node), ..Self::ok(name, detail) }
    }

    pub fn from_diagnostic(status: Status, name: &str, diagnostic: Diagnostic) -> Self {
        Self::new(status, name, diagnostic.text, diagnostic.fix.unwrap_or_default())
    }

    /// Reports the error that `install` would refuse with.
    pub fn from_error(status: Status, name: &str, error: &Error) -> Self {
        let hints: Vec<String> =
            error.problems.iter().flat_map(|problem| problem.hints.clone()).collect();
        Self::new(status, name, error.to_string(), hints.join("; "))
    }

    pub fn blaming(self, blame: Blame) -> Self {
        Self { blame: Some(blame), ..self }
    }
}

pub fn worst(findings: &[Finding]) -> Status {
    findings.iter().map(|finding| finding.status).max().unwrap_or(Status::Ok)
}
