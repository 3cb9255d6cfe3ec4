//! The flags of the commands that only read. Add, but never rename or remove.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use crate::base::types::name::PackageName;
use crate::base::types::version::Version;
use crate::commands::args::Force;
use crate::config::{CudaChoice, GpuArch, Origin};
use crate::environment::shell::Shell;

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
    #[command(after_help = "Example: eval \"$(buildhpc env openmpi)\"\n\
                            In fish: buildhpc env openmpi --shell fish | source\n\
                            In csh:  eval \"`buildhpc env openmpi --shell csh`\"")]
    Env(EnvArgs),
    /// Run a command with an install in use
    #[command(after_help = "Example: buildhpc exec openmpi -- mpirun -n 2 ./app")]
    Exec {
        /// PKG, PKG@VERSION, or an entry's full name
        package: String,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    /// List the store's installs, with their stacks and proofs
    #[command(after_help = "Example: buildhpc list --json")]
    List,
    /// Show a recipe's releases, options and installs, or list the recipes
    #[command(after_help = "Example: buildhpc info ucx")]
    Info { package: Option<PackageName> },
    /// Show which releases go with which CUDA, compiler, driver and GPU
    #[command(after_help = "Example: buildhpc compat --cuda 11.8 --matrix site-matrix.tsv")]
    Compat(CompatArgs),
    /// Draft or check a recipe
    #[command(subcommand, after_help = "Example: buildhpc recipe lint my-recipes")]
    Recipe(RecipeCommand),
}

#[derive(Subcommand)]
pub enum RecipeCommand {
    /// Draft a recipe from an archive, with its hash
    #[command(
        after_help = "Example: buildhpc recipe new https://example.org/demo-1.0.tar.gz --into my-recipes"
    )]
    New(DraftArgs),
    /// Find a recipe's mistakes, without fetching or building
    #[command(after_help = "Example: buildhpc recipe lint my-recipes/demo.toml")]
    Lint {
        /// Files, directories or packages' names [default: those in --recipes, else the built-in ones]
        #[arg(id = "RECIPE")]
        recipes: Vec<String>,
    },
}

#[derive(Args)]
pub struct DraftArgs {
    /// The archive's URL, or its path
    #[arg(value_name = "URL")]
    pub archive: String,
    /// The package's name [default: from the URL]
    #[arg(long)]
    pub name: Option<PackageName>,
    /// The release's version [default: from the URL]
    #[arg(long)]
    pub version: Option<Version>,
    /// Draft only a new release of a recipe that exists, as NAME.releases.toml
    #[arg(long)]
    pub release: bool,
    /// Write the draft into this directory of recipes [default: print it]
    #[arg(long, value_name = "DIR")]
    pub into: Option<PathBuf>,
    /// The origins that may be contacted [default: upstream]
    #[arg(long = "origin", env = "BUILDHPC_ORIGIN", value_delimiter = ',', value_name = "LIST")]
    pub origins: Vec<Origin>,
}

#[derive(Args)]
pub struct EnvArgs {
    /// PKG, PKG@VERSION, or an entry's full name; with --for, the default is the store's MPI
    #[arg(required_unless_present = "consumer")]
    pub package: Option<String>,
    /// The shell to speak to: bash, zsh, fish, csh or one of their kin
    #[arg(long, default_value = "sh", value_name = "NAME")]
    pub shell: Shell,
    /// Add the variables that this program's build reads
    #[arg(long = "for", value_name = "PROGRAM", ignore_case = true)]
    pub consumer: Option<Consumer>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Consumer {
    Horovod,
}

#[derive(Args)]
pub struct CompatArgs {
    /// Packages, or libraries of the site's matrix [default: all that use CUDA]
    #[arg(value_name = "PKG")]
    pub packages: Vec<PackageName>,
    /// Only this toolkit, with the reason for each release that does not fit
    #[arg(long, value_name = "VERSION")]
    pub cuda: Option<Version>,
    /// Only toolkits that compile for all of these GPUs, such as 70,80
    #[arg(long, value_name = "LIST")]
    pub gpu_arch: Option<GpuArch>,
    /// Only toolkits that run on this driver
    #[arg(long, value_name = "VERSION")]
    pub driver: Option<Version>,
    #[command(flatten)]
    pub site: MatrixArgs,
}

#[derive(Args)]
pub struct MatrixArgs {
    /// The site's own table of which libraries go with which CUDA, as TSV or CSV
    #[arg(long = "matrix", env = "BUILDHPC_MATRIX", value_name = "FILE", value_delimiter = ':')]
    pub matrices: Vec<OsString>,
}

#[derive(Args)]
pub struct DoctorArgs {
    /// The one toolkit to judge: a version, a path or none; auto judges all that are found [default: auto]
    #[arg(long, value_name = "TOOLKIT")]
    pub cuda: Option<CudaChoice>,
    /// Also write a .tar.gz for a support ticket, without secrets
    #[arg(long, value_name = "FILE")]
    pub bundle: Option<PathBuf>,
    #[command(flatten)]
    pub force: Force,
    #[command(flatten)]
    pub site: MatrixArgs,
}
