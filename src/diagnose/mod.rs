//! Names the cause of a failed download, build or run from its log.
//!
//! All knowledge of particular failures is in `data/signatures/`. A wrong diagnosis is
//! worse than none, so there is no catch-all: an unknown log yields nothing, and
//! [`excerpt`] shows its first error instead. Logs are streamed in bounded memory.

mod catalog;
mod excerpt;
mod line_kinds;
mod pattern;
mod scan;
#[cfg(test)]
mod tests;
mod text;
mod verdict;

use std::io::{self, Read};

pub use excerpt::excerpt;

/// One known failure that a log shows.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Diagnosis {
    /// The signature's stable name.
    pub id: String,
    pub cause: String,
    pub fix: String,
    /// The matched lines in log order, without prefixes or control characters.
    pub evidence: Vec<String>,
}

/// The known failures in `log`, best first; empty when nothing is known.
pub fn diagnose(log: impl Read) -> io::Result<Vec<Diagnosis>> {
    let catalog = catalog::Catalog::built_in()?;
    let hits = scan::scan(catalog, log)?;
    Ok(verdict::diagnoses(catalog, &hits))
}
