//! One row of a proof's `checks[]`. This is a stored format: keys are never renamed or removed.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::failure::Blame;
use crate::base::types::name::PackageName;
use crate::config::Level;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    /// The level that cannot be reached without it.
    pub level: Option<Level>,
    /// The package that a failure counts against. It is set only if the blame is the package's.
    pub package: Option<PackageName>,
    /// Where the cause of a failure lies. Proofs from the first release have none.
    #[serde(default)]
    pub blame: Option<Blame>,
    pub status: Status,
    pub detail: String,
    pub fix: Option<String>,
    /// The lines of output that show a failure.
    pub evidence: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}

impl CheckResult {
    pub fn new(
        name: impl Into<String>,
        level: Option<Level>,
        status: Status,
        detail: impl Into<String>,
    ) -> Self {
        Self {
            name: name.into(),
            level,
            package: None,
            blame: None,
            status,
            detail: detail.into(),
            fix: None,
            evidence: Vec::new(),
        }
    }

    /// The blame of a failed check, with what it means.
    pub fn blame_line(&self) -> Option<String> {
        let blame = self.blame?;
        let meaning = match blame {
            Blame::Package => self.package.as_ref().map_or("the build itself", PackageName::as_str),
            Blame::Node => "its hardware, driver or system software",
            Blame::Environment => "your variables, limits or flags",
        };
        Some(format!("blame: {blame} ({meaning})"))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        })
    }
}
