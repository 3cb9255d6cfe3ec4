//! Starts ranks on this machine with an MPI's own launcher, whoever we are and however few the cores.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::runtime::Runtime;
use super::{scheduler, shell};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::process::{Command, Environment};
use crate::host::installation::is_system_folder;
use crate::host::{self, limits};

const AGENT: &str = "OMPI_MCA_plm_rsh_agent";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flavour {
    OpenMpi,
    /// MPICH and its kin, or an unknown MPI: it gets only the standard's `-n`.
    Other,
}

pub struct Mpi {
    pub prefix: PathBuf,
    pub flavour: Flavour,
    pub mpicc: PathBuf,
    launcher: PathBuf,
    /// The user's own, so that a proof sees the settings that their jobs will.
    pub environment: Environment,
    /// The same, with the settings that the install's module would make on this host.
    pub(super) worked_out: Environment,
    /// Shell lines that work out the same on any host.
    pub(super) node_script: String,
}

impl Mpi {
    pub fn at(prefix: &Path, is_ours: bool) -> Result<Self> {
        let program = |names: &[&str]| {
            names.iter().map(|name| prefix.join("bin").join(name)).find(|path| files::is_executable(path)).ok_or_else(|| {
                Error::refused(format!("there is no MPI in {}: it has no bin/{}", prefix.display(), names[0]))
                    .hint("give the folder that holds bin/mpicc and bin/mpirun; a distribution keeps mpicc in its development package")
            })
        };
        let (mpicc, launcher) = (program(&["mpicc"])?, program(&["mpirun", "mpiexec"])?);
        let mut environment: Environment = std::env::vars_os().collect();
        shell::prepend(&mut environment, "PATH", &[prefix.join("bin")]);
        if is_ours {
            environment.retain(|name, _| !shell::REDIRECTS.iter().any(|redirect| name == redirect));
        }
        let banner = Command::from_words([&launcher], environment.clone())
            .arg("--version")
            .answer()
            .unwrap_or_default();
        let is_open_mpi =
            ["Open MPI", "OpenRTE", "open-mpi"].iter().any(|mark| banner.contains(mark));
        let flavour = if is_open_mpi { Flavour::OpenMpi } else { Flavour::Other };
        Ok(Self {
            prefix: prefix.to_owned(),
            flavour,
            mpicc,
            launcher,
            worked_out: environment.clone(),
            environment,
            node_script: String::new(),
        })
    }

    /// Has every launch use these run-time settings.
    pub fn adopt(&mut self, runtime: &Runtime) {
        runtime.apply(&mut self.worked_out);
        self.node_script = runtime.script();
    }

    /// Linker flags that tie a program to this MPI, should its wrapper not do so.
    pub fn rpath_flags(&self) -> Vec<String> {
        let folders = ["lib", "lib64"].map(|name| self.prefix.join(name));
        let own = folders.iter().filter(|folder| folder.is_dir() && !is_system_folder(folder));
        own.map(|folder| format!("-Wl,-rpath,{}", folder.display())).collect()
    }

    pub fn has_ucx(&self) -> bool {
        let info =
            Command::from_words([self.prefix.join("bin/ompi_info")], self.environment.clone());
        // The user's choice of PML would hide the others from the list.
        let list = || info.arg("--parsable").without_env("OMPI_MCA_pml").answer();
        self.flavour == Flavour::OpenMpi && list().is_some_and(|list| list.contains("mca:pml:ucx:"))
    }

    /// The launcher's command, up to the program. Inside a job too, every rank stays on this host.
    pub fn launch(&self, ranks: usize) -> Command {
        let mut environment = self.worked_out.clone();
        scheduler::leave_job(&mut environment);
        let mut command = self.launcher_in(&[], environment);
        if self.flavour == Flavour::OpenMpi && ranks >= limits::cpus() {
            command = command.env("OMPI_MCA_mpi_yield_when_idle", "1");
        }
        command.args(["-n", &ranks.to_string()])
    }

    /// The launcher and the flags that every launch has, as the arguments of `wrapper` if there is one.
    pub(super) fn launcher_in(&self, wrapper: &[&str], environment: Environment) -> Command {
        let has_agent = environment.contains_key(OsStr::new(AGENT));
        let mut command =
            Command::from_words(wrapper, environment).arg(&self.launcher).leaving_nothing();
        if self.flavour == Flavour::OpenMpi {
            // Bound ranks that outnumber the cores, or share them with a job, fight for one.
            command = command.args(["--oversubscribe", "--bind-to", "none"]);
            if rustix::process::geteuid().is_root() {
                command = command.arg("--allow-run-as-root");
            }
            if !has_agent
                && !host::folders_in("PATH").iter().any(|folder| folder.join("ssh").exists())
            {
                // It insists on finding an agent, though one host or a scheduler never calls it.
                command = command.env(AGENT, "/bin/false");
            }
        }
        command
    }
}
