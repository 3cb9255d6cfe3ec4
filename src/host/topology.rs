//! Where GPUs and adapters sit on the PCI tree, from sysfs.

use std::path::Path;

use serde::Serialize;

use super::{Host, read_trimmed};
use crate::base::fs::files;

const NVIDIA: &str = "0x10de";
const DISPLAY_CLASS: &str = "0x03";

#[derive(Debug, Clone, Serialize)]
pub struct Place {
    pub address: String,
    pub numa_node: Option<u32>,
    /// The root complex, such as `pci0000:17`.
    pub root: String,
    /// From the root port down to the device.
    pub bridges: Vec<String>,
}

/// What traffic between two devices must cross, best first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Switch,
    Root,
    NumaNode,
    /// Virtual machines often hide the NUMA nodes.
    Unknown,
    Remote,
}

impl Place {
    fn of(device: &Path) -> Option<Self> {
        let real = device.canonicalize().ok()?;
        let above: Vec<String> = real.ancestors().skip(1).map(files::file_name).collect();
        let root = above.iter().position(|name| name.starts_with("pci") && name.contains(':'))?;
        Some(Self {
            address: files::file_name(&real),
            // The kernel writes -1 where it does not know.
            numa_node: read_trimmed(&real.join("numa_node")).and_then(|node| node.parse().ok()),
            root: above[root].clone(),
            bridges: above[..root].iter().rev().cloned().collect(),
        })
    }

    /// The outermost switch above it: the bridge that follows the root port.
    pub fn switch(&self) -> Option<&String> {
        self.bridges.get(1)
    }

    pub fn distance(&self, other: &Self) -> Distance {
        match (self.numa_node, other.numa_node) {
            _ if self.switch().is_some() && self.switch() == other.switch() => Distance::Switch,
            (Some(ours), Some(theirs)) if ours != theirs => Distance::Remote,
            _ if self.root == other.root => Distance::Root,
            (Some(_), Some(_)) => Distance::NumaNode,
            _ => Distance::Unknown,
        }
    }
}

/// NVIDIA's GPUs, whether or not a driver has taken them.
pub fn gpus(host: &Host) -> Vec<Place> {
    let is_gpu = |device: &Path| {
        let read = |name: &str| read_trimmed(&device.join(name)).unwrap_or_default();
        read("vendor") == NVIDIA && read("class").starts_with(DISPLAY_CLASS)
    };
    let devices = files::children(&host.path("/sys/bus/pci/devices"));
    devices.iter().filter(|device| is_gpu(device)).filter_map(|device| Place::of(device)).collect()
}

pub fn adapter(host: &Host, name: &str) -> Option<Place> {
    Place::of(&host.path("/sys/class/infiniband").join(name).join("device"))
}
