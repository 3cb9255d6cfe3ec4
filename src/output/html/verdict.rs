//! The verdict as the page shows it. Readers go by its colour, so a pass with gaps is not green.

use serde::Serialize;

use crate::checks::Status;
use crate::config::Level;
use crate::output::report::{ReportInput, ReportVerdict};
use crate::verify::Proof;

#[derive(Serialize)]
pub struct Verdict {
    word: &'static str,
    headline: String,
    untested: Vec<String>,
    /// The verdict, and whether checks were skipped. A greater rank is worse.
    #[serde(skip)]
    rank: (ReportVerdict, bool),
}

impl Verdict {
    pub fn of(input: &ReportInput, min_busbw: Option<f64>) -> Self {
        let overall = input.verdict(min_busbw);
        let mut verdict = Self {
            word: overall.name(),
            headline: input.headline(min_busbw),
            untested: Vec::new(),
            rank: (overall, false),
        };
        let ReportInput::Proof(proof) = input else { return verdict };
        verdict.untested = proof.untested();
        // The page lists what was untested below its headline, which need not say it too.
        if verdict.headline == proof.headline() {
            verdict.headline = proof.verdict_line();
        }
        if overall == ReportVerdict::Passed && has_gaps(proof) {
            verdict.word = "partly tested";
            verdict.rank = (overall, true);
        }
        verdict
    }

    /// The worst verdict of all inputs, and how many have it.
    pub fn of_all(inputs: &[ReportInput], min_busbw: Option<f64>) -> Self {
        if let [only] = inputs {
            return Self::of(only, min_busbw);
        }
        let all: Vec<Self> = inputs.iter().map(|one| Self::of(one, min_busbw)).collect();
        let (rank, word) = match all.iter().max_by_key(|verdict| verdict.rank) {
            Some(worst) => (worst.rank, worst.word),
            None => ((ReportVerdict::Unchecked, false), ReportVerdict::Unchecked.name()),
        };
        let count = all.iter().filter(|verdict| verdict.rank == rank).count();
        let headline = format!("{count} of {} reports {word}", all.len());
        Self { word, headline, untested: Vec::new(), rank }
    }
}

/// Whether a check was skipped. A proof of one host is whole without the checks across nodes.
fn has_gaps(proof: &Proof) -> bool {
    let mut skipped = proof.checks.iter().filter(|check| check.status == Status::Skipped);
    skipped.any(|check| proof.cluster.is_some() || check.level < Some(Level::MultiNode))
}
