//! What buildhpc must know of a fabric. Each method's default means "this fabric has none".

use std::collections::BTreeSet;

use super::path::Transport;
use crate::base::process::Environment;
use crate::store::Installed;

/// Names of environment variables, with their values.
pub type Variables = &'static [(&'static str, &'static str)];

pub trait Fabric: Sync {
    fn user_settings(&self) -> UserSettings;

    /// What `data/node-settings.sh` must work out on each node for this MPI, as `NAME=KIND`.
    fn node_settings(&self, _mpi: &Installed) -> Vec<&'static str> {
        Vec::new()
    }

    /// Patterns for the names of its libraries, without `.so`. They must be alike on all nodes.
    fn libraries(&self) -> &'static [&'static str] {
        &[]
    }

    /// Variables that make it log its choice of transport, once.
    fn verbosity(&self) -> Variables {
        &[]
    }

    /// Whether it carries the messages when the MPI logs this point-to-point layer, or none.
    fn serves(&self, _layer: Option<&str>) -> bool {
        false
    }

    /// Its own names for the transports that the log shows between different ranks.
    fn lanes<'a>(&self, _log: &'a str) -> BTreeSet<&'a str> {
        BTreeSet::new()
    }

    /// The kind of one of those lanes.
    fn transport(&self, _lane: &str) -> Option<Transport> {
        None
    }

    /// The variables with which a user restricts its transports.
    fn transport_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The name of the file in which a site does the same.
    fn site_file(&self) -> Option<&'static str> {
        None
    }

    /// Variables that make it log what [`Self::gpudirect`] reads.
    fn gpudirect_verbosity(&self) -> Variables {
        &[]
    }

    /// The protocol if GPU memory went straight to the adapter, or an error that says how it went
    /// instead. None if the log does not say.
    fn gpudirect(&self, _log: &str) -> Option<Result<String, String>> {
        None
    }

    /// What a launch must have for [`Self::gpudirect`] to find anything, in words.
    fn gpudirect_requirement(&self) -> Option<&'static str> {
        None
    }

    /// A variable of the user's that keeps it from handling GPU memory. `runtime` is `cuda` or `rocm`.
    fn gpu_obstacle(&self, _environment: &Environment, _runtime: &str) -> Option<Advice> {
        None
    }

    /// Variables that keep it from using `suspect`.
    fn switch_off(&self, _suspect: Suspect) -> Variables {
        &[]
    }

    /// What to set where the kernel forbids single-copy transfers, in words.
    fn single_copy_advice(&self) -> Option<&'static str> {
        None
    }
}

/// Where a user configures an MPI or a fabric.
#[derive(Default)]
pub struct UserSettings {
    /// Prefixes of the variables that tune it. A failed launch is repeated without them.
    pub tuning: &'static [&'static str],
    /// Variables that say where its files are. A working stack may need them.
    pub search_paths: &'static [&'static str],
    /// Settings files, relative to `HOME`.
    pub files: &'static [&'static str],
    /// Prefixes of the variables that ranks on other nodes need, and that no launcher forwards.
    pub forwarded: &'static [&'static str],
    /// Prefixes of the variables that go into a support bundle.
    pub reported: &'static [&'static str],
}

/// A setting that is wrong, and how to correct it.
pub struct Advice {
    pub detail: String,
    pub fix: String,
}

/// A common cause of hangs. A launch that hangs is repeated with it switched off.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Suspect {
    Interfaces,
    CudaIpc,
    RocmIpc,
    PeerToPeer,
}

impl Suspect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interfaces => "the network interfaces other than loopback",
            Self::CudaIpc => "CUDA IPC",
            Self::RocmIpc => "ROCm IPC",
            Self::PeerToPeer => "peer-to-peer copies between GPUs",
        }
    }
}
