//! What buildhpc must know of an MPI. Each method's default means "this MPI has none".

use std::path::Path;
use std::time::Duration;

use crate::base::error::Result;
use crate::base::process::{Command, Environment};
use crate::fabric::{Advice, Suspect, UserSettings, Variables};

pub trait Mpi: Sync {
    fn name(&self) -> &'static str;

    /// Whether `launcher` is this MPI's. `banner` is what its `--version` printed, if that worked.
    fn recognises(&self, launcher: &Path, banner: Option<&str>) -> bool;

    /// The names of the programs that start its ranks.
    fn launcher_names(&self) -> &'static [&'static str] {
        &["mpirun", "mpiexec"]
    }

    /// Adds to its launcher's command what every launch needs, for any user and number of cores.
    fn prepare_launcher(&self, launcher: Command, _environment: &Environment) -> Command {
        launcher
    }

    fn hostfile_line(&self, host: &str, ranks: usize) -> String;

    /// The launcher's flags that spread the ranks over the hosts in `file`.
    fn hostfile_flags<'a>(&self, file: &'a str) -> Vec<&'a str>;

    /// The words that start a program in a job script.
    fn job_launcher(&self, ranks: u64, _cpus_per_rank: u64) -> String {
        format!("mpirun -n {ranks}")
    }

    /// Variables that make a waiting rank give up its core.
    fn yield_when_idle(&self) -> Variables {
        &[]
    }

    /// The variables that name the ssh that its launcher starts. The first that is set counts.
    fn ssh_program_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The same for the options of that ssh.
    fn ssh_option_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The variables that name the host file to use where the command line gives none.
    fn default_hostfile_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// The ways of launching, beside the default, that are verified if a build has them.
    fn variants(&self) -> &'static [Variant] {
        &[]
    }

    /// Whether the build in `prefix` has one of those. Fails if the build does not say.
    fn has_variant(
        &self,
        _variant: &Variant,
        _prefix: &Path,
        _environment: &Environment,
        _time_limit: Duration,
    ) -> Result<bool> {
        Ok(true)
    }

    /// The point-to-point layer that the log says it selected.
    fn selected_layer<'a>(&self, _log: &'a str) -> Option<&'a str> {
        None
    }

    /// The setting, if the build in `prefix` has CUDA support that is switched off.
    fn cuda_obstacle(
        &self,
        _prefix: &Path,
        _environment: &Environment,
        _time_limit: Duration,
    ) -> Result<Option<Advice>> {
        Ok(None)
    }

    /// Variables that keep it from using `suspect`, beside those of the fabrics.
    fn switch_off(&self, _suspect: Suspect) -> Variables {
        &[]
    }

    /// What to set where the kernel forbids single-copy transfers, in words.
    fn single_copy_advice(&self) -> Option<&'static str> {
        None
    }

    fn user_settings(&self) -> UserSettings;

    /// The variables that choose the compiler behind `mpicc`.
    fn compiler_variables(&self) -> &'static [&'static str];

    /// The variables that would point an install of ours at another install's files.
    fn redirect_variables(&self) -> &'static [&'static str] {
        &[]
    }

    /// What `data/node-settings.sh` must work out on each node, as `NAME=KIND`. It is empty if
    /// `prefix` holds another MPI.
    fn node_settings(&self, _prefix: &Path) -> Vec<&'static str> {
        Vec::new()
    }

    /// Whether this node setting holds on other nodes too, so that the launcher may pass it on.
    fn is_portable_setting(&self, _name: &str) -> bool {
        false
    }

    /// Patterns for the names of its libraries, without `.so`. They must be alike on all nodes.
    fn libraries(&self) -> &'static [&'static str] {
        &["libmpi*"]
    }
}

/// One way of launching an MPI, such as through UCX.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Variant {
    /// Part of the names of checks, as in `host: ucx`.
    pub name: &'static str,
    pub variables: Variables,
}

impl Variant {
    pub const DEFAULT: Self = Self { name: "default", variables: &[] };
}
