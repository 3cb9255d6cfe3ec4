//! The settings that tell an MPI which of a node's ports and interfaces to use.
//!
//! Which variables a build reads is known from its files. Their values belong to the node that
//! runs it, which is seldom the one that wrote the modulefile or the job script. So one shell
//! script works them out on the spot, for modulefiles, job scripts and ourselves alike.

use std::ffi::OsStr;

use crate::base::fs::files;
use crate::base::process::{Command, Environment};
use crate::base::text;
use crate::recipe::schema::Role;
use crate::store::Installed;

pub const SCRIPT: &str = include_str!("../../data/node-settings.sh");
/// Holds who made the settings, then each `NAME=value`, to tell ours from the user's own.
pub const RECORD: &str = "BUILDHPC_NODE_SETTINGS";

#[derive(Debug, Clone, Default)]
pub struct Runtime {
    /// The script's arguments: `NAME=KIND`.
    pub wanted: Vec<&'static str>,
}

impl Runtime {
    pub fn of(entries: &[Installed]) -> Self {
        let Some(mpi) = entries.iter().find(|entry| entry.manifest.role == Some(Role::Mpi)) else {
            return Self::default();
        };
        let has = |file: &str| mpi.prefix.join(file).exists();
        let ucx =
            mpi.manifest.dependencies.iter().find(|dependency| dependency.name.as_str() == "ucx");
        let mut wanted = Vec::new();
        if let Some(lib) = ucx.and_then(|ucx| ucx.lib.as_ref()) {
            // Naming only devices that UCX was not built to drive would be fatal.
            wanted.push(match files::matching(lib, "ucx/libuct_ib.so*").is_empty() {
                true => "UCX_NET_DEVICES=ucx-tcp",
                false => "UCX_NET_DEVICES=ucx-rdma",
            });
        }
        if has("lib/openmpi/mca_btl_openib.so") {
            wanted.push("OMPI_MCA_btl_openib_allow_ib=1");
            wanted.push("OMPI_MCA_btl_openib_if_include=infiniband");
        }
        // mpirun hands these to every node, so they name what to avoid, which need not exist.
        if has("bin/ompi_info") {
            wanted.push("OMPI_MCA_btl_tcp_if_exclude=bridges-and-loopback");
            wanted.push(match has("bin/orterun") {
                true => "OMPI_MCA_oob_tcp_if_exclude=bridges",
                false => "PRTE_MCA_prte_if_exclude=bridges",
            });
        }
        // Open MPI refuses an exclude list beside the site's own include list.
        let own = crate::host::read_trimmed(&mpi.prefix.join("etc/openmpi-mca-params.conf"))
            .unwrap_or_default();
        let is_set = |stem: &str| own.lines().any(|line| line.trim_start().starts_with(stem));
        wanted.retain(|setting| !text::capture(r"_MCA_(\w+_if_)", setting).is_some_and(is_set));
        Self { wanted }
    }

    /// Makes the settings for this node, in place of any that were made for another.
    pub fn apply(&self, environment: &mut Environment) {
        if self.wanted.is_empty() {
            return;
        }
        let earlier = environment.remove(OsStr::new(RECORD)).unwrap_or_default();
        for (name, value) in assignments(&earlier.to_string_lossy()) {
            environment.retain(|known, its_value| known != name || its_value != value);
        }
        let script = Command::from_argv(["/bin/sh", "-c", SCRIPT, "sh"], environment.clone());
        let printed = script.args(&self.wanted).output().unwrap_or_default();
        let mut record = String::from("-");
        for (name, value) in assignments(&printed) {
            environment.insert(name.into(), value.into());
            record += &format!(" {name}={value}");
        }
        if record.contains('=') {
            environment.insert(RECORD.into(), record.into());
        }
    }

    /// POSIX shell lines that do the same on whichever node runs them.
    pub fn script(&self) -> String {
        if self.wanted.is_empty() {
            return String::new();
        }
        let body: String = SCRIPT.lines().skip(1).map(|line| format!("    {line}\n")).collect();
        format!(
            r#"node_settings() (
{body})
for setting in ${{{RECORD}:-}}; do
    [ "$(printenv -- "${{setting%%=*}}")" != "${{setting#*=}}" ] || unset "${{setting%%=*}}"
done
for setting in $(node_settings {}); do
    export "${{setting?}}"
done
"#,
            text::command_line(&self.wanted)
        )
    }
}

fn assignments(words: &str) -> impl Iterator<Item = (&str, &str)> {
    words.split_whitespace().filter_map(|word| word.split_once('='))
}
