//! Compares the nodes' inventories. The odd one out is the one that is named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::inventory::{Inventory, Reference};
use super::{Condition, Finding};
use crate::base::text;
use crate::base::types::digest::Digest;
use crate::verify::Blame;
use crate::verify::results::Failure;

type OddFiles = BTreeMap<PathBuf, Option<Digest>>;

pub(super) struct Comparison {
    /// What most nodes have.
    pub usual: BTreeMap<String, String>,
    /// The facts on which the nodes differ with no value the most common.
    pub ties: Vec<String>,
    usual_files: OddFiles,
    /// Whether a kernel ran on any node, so that a failure on another is its own.
    has_working_gpu: bool,
}

/// Each distinct value with how often it occurs, the most common first.
fn tally<T: Ord>(values: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    let mut counts: Vec<(T, usize)> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

impl Comparison {
    pub fn of(inventories: &[&Inventory], reference: &Reference) -> Self {
        let (mut usual, mut ties) = (BTreeMap::new(), Vec::new());
        let names: BTreeSet<&String> =
            inventories.iter().flat_map(|one| one.facts.keys()).collect();
        for name in names {
            match &tally(inventories.iter().filter_map(|one| one.facts.get(name)))[..] {
                [(first, most), (second, next), ..] if most == next => ties.push(format!(
                    "the nodes differ in {name}: {most} have {first}, and as many have {second}"
                )),
                [(value, _), ..] => drop(usual.insert(name.clone(), (*value).clone())),
                [] => {}
            }
        }
        // With no record, this host may be the odd one. It has one vote, and wins a tie.
        let ours = OddFiles::new();
        let whole = inventories
            .iter()
            .map(|one| &one.odd_files)
            .filter(|odd| odd.values().all(Option::is_some));
        let is_listed = inventories.iter().any(|one| one.own_name == crate::host::name());
        let usual_files = match reference.is_recorded {
            true => &ours,
            false => tally(whole.chain((!is_listed).then_some(&ours)))
                .first()
                .map_or(&ours, |most| most.0),
        };
        let has_working_gpu = inventories.iter().any(|one| one.gpus > 0);
        Self { usual, ties, usual_files: usual_files.clone(), has_working_gpu }
    }

    pub fn judge(&self, node: &Inventory) -> Option<Finding> {
        let paths: BTreeSet<&PathBuf> =
            node.odd_files.keys().chain(self.usual_files.keys()).collect();
        let (missing, changed): (Vec<&PathBuf>, Vec<&PathBuf>) = paths
            .into_iter()
            .filter(|path| node.odd_files.get(*path) != self.usual_files.get(*path))
            .partition(|path| node.odd_files.get(*path) == Some(&None));
        let files =
            [("changed", changed), ("missing", missing)].into_iter().filter_map(|(how, paths)| {
                let more = (paths.len() > 1).then(|| format!(" and {} more", paths.len() - 1));
                Some(format!("{how}: {}{}", paths.first()?.display(), more.unwrap_or_default()))
            });
        let files: Vec<String> = files.collect();
        if !files.is_empty() {
            let fix = "every node needs the same files at the same path: mount the store there, or copy it again";
            return Some((Condition::Different, Failure::new(Blame::Node, files.join("; "), fix)));
        }
        if let Some(failure) = node.gpu_failure.as_ref().filter(|_| self.has_working_gpu) {
            return Some((Condition::Wrong, failure.clone()));
        }
        let differences = self.usual.iter().filter_map(|(name, usual)| {
            let own = node.facts.get(name).filter(|own| *own != usual)?;
            Some(format!("{name} {own}, where most have {usual}"))
        });
        let differences: Vec<String> = differences.collect();
        let fix = "have it set up as the others are; if it is meant to differ, prove each kind of node by itself";
        (!differences.is_empty())
            .then(|| (Condition::Different, Failure::new(Blame::Node, differences.join("; "), fix)))
    }

    pub fn summary(&self) -> String {
        let present =
            self.usual.iter().filter(|(_, value)| !["none", "0"].contains(&value.as_str()));
        text::list(present.map(|(name, value)| format!("{name} {value}")))
    }
}
