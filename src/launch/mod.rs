//! Reaching other hosts: by ssh, or inside a job by the scheduler's own means, since many sites
//! allow no ssh between nodes. A host needs only `sh` and the usual tools, never buildhpc.

mod across_nodes;

use crate::host::host_name::HostName;
pub use across_nodes::Launcher;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::error::Result;
use crate::base::process::{Captured, Command, Environment};
use crate::config::SchedulerName;
use crate::host;
use crate::scheduler::Allocation;

/// Open MPI's names for the options of the ssh that it starts, from version 5 and before.
const SSH_OPTIONS: [&str; 2] = ["PRTE_MCA_plm_ssh_args", "OMPI_MCA_plm_rsh_args"];
const SSH_PROGRAM: [&str; 2] = ["PRTE_MCA_plm_ssh_agent", "OMPI_MCA_plm_rsh_agent"];
const CONNECT_TIME: Duration = Duration::from_secs(20);

pub struct Remote {
    pub allocation: Option<Allocation>,
    /// Where launches start. It has the same path on every host.
    pub dir: PathBuf,
    /// On this host only, and so safe from a script that removes `dir`.
    pub scratch: PathBuf,
    pub time_limit: Duration,
}

impl Remote {
    fn scheduler(&self) -> Option<SchedulerName> {
        self.allocation.as_ref().map(|allocation| allocation.scheduler)
    }

    /// The user's options come first, as ssh takes the first value that it is given.
    fn ssh_options(&self, environment: &Environment) -> String {
        let seconds = (self.time_limit / 2).clamp(Duration::from_secs(1), CONNECT_TIME).as_secs();
        let own = setting(environment, &SSH_OPTIONS).unwrap_or_default();
        format!("{own} -o BatchMode=yes -o ConnectTimeout={seconds}").trim().into()
    }

    /// PBS's way to a job's nodes. It passes on no input, so they must see the script's file.
    fn tmrsh(&self) -> Option<PathBuf> {
        (self.scheduler()? == SchedulerName::Pbs).then(|| host::find_program("pbs_tmrsh"))?
    }

    /// Runs a script for `sh` on one host.
    pub fn run(&self, node: &HostName, script: &str) -> Result<Captured> {
        let dir = if self.tmrsh().is_some() { &self.dir } else { &self.scratch };
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        // The shell may be reading the script from its standard input.
        write!(file, "{{\n{script}\n}} </dev/null\n")?;
        let output = self.shell_on(node, file.path()).time_limit(self.time_limit).capture()?;
        if output.status.succeeded() || !node.is_this_host() {
            return Ok(output);
        }
        // A host need not let its users in from itself, and no launcher asks it to.
        Command::new("/bin/sh").arg(file.path()).time_limit(self.time_limit).capture()
    }

    /// The script goes by standard input, so no word of it meets the user's login shell.
    fn shell_on(&self, node: &HostName, script: &Path) -> Command {
        let mut environment: Environment = std::env::vars_os().collect();
        if let Some(allocation) = &self.allocation {
            allocation.confine(&mut environment);
        }
        let fed = Command::from_argv(["/bin/sh", "-c", r#"exec "$@" <"$0""#], environment.clone())
            .arg(script)
            .leaving_nothing();
        if let Some(tmrsh) = self.tmrsh() {
            return fed.arg(tmrsh).args([node.as_str(), "/bin/sh"]).arg(script);
        }
        let reach = match self.scheduler() {
            Some(SchedulerName::Slurm) => fed.args(["srun", "--mpi=none", "-N1", "-n1", "-w"]),
            Some(SchedulerName::Sge) => fed.args(["qrsh", "-inherit"]),
            Some(SchedulerName::Pbs) | None => {
                let agents = setting(&environment, &SSH_PROGRAM).unwrap_or_else(|| "ssh".into());
                fed.args(agents.split(':').next().unwrap_or_default().split_whitespace())
                    .args(self.ssh_options(&environment).split_whitespace())
            }
        };
        reach.args([node.as_str(), "/bin/sh", "-s"])
    }
}

fn setting(environment: &Environment, names: &[&str]) -> Option<String> {
    let values = names.iter().filter_map(|name| environment.get(OsStr::new(name)));
    values.map(|value| value.to_string_lossy().into_owned()).find(|value| !value.trim().is_empty())
}
