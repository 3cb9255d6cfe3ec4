//! A cluster on the terminal: how many nodes are in each condition, and which to keep jobs off.

use super::style::{STRONG, paint};
use crate::base::text;
use crate::scheduler;
use crate::verify::nodes::{Cluster, Condition};

/// `8 nodes in 12 rounds: 6 healthy, 1 down, 1 slow`
pub fn summary(cluster: &Cluster) -> String {
    let mut counts = Vec::new();
    for condition in Condition::ALL {
        let count = cluster.nodes.iter().filter(|node| node.condition == condition).count();
        if count > 0 {
            counts.push(format!("{count} {condition}"));
        }
    }
    format!("{} node(s) in {} rounds: {}", cluster.nodes.len(), cluster.rounds, text::list(counts))
}

pub fn exclusion(cluster: &Cluster) -> Option<String> {
    (!cluster.exclude.is_empty()).then(|| scheduler::exclusion(cluster.scheduler, &cluster.exclude))
}

pub fn text(cluster: &Cluster) -> String {
    let exclude = exclusion(cluster).map(|list| format!("{}: {list}\n", paint(STRONG, "exclude")));
    format!("{}\n{}", summary(cluster), exclude.unwrap_or_default())
}
