//! The flags of the commands that only read. Add, but never rename or remove.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::base::name::PackageName;
use crate::config::CudaChoice;
use crate::site::shell::Shell;

#[derive(Subcommand)]
pub enum Command {
    /// Say what this machine has, and what would go wrong here
    #[command(after_help = "Example: buildhpc doctor --cuda 12.6 --bundle ticket.tar.gz")]
    Doctor(DoctorArgs),
    /// Print an install's path
    #[command(after_help = "Example: cmake -DMPI_HOME=\"$(buildhpc prefix openmpi)\" .")]
    Prefix {
        /// PKG, PKG@VERSION, or an entry's full name
        package: String,
    },
    /// Print the shell lines that put an install to use
    #[command(after_help = "Example: eval \"$(buildhpc env openmpi)\"")]
    Env {
        /// PKG, PKG@VERSION, or an entry's full name
        package: String,
        /// The shell to speak to: bash, zsh, fish, csh or one of their kin
        #[arg(long, default_value = "sh", value_name = "NAME")]
        shell: Shell,
    },
    /// Run a command with an install in use
    #[command(after_help = "Example: buildhpc exec openmpi -- mpirun -n 2 ./app")]
    Exec {
        /// PKG, PKG@VERSION, or an entry's full name
        package: String,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// List the store's installs and their proofs
    #[command(after_help = "Example: buildhpc list --json")]
    List,
    /// Show a recipe's releases, options and installs, or list the recipes
    #[command(after_help = "Example: buildhpc info ucx")]
    Info { package: Option<PackageName> },
}

#[derive(Args)]
pub struct DoctorArgs {
    /// The one toolkit to judge: a version, a path or none; auto judges all that are found
    #[arg(long, default_value = "auto", value_name = "TOOLKIT")]
    pub cuda: CudaChoice,
    /// Also write a .tar.gz for a support ticket, without secrets
    #[arg(long, value_name = "FILE")]
    pub bundle: Option<PathBuf>,
}
