//! Decides which signatures a scanned log satisfies, and which of them to report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Diagnosis;
use super::catalog::{Catalog, PatternId, Rank, Signature};
use super::scan::Hit;

/// Later errors mostly follow from the first, so a long list would only mislead.
const MOST_DIAGNOSES: usize = 3;

struct Match<'a> {
    signature: &'a Signature,
    error: &'a Hit,
    support: Vec<&'a Hit>,
}

pub fn diagnoses(catalog: &Catalog, hits: &[Option<Hit>]) -> Vec<Diagnosis> {
    let mut matches: Vec<_> =
        catalog.signatures.iter().filter_map(|signature| Match::of(signature, hits)).collect();
    matches.sort_by_key(Match::precedence);
    let mut explained = BTreeSet::new();
    let mut diagnoses = Vec::new();
    for found in matches {
        let vague = found.signature.rank > Rank::Cause && !diagnoses.is_empty();
        if vague || (found.error.evidence.iter()).any(|(line, _)| explained.contains(line)) {
            tracing::debug!(
                "signature {} matches, but a better one explains the log",
                found.signature.id
            );
            continue;
        }
        explained.extend(found.evidence().into_keys());
        diagnoses.push(found.diagnosis());
    }
    diagnoses.truncate(MOST_DIAGNOSES);
    diagnoses
}

impl<'a> Match<'a> {
    fn of(signature: &'a Signature, hits: &'a [Option<Hit>]) -> Option<Self> {
        let earliest = |ids: &[PatternId]| {
            ids.iter().filter_map(|&id| hits[id].as_ref()).min_by_key(|hit| hit.line)
        };
        if earliest(&signature.unless).is_some() {
            return None;
        }
        Some(Self {
            signature,
            error: earliest(&signature.any)?,
            support: signature.with.iter().map(|list| earliest(list)).collect::<Option<_>>()?,
        })
    }

    /// The first real error wins, whether its signature is specific or a class; on one
    /// line, the signature that asks for more does.
    fn precedence(&self) -> (Rank, u64, Rank, Reverse<usize>) {
        let rank = self.signature.rank;
        let tier = if rank == Rank::Class { Rank::Cause } else { rank };
        (tier, self.error.line, rank, Reverse(self.support.len()))
    }

    fn hits(&self) -> impl Iterator<Item = &'a Hit> {
        std::iter::once(self.error).chain(self.support.iter().copied())
    }

    fn evidence(&self) -> BTreeMap<u64, String> {
        self.hits().flat_map(|hit| hit.evidence.iter().cloned()).collect()
    }

    fn diagnosis(&self) -> Diagnosis {
        let fill = |template: &str| {
            (self.hits().flat_map(|hit| &hit.captures))
                .fold(template.to_owned(), |text, (name, value)| {
                    text.replace(&format!("{{{name}}}"), value)
                })
        };
        Diagnosis {
            id: self.signature.id.clone(),
            cause: fill(&self.signature.cause),
            fix: fill(&self.signature.fix),
            evidence: self.evidence().into_values().collect(),
        }
    }
}
