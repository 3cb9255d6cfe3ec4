// SHIM: the whole file. Use `NodeSettings`, `node::SCRIPT` and `node::RECORD`.

use super::node::NodeSettings;
pub use super::node::{RECORD, SCRIPT};
use crate::base::process::Environment;
use crate::recipe::schema::Role;
use crate::store::Installed;

#[derive(Debug, Clone, Default)]
pub struct Runtime {
    pub wanted: Vec<&'static str>,
    node: NodeSettings,
}

impl Runtime {
    pub fn of(entries: &[Installed]) -> Self {
        let mpi = entries.iter().find(|entry| entry.manifest.role == Some(Role::Mpi));
        let wanted = mpi.map(crate::mpi::node_settings).unwrap_or_default();
        Self { wanted, node: NodeSettings::of(entries) }
    }

    pub fn apply(&self, environment: &mut Environment) {
        self.node.apply(environment);
    }

    pub fn script(&self) -> String {
        self.node.script()
    }
}
