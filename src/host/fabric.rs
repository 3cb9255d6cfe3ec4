//! RDMA adapters and their ports, from sysfs. `ibstat` is often not installed.

use serde::{Deserialize, Serialize};

use super::{Host, read_trimmed};
use crate::base::fs::files;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Adapter {
    /// Such as `mlx5_0`.
    pub name: String,
    pub ports: Vec<Port>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Port {
    pub number: String,
    /// `ACTIVE`, `INIT`, `DOWN` and so on.
    pub state: String,
    /// `InfiniBand` or `Ethernet`.
    pub link: String,
    pub rate: String,
}

impl Adapter {
    pub fn is_active(&self) -> bool {
        self.ports.iter().any(Port::is_active)
    }
}

impl Port {
    pub fn is_active(&self) -> bool {
        self.state == "ACTIVE"
    }
}

pub fn adapters(host: &Host) -> Vec<Adapter> {
    let port = |dir: std::path::PathBuf| {
        let read = |name: &str| read_trimmed(&dir.join(name)).unwrap_or_default();
        let state = read("state");
        Port {
            number: files::file_name(&dir),
            state: state.rsplit(' ').next().unwrap_or_default().into(),
            link: read("link_layer"),
            rate: read("rate"),
        }
    };
    let adapter = |dir: std::path::PathBuf| Adapter {
        name: files::file_name(&dir),
        ports: files::children(&dir.join("ports")).into_iter().map(port).collect(),
    };
    files::children(&host.path("/sys/class/infiniband")).into_iter().map(adapter).collect()
}
