//! Where each GPU and adapter sits, and whether every GPU has an adapter near it.

use super::Check;
use super::finding::{Finding, Status};
use super::machine::Machine;
use crate::base::error::Result;
use crate::host::Host;
use crate::host::fabric::{self, Adapter};
use crate::host::topology::{self, Distance, Place};

pub struct Topology;

impl Check<Machine<'_>> for Topology {
    fn id(&self) -> &'static str {
        "topology"
    }

    fn run(&self, machine: &mut Machine) -> Result<()> {
        if let Some(finding) = examine(machine.host) {
            machine.record(finding);
        }
        Ok(())
    }
}

/// The detail has a line for each device. With no device there is no finding.
fn examine(host: &Host) -> Option<Finding> {
    let locate = |adapter: Adapter| Some((topology::adapter(host, &adapter.name)?, adapter));
    let adapters: Vec<(Place, Adapter)> =
        fabric::adapters(host).into_iter().filter_map(locate).collect();
    let mut lines = Vec::new();
    let mut is_any_remote = false;
    for gpu in topology::gpus(host) {
        let usable = adapters.iter().filter(|(_, adapter)| adapter.is_active());
        let nearest = usable.map(|(place, adapter)| (gpu.distance(place), &adapter.name)).min();
        is_any_remote |= matches!(nearest, Some((Distance::Remote, _)));
        let nearest = nearest.map(|(distance, name)| format!("; {name} is {}", in_words(distance)));
        lines.push(format!("GPU {}{}", describe(&gpu), nearest.unwrap_or_default()));
    }
    lines.extend(
        adapters.iter().map(|(place, adapter)| format!("{} {}", adapter.name, describe(place))),
    );
    let detail = lines.join("\n");
    if is_any_remote {
        let fix = "between nodes, prefer the GPUs that share a NUMA node with an adapter";
        return Some(Finding::new(Status::Note, "topology", detail, fix));
    }
    (!lines.is_empty()).then(|| Finding::ok("topology", detail))
}

fn describe(place: &Place) -> String {
    let node = place.numa_node.map_or_else(|| "unknown".into(), |node| node.to_string());
    let switch = place.switch().map(|switch| format!(", switch {switch}")).unwrap_or_default();
    format!("{}: NUMA node {node}, root {}{switch}", place.address, place.root)
}

fn in_words(distance: Distance) -> &'static str {
    match distance {
        Distance::Switch => "on the same switch",
        Distance::Root => "under the same root",
        Distance::NumaNode => "on the same NUMA node",
        Distance::Unknown => "under another root",
        Distance::Remote => "on another NUMA node",
    }
}
