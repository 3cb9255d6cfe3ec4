//! Starts ranks on chosen hosts.

use std::io::Write;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::{Remote, SSH_OPTIONS};
use crate::base::error::Result;
use crate::base::fs::files;
use crate::base::process::Command;
use crate::config::SchedulerName;
use crate::environment::runtime;
use crate::host::host_name::HostName;
use crate::mpi::{Flavour, Mpi};
use crate::scheduler;

/// Of the user's variables, those that shape how ranks talk, and that ssh would leave behind.
const CARRIED: [&str; 5] = ["UCX_", "FI_", "LD_LIBRARY_PATH", "LD_PRELOAD", runtime::RECORD];

/// Grid Engine kills the whole job if one `qrsh` is killed, and those outlive `mpirun` by a second.
/// The pipe stays open until the last has ended by itself.
const UNTIL_ALL_END: [&str; 6] =
    ["/bin/bash", "-o", "pipefail", "-c", r#""$@" 2>&1 | cat"#, "bash"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Launcher {
    Mpirun,
    Srun,
}

impl Launcher {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mpirun => "mpirun",
            Self::Srun => "srun --mpi=pmix",
        }
    }
}

impl Mpi {
    /// A script that gives one rank the user's settings and those worked out for its own host, then
    /// runs its arguments through `env`. No launcher's flags for that are like another's.
    pub fn rank_script(&self) -> String {
        let carried = self.environment.iter().filter_map(|(name, value)| {
            let (name, value) = (name.to_str()?, value.to_str()?);
            let is_carried = CARRIED.iter().any(|start| name.starts_with(start));
            is_carried.then(|| scheduler::export(name, value)).flatten()
        });
        format!("{}{}exec env \"$@\"\n", carried.collect::<String>(), self.runtime.script())
    }
}

impl Remote {
    /// How long the ranks of a launch with this limit may live, and how long we wait for it. Ours is
    /// the first deadline, unless the scheduler would take the job down with the launch.
    pub fn deadlines(&self, limit: Duration) -> [Duration; 2] {
        let later = limit + Duration::from_secs(15);
        if self.scheduler() == Some(SchedulerName::Sge) { [limit, later] } else { [later, limit] }
    }

    /// The launcher's command, up to the program, and a file that must outlive it.
    pub fn launch(
        &self,
        mpi: &Mpi,
        starter: Launcher,
        nodes: &[&HostName],
        ranks_per_node: usize,
    ) -> Result<(Command, NamedTempFile)> {
        let mut environment = mpi.environment.clone();
        // The rest of what was worked out here names devices that another host may lack.
        let is_exclusion = |name: &std::ffi::OsStr| name.to_string_lossy().ends_with("_if_exclude");
        environment
            .extend(mpi.worked_out.clone().into_iter().filter(|(name, _)| is_exclusion(name)));
        match &self.allocation {
            Some(allocation) => allocation.confine(&mut environment),
            None => scheduler::leave_job(&mut environment),
        }
        // PRRTE would hand them to Grid Engine's qrsh, which refuses them.
        let options = self.ssh_options(&environment);
        for name in SSH_OPTIONS {
            match self.scheduler() {
                Some(SchedulerName::Sge) => environment.remove(std::ffi::OsStr::new(name)),
                _ => environment.insert(name.into(), options.as_str().into()),
            };
        }
        // A job's ranks can outnumber its cores; with a core each, yielding costs next to nothing.
        environment.entry("OMPI_MCA_mpi_yield_when_idle".into()).or_insert("1".into());

        let mut hostfile = tempfile::Builder::new().prefix("hosts-").tempfile_in(&self.dir)?;
        let slots = match (starter, mpi.flavour) {
            (Launcher::Srun, _) => String::new(),
            (_, Flavour::OpenMpi) => format!(" slots={ranks_per_node}"),
            (_, Flavour::Other) => format!(":{ranks_per_node}"),
        };
        let lines: String = nodes.iter().map(|node| format!("{node}{slots}\n")).collect();
        hostfile.write_all(lines.as_bytes())?;
        // Relative, as launchers split a path at its commas.
        let file = format!("./{}", files::file_name(hostfile.path()));
        let wrapper =
            if self.scheduler() == Some(SchedulerName::Sge) { &UNTIL_ALL_END[..] } else { &[] };
        let command = match (starter, mpi.flavour) {
            (Launcher::Srun, _) => Command::from_argv(["srun", "--mpi=pmix"], environment)
                .args(["--overcommit", "--kill-on-bad-exit", "--cpu-bind=none", "-w", &file])
                .arg(format!("--nodes={}", nodes.len()))
                .arg(format!("--ntasks-per-node={ranks_per_node}")),
            (_, Flavour::OpenMpi) => mpi.launcher_in(wrapper, environment).args([
                "--hostfile",
                &file,
                "--map-by",
                "node",
            ]),
            (_, Flavour::Other) => mpi.launcher_in(wrapper, environment).args(["-f", &file]),
        };
        let ranks = (nodes.len() * ranks_per_node).to_string();
        Ok((command.args(["-n", &ranks]).in_dir(&self.dir).leaving_nothing(), hostfile))
    }
}
