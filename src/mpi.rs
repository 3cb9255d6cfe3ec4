//! Starts ranks on this machine with an MPI's own launcher, whoever we are and however few the cores.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::base::fs::files;
use crate::base::process::{Command, Environment};
use crate::environment::runtime::Runtime;
use crate::environment::shell;
use crate::host::installation::is_system_dir;
use crate::host::{self, limits};
use crate::scheduler;

const AGENT: &str = "OMPI_MCA_plm_rsh_agent";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flavour {
    OpenMpi,
    /// MPICH and its kin, or an unknown MPI: it gets only the standard's `-n`.
    Other,
}

impl Flavour {
    fn detect(launcher: &Path, environment: &Environment) -> Self {
        let command = Command::from_argv([launcher], environment.clone());
        let is_open_mpi = match command.without_env("LD_PRELOAD").arg("--version").output() {
            Some(banner) => {
                ["Open MPI", "OpenRTE", "open-mpi"].iter().any(|mark| banner.contains(mark))
            }
            // A launcher that cannot print its version must still get its own MPI's flags.
            None => launcher.with_file_name("ompi_info").exists(),
        };
        if is_open_mpi { Self::OpenMpi } else { Self::Other }
    }
}

#[derive(Clone)]
pub struct Mpi {
    pub prefix: PathBuf,
    pub flavour: Flavour,
    pub mpicc: PathBuf,
    launcher: PathBuf,
    /// The user's own, so that a proof sees the settings that their jobs will.
    pub environment: Environment,
    /// The same, with the settings that the install's module would make on this host.
    pub worked_out: Environment,
    pub runtime: Runtime,
}

impl Mpi {
    pub fn at(prefix: &Path, is_ours: bool) -> Result<Self> {
        let program = |names: &[&str]| {
            names.iter().map(|name| prefix.join("bin").join(name)).find(|path| files::is_executable(path)).ok_or_else(|| {
                Error::refused(format!("there is no MPI in {}: it has no bin/{}", prefix.display(), names[0]))
                    .hint("give the directory that holds bin/mpicc and bin/mpirun; a distribution keeps mpicc in its development package")
            })
        };
        let (mpicc, launcher) = (program(&["mpicc"])?, program(&["mpirun", "mpiexec"])?);
        let mut environment: Environment = std::env::vars_os().collect();
        shell::prepend(&mut environment, "PATH", &[prefix.join("bin")]);
        if is_ours {
            environment.retain(|name, _| !shell::REDIRECTS.iter().any(|redirect| name == redirect));
        }
        let flavour = Flavour::detect(&launcher, &environment);
        Ok(Self {
            prefix: prefix.to_owned(),
            flavour,
            mpicc,
            launcher,
            worked_out: environment.clone(),
            environment,
            runtime: Runtime::default(),
        })
    }

    /// Has every launch use these run-time settings.
    pub fn adopt(&mut self, runtime: &Runtime) {
        runtime.apply(&mut self.worked_out);
        self.runtime = runtime.clone();
    }

    /// The same MPI, for a user with this environment.
    pub fn with_environment(&self, environment: Environment) -> Self {
        let mut mpi = Self { worked_out: environment.clone(), environment, ..self.clone() };
        mpi.adopt(&self.runtime);
        mpi
    }

    /// Linker flags that tie a program to this MPI, should its wrapper not do so.
    pub fn rpath_flags(&self) -> Vec<String> {
        let dirs = ["lib", "lib64"].map(|name| self.prefix.join(name));
        let own = dirs.iter().filter(|dir| dir.is_dir() && !is_system_dir(dir));
        own.map(|dir| format!("-Wl,-rpath,{}", dir.display())).collect()
    }

    /// Whether this is an Open MPI with the UCX PML. Fails if `ompi_info` does not say.
    pub fn has_ucx(&self, time_limit: Duration) -> Result<bool> {
        if self.flavour != Flavour::OpenMpi {
            return Ok(false);
        }
        Ok(self.ompi_info(&[], time_limit)?.contains("mca:pml:ucx:"))
    }

    /// Whether this is an Open MPI that was built with CUDA, but whose settings switch it off.
    pub fn has_cuda_switched_off(&self, time_limit: Duration) -> Result<bool> {
        if self.flavour != Flavour::OpenMpi {
            return Ok(false);
        }
        let listing = self.ompi_info(&["--all"], time_limit)?;
        Ok(listing.contains(":opal_built_with_cuda_support:value:true")
            && listing.contains(":opal_cuda_support:value:false"))
    }

    fn ompi_info(&self, flags: &[&str], time_limit: Duration) -> Result<String> {
        let program = self.prefix.join("bin/ompi_info");
        if !program.exists() {
            return Err(Error::failed("this MPI has no bin/ompi_info"));
        }
        // The user's choice of PML would hide the others from the list.
        let command =
            Command::from_argv([program], self.environment.clone()).without_env("OMPI_MCA_pml");
        let output = command.arg("--parsable").args(flags).time_limit(time_limit).capture()?;
        if !output.status.succeeded() {
            return Err(Error::failed(format!("ompi_info {}", output.status)));
        }
        Ok(output.text)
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
    pub fn launcher_in(&self, wrapper: &[&str], environment: Environment) -> Command {
        let has_agent = environment.contains_key(OsStr::new(AGENT));
        let mut command =
            Command::from_argv(wrapper, environment).arg(&self.launcher).leaving_nothing();
        if self.flavour == Flavour::OpenMpi {
            // Bound ranks that outnumber the cores, or share them with a job, fight for one.
            command = command.args(["--oversubscribe", "--bind-to", "none"]);
            if rustix::process::geteuid().is_root() {
                command = command.arg("--allow-run-as-root");
            }
            if !has_agent && !host::dirs_in("PATH").iter().any(|dir| dir.join("ssh").exists()) {
                // It insists on finding an agent, though one host or a scheduler never calls it.
                command = command.env(AGENT, "/bin/false");
            }
        }
        command
    }
}
