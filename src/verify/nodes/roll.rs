//! The nodes of one proof, from the first call to the list of those to keep jobs off.

use std::collections::{BTreeMap, HashMap};

use super::compare::Comparison;
use super::inventory::{self, Inventory, NodeProbe, Reference};
use super::probe_bundle::ProbeBundle;
use super::{AT_ONCE, Cluster, Condition, Node};
use crate::base::error::Result;
use crate::base::parallel;
use crate::config::Level;
use crate::host;
use crate::host::host_list::compress;
use crate::host::host_name::HostName;
use crate::launch::Remote;
use crate::verify::Blame;
use crate::verify::results::{Failure, Results};

const NODES_SHOWN: usize = 10;

#[derive(Default)]
pub(super) struct Roll {
    pub cluster: Cluster,
    /// The failure behind each node that is named.
    pub causes: BTreeMap<usize, Failure>,
    /// One for each node.
    inventories: Vec<Inventory>,
}

impl Roll {
    /// Takes every node's inventory, and names those that are down or differ.
    pub fn call(
        names: &[HostName],
        remote: &Remote,
        bundle: &ProbeBundle,
        reference: &Reference,
        results: &mut Results,
    ) -> Result<Self> {
        let node_probe = NodeProbe::new(remote, bundle, reference);
        let answers = parallel::map(names, AT_ONCE, |name| node_probe.take(name));
        let mut answers: Vec<_> =
            names.iter().zip(answers.into_iter().collect::<Result<Vec<_>>>()?).collect();
        let mut first_names = HashMap::new();
        answers.retain(|(name, answer)| {
            let Ok(inventory) = answer else { return true };
            let first = *first_names.entry(inventory.own_name.clone()).or_insert(*name);
            results.warnings.extend((first != *name).then(|| {
                format!("{name} is left out: like {first}, it calls itself {}", inventory.own_name)
            }));
            first == *name
        });
        let answered: Vec<&Inventory> =
            answers.iter().filter_map(|(_, answer)| answer.as_ref().ok()).collect();
        let comparison = Comparison::of(&answered, reference);
        let mut roll = Self::default();
        for (name, answer) in answers {
            let (finding, inventory) = match answer {
                Ok(inventory) => (comparison.judge(&inventory), inventory),
                Err(finding) => (Some(finding), Inventory::default()),
            };
            let mut node = Node {
                name: name.clone(),
                condition: Condition::Healthy,
                detail: String::new(),
                facts: inventory.facts.clone(),
            };
            if let Some((condition, failure)) = finding {
                (node.condition, node.detail) = (condition, failure.detail.clone());
                roll.causes.insert(roll.inventories.len(), failure);
            }
            roll.cluster.nodes.push(node);
            roll.inventories.push(inventory);
        }
        let alike = roll.cluster.healthy();
        if !alike.is_empty() {
            let detail = format!(
                "{} of {} have the same {} files, hashed on each; {}",
                alike.len(),
                roll.inventories.len(),
                reference.hashes.len(),
                comparison.summary()
            );
            results.pass("nodes: alike", None, detail);
        }
        results.warnings.extend(comparison.ties);
        // It was not held against any node, as it runs on none.
        if let Some(failure) =
            alike.iter().find_map(|node| roll.inventories[*node].gpu_failure.clone())
        {
            let detail = format!("no node runs a kernel: {}", failure.detail);
            results.fail("nodes: kernel", Level::GpuDirect, Failure { detail, ..failure });
        }
        Ok(roll)
    }

    /// Each node's name, and its own name for itself.
    pub fn names(&self) -> Vec<(HostName, String)> {
        let nodes = self.cluster.nodes.iter().zip(&self.inventories);
        nodes.map(|(node, inventory)| (node.name.clone(), inventory.own_name.clone())).collect()
    }

    /// How many GPUs every healthy node can use.
    pub fn gpus_on_each(&self) -> usize {
        self.cluster.healthy().iter().map(|node| self.inventories[*node].gpus).min().unwrap_or(0)
    }

    pub fn close(
        mut self,
        remote: &Remote,
        bundle: &ProbeBundle,
        results: &mut Results,
    ) -> Result<()> {
        self.call_again(remote, bundle, results.has_failed(Level::MultiNode))?;
        for condition in Condition::ALL {
            if let Some(failure) = self.failure(condition) {
                results.fail(&format!("nodes: {condition}"), None, failure);
            }
        }
        let nodes = &self.cluster.nodes;
        let named: Vec<usize> = self.causes.keys().copied().collect();
        if named.len() < nodes.len() {
            self.cluster.exclude = named.iter().map(|node| nodes[*node].name.clone()).collect();
        }
        // What failed on this host before is then this host's doing, not the install's.
        let is_this_host = |node: &usize| self.inventories[*node].own_name == host::name();
        if named.len() < nodes.len()
            && named.iter().any(is_this_host)
            && !results.has_failed(Level::MultiNode)
        {
            for check in
                results.checks.iter_mut().filter(|check| check.blame == Some(Blame::Package))
            {
                (check.blame, check.package) = (Some(Blame::Node), None);
            }
        }
        results.cluster = Some(self.cluster);
        Ok(())
    }

    /// Takes back our copies, and finds which of the failing nodes have gone down since the first call.
    /// After a failure that named nobody, any node may have.
    fn call_again(
        &mut self,
        remote: &Remote,
        bundle: &ProbeBundle,
        has_failed: bool,
    ) -> Result<()> {
        let is_in_doubt = |node: usize| match self.cluster.nodes[node].condition {
            Condition::Wrong => true,
            Condition::Healthy => has_failed,
            _ => false,
        };
        let nodes: Vec<usize> = (0..self.inventories.len())
            .filter(|node| self.inventories[*node].has_copy || is_in_doubt(*node))
            .collect();
        let silences = parallel::map(&nodes, AT_ONCE, |node| {
            let script =
                if self.inventories[*node].has_copy { bundle.removal() } else { ":".into() };
            let output = remote.run(&self.cluster.nodes[*node].name, &script)?;
            Ok((is_in_doubt(*node) && !output.status.succeeded())
                .then(|| (*node, inventory::silence(&output))))
        });
        for (at, failure) in silences.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten()
        {
            let node = &mut self.cluster.nodes[at];
            (node.condition, node.detail) =
                (Condition::Down, format!("it was lost during the run: {}", failure.detail));
            self.causes.insert(at, failure);
        }
        Ok(())
    }

    /// One failure for all the nodes in a condition, as there can be thousands.
    fn failure(&self, condition: Condition) -> Option<Failure> {
        let all = self.causes.iter().map(|(at, cause)| (&self.cluster.nodes[*at], cause));
        let named: Vec<(&Node, &Failure)> =
            all.filter(|(node, _)| node.condition == condition).collect();
        let (first, cause) = *named.first()?;
        let line = |(node, _): &(&Node, _)| format!("{}: {}", node.name, node.detail);
        Some(match named.len() {
            1 => Failure { blame: Blame::Node, detail: line(&(first, cause)), ..cause.clone() },
            _ => Failure {
                blame: Blame::Node,
                detail: compress(named.iter().map(|(node, _)| &node.name)),
                fix: cause.fix.clone(),
                evidence: named.iter().take(NODES_SHOWN).map(line).collect(),
            },
        })
    }
}
