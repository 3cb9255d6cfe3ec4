//! Commands and flags. Scripts rely on them: add, but never rename or remove.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use super::{inspecting, proving};
use crate::config::{
    CompilerChoice, CudaChoice, GpuArch, Level, Mirror, ModuleChoice, Network, Origin, Request,
    RocmChoice, SchedulerName, Setting, SiteChoice, SourceChoice, Wanted,
};
use crate::verify;

const EXIT_CODES: &str = "Exit codes: 0 done; 1 a fetch, build or check failed; 2 refused before any work; \
                          3 a required check was skipped; 130 interrupted.";

/// Builds a CUDA-aware MPI stack from source and proves it on the GPU.
#[derive(Parser)]
#[command(version, args_override_self = true, after_help = format!("Example: buildhpc install openmpi --cuda 12.6\n\n{EXIT_CODES}"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Where installs are kept [default: $XDG_DATA_HOME/buildhpc]
    #[arg(
        long,
        global = true,
        env = "BUILDHPC_STORE",
        value_name = "DIR",
        help_heading = "Global options"
    )]
    pub store: Option<PathBuf>,
    /// A folder of your own recipes, which win over built-in ones
    #[arg(
        long,
        global = true,
        env = "BUILDHPC_RECIPES",
        value_name = "DIR",
        value_delimiter = ':',
        help_heading = "Global options"
    )]
    pub recipes: Vec<PathBuf>,
    /// Where to build [default: the fastest temporary folder that has room]
    #[arg(
        long,
        global = true,
        env = "BUILDHPC_BUILD_DIR",
        value_name = "DIR",
        help_heading = "Global options"
    )]
    pub build_dir: Option<PathBuf>,
    /// The most compilers to run at once [default: what the CPUs and memory allow]
    #[arg(
        short,
        long,
        global = true,
        env = "BUILDHPC_JOBS",
        value_name = "N",
        help_heading = "Global options"
    )]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub jobs: Option<u16>,
    /// Print one JSON document on standard output
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Plan, fetch, build, check, then prove
    #[command(
        after_help = "Example: buildhpc install openmpi nccl-tests --cuda 12.6 --require gpu"
    )]
    Install(InstallArgs),
    /// Show what `install` would build, and build nothing
    #[command(after_help = "Example: buildhpc plan openmpi@4.1.0 ucx@1.10.0 --cuda 10.2")]
    Plan(InstallArgs),
    #[command(flatten)]
    Proving(proving::Command),
    #[command(flatten)]
    Inspecting(inspecting::Command),
    /// Take installs out of the store
    #[command(after_help = "Example: buildhpc remove openmpi@4.1")]
    Remove {
        /// PKG, PKG@VERSION, or an entry's full name
        #[arg(required = true)]
        packages: Vec<String>,
        /// Remove every build that a name matches
        #[arg(long)]
        all: bool,
    },
    /// Gather a plan's sources, and the build tools that another host may lack
    #[command(after_help = "Example: buildhpc mirror ./sources openmpi --cuda 13.0")]
    Mirror {
        dir: PathBuf,
        #[command(flatten)]
        stack: StackArgs,
    },
}

#[derive(Args)]
pub struct StackArgs {
    #[arg(value_name = "PKG[@VERSION]")]
    packages: Vec<Wanted>,
    /// The CUDA toolkit: a version, a path, auto or none
    #[arg(long, default_value = "auto", value_name = "TOOLKIT")]
    cuda: CudaChoice,
    /// Build for AMD GPUs, with this ROCm: a version or a path
    #[arg(long, value_name = "TOOLKIT")]
    rocm: Option<RocmChoice>,
    /// The C compiler: a name such as gcc-11 or clang, or a path [default: $CC, else gcc]
    #[arg(long, value_name = "NAME|PATH")]
    compiler: Option<CompilerChoice>,
    /// Load one of the site's modules for the build; OLD=NEW swaps
    #[arg(long = "module", value_name = "NAME|OLD=NEW")]
    modules: Vec<ModuleChoice>,
    /// The scheduler to build for: slurm, pbs or sge [default: the one found]
    #[arg(long, value_name = "NAME")]
    scheduler: Option<SchedulerName>,
    /// Build a package from your own archive or folder
    #[arg(long = "source", value_name = "PKG=PATH", help_heading = "Sources")]
    sources: Vec<SourceChoice>,
    /// GPUs to compile for, such as 70,80 or native [default: the toolkit's data-centre GPUs]
    #[arg(long, value_name = "LIST")]
    gpu_arch: Option<GpuArch>,
    /// Set a recipe's option
    #[arg(long = "set", value_name = "PKG.OPTION=VALUE")]
    settings: Vec<Setting>,
    /// Use the site's own copy of a package
    #[arg(long = "use", value_name = "PKG=PREFIX")]
    site_choices: Vec<SiteChoice>,
    /// A source mirror, tried before any origin
    #[arg(long = "mirror", value_name = "DIR|URL", help_heading = "Sources")]
    mirrors: Vec<Mirror>,
    /// Use no network at all; implies --reachable
    #[arg(long, help_heading = "Sources")]
    offline: bool,
    /// The origins that may be contacted
    #[arg(
        long = "origin",
        env = "BUILDHPC_ORIGIN",
        default_value = "upstream,debian",
        value_delimiter = ',',
        value_name = "LIST",
        help_heading = "Sources"
    )]
    origins: Vec<Origin>,
    /// Take the newest releases whose source can be had now
    #[arg(long, help_heading = "Sources")]
    reachable: bool,
}

impl StackArgs {
    pub fn request(&self) -> Request {
        Request {
            packages: self.packages.clone(),
            cuda: self.cuda.clone(),
            rocm: self.rocm.clone(),
            compiler: self.compiler.clone(),
            modules: self.modules.clone(),
            scheduler: self.scheduler,
            sources: self.sources.clone(),
            gpu_arch: self.gpu_arch.clone().unwrap_or_default(),
            settings: self.settings.clone(),
            site_choices: self.site_choices.clone(),
            network: Network {
                mirrors: self.mirrors.clone(),
                origins: self.origins.clone(),
                offline: self.offline,
                reachable: self.reachable,
            },
        }
    }
}

#[derive(Args)]
pub struct InstallArgs {
    #[command(flatten)]
    pub stack: StackArgs,
    /// If the toolkit is not here, download a minimal one with micromamba, mamba or conda
    #[arg(long, help_heading = "Sources")]
    pub fetch_cuda: bool,
    /// Turn every speed-up off; the result is the same
    #[arg(long, help_heading = "Building")]
    pub plain: bool,
    /// Compile through a cache
    #[arg(long, value_parser = ["ccache", "sccache"], value_name = "PROGRAM", help_heading = "Building")]
    pub compiler_cache: Option<String>,
    /// Say where the time went, and write a timeline
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = "buildhpc-timings.html", help_heading = "Building")]
    pub timings: Option<PathBuf>,
    #[command(flatten)]
    pub proof: ProofArgs,
    /// Run only the recipes' checks, and no proof
    #[arg(long, conflicts_with_all = ["require", "strict", "min_busbw"], help_heading = "Proof")]
    pub no_verify: bool,
    #[command(flatten)]
    pub submit: proving::SubmitArgs,
}

#[derive(Args)]
pub struct ProofArgs {
    /// Levels that must be reached: built, host, gpu [default: host for an MPI, else built]
    #[arg(long, value_delimiter = ',', value_name = "LEVELS", help_heading = "Proof")]
    require: Vec<Level>,
    /// Fail if the data takes a slower path than the machine offers
    #[arg(long, help_heading = "Proof")]
    strict: bool,
    /// Fail if nccl-tests' average bus bandwidth is under this many GB/s
    #[arg(long, value_name = "GBPS", value_parser = bandwidth, help_heading = "Proof")]
    min_busbw: Option<f64>,
    /// The time limit of each launch
    #[arg(long, default_value_t = 60, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Proof")]
    timeout: u32,
}

impl ProofArgs {
    pub fn settings(&self) -> verify::Settings {
        let time_limit = Duration::from_secs(self.timeout.into());
        verify::Settings {
            required: self.require.clone(),
            strict: self.strict,
            min_busbw: self.min_busbw,
            time_limit,
        }
    }
}

pub fn bandwidth(text: &str) -> Result<f64, String> {
    let rate = text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate >= 0.0);
    rate.ok_or_else(|| "give a number of GB/s, such as 150 or 12.5".into())
}
