//! Why a check failed, and where the cause lies.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use tracing::debug;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blame {
    /// The build itself: it would fail on any node, for any user.
    Package,
    /// The hardware, driver or system software of a node.
    Node,
    /// The user's variables, limits or flags.
    Environment,
}

impl Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Package => "package",
            Self::Node => "node",
            Self::Environment => "environment",
        })
    }
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub blame: Blame,
    pub detail: String,
    pub fix: Option<String>,
    pub evidence: Vec<String>,
}

impl Failure {
    pub fn new(blame: Blame, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..Self::plain(blame, detail) }
    }

    /// A failure with no known fix.
    pub fn plain(blame: Blame, detail: impl Into<String>) -> Self {
        Self { blame, detail: detail.into(), fix: None, evidence: Vec::new() }
    }

    /// Adds a finding that says where the cause lies.
    pub fn caused_by(self, blame: Blame, finding: impl Display, fix: impl Into<String>) -> Self {
        debug!("blaming the {blame}: {finding}");
        let detail = format!("{}; {finding}", self.detail.trim_end_matches('.'));
        Self { blame, detail, fix: Some(fix.into()), evidence: self.evidence }
    }

    /// For a check that cannot show a fault of the package: what nothing else explains is the node's.
    pub fn sparing_the_package(self) -> Self {
        if self.blame == Blame::Package { Self { blame: Blame::Node, ..self } } else { self }
    }
}
