//! The flags that `buildhpc.toml` has as keys too. Add, but never rename or remove.

use std::path::PathBuf;

use clap::Args;

use crate::commands::args::{Force, ProofArgs, listed, said};
use crate::commands::proving::SubmitArgs;
use crate::config::{
    CompilerCacheName, CompilerChoice, CudaChoice, ExternalChoice, GpuArch, Mirror, ModuleChoice,
    Origin, PartialConfig, Permissions, RocmChoice, SchedulerName, Setting, SourceChoice,
    StackName, Wanted,
};

/// What to build.
#[derive(Args)]
pub struct ChoiceArgs {
    /// The CUDA toolkit: a version, a path, auto or none [default: auto]
    #[arg(long, value_name = "TOOLKIT")]
    cuda: Option<CudaChoice>,
    /// Build for AMD GPUs, with this ROCm: a version, a path or auto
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
    /// GPUs to compile for, such as 70,80, gfx908 or native [default: the toolkit's data-centre GPUs]
    #[arg(long, value_name = "LIST")]
    gpu_arch: Option<GpuArch>,
    /// Set a recipe's option
    #[arg(long = "set", value_name = "PKG.OPTION=VALUE")]
    settings: Vec<Setting>,
    /// Use the site's own copy of a package
    #[arg(long = "use", value_name = "PKG=PREFIX")]
    external_choices: Vec<ExternalChoice>,
    /// Build a package from your own archive or directory
    #[arg(long = "source", value_name = "PKG=PATH", help_heading = "Sources")]
    sources: Vec<SourceChoice>,
    /// Take the newest releases whose source can be had now
    #[arg(long, help_heading = "Sources")]
    reachable: bool,
    #[command(flatten)]
    network: NetworkArgs,
}

impl ChoiceArgs {
    pub fn layer(&self, packages: &[Wanted]) -> PartialConfig {
        PartialConfig {
            packages: listed(packages),
            cuda: self.cuda.clone(),
            rocm: self.rocm.clone(),
            compiler: self.compiler.clone(),
            modules: listed(&self.modules),
            scheduler: self.scheduler,
            gpu_arch: self.gpu_arch.clone(),
            settings: self.settings.clone(),
            external_choices: self.external_choices.clone(),
            sources: self.sources.clone(),
            reachable: said(self.reachable),
            ..self.network.layer()
        }
    }
}

#[derive(Args)]
pub struct NetworkArgs {
    /// A source mirror, tried before any origin
    #[arg(long = "mirror", value_name = "DIR|URL", help_heading = "Sources")]
    mirrors: Vec<Mirror>,
    /// Use no network at all; implies --reachable
    #[arg(long, help_heading = "Sources")]
    offline: bool,
    /// The origins that may be contacted [default: upstream,debian]
    #[arg(long = "origin", env = "BUILDHPC_ORIGIN", value_delimiter = ',', value_name = "LIST")]
    #[arg(help_heading = "Sources")]
    origins: Vec<Origin>,
}

impl NetworkArgs {
    pub fn layer(&self) -> PartialConfig {
        PartialConfig {
            mirrors: self.mirrors.clone(),
            offline: said(self.offline),
            origins: listed(&self.origins),
            ..PartialConfig::default()
        }
    }
}

#[derive(Args)]
pub struct CacheArgs {
    /// A signed binary cache, tried before building
    #[arg(long = "cache", value_name = "DIR|URL", help_heading = "Binary cache")]
    caches: Vec<Mirror>,
    /// A public key whose archives may be installed
    #[arg(long = "trust", value_name = "KEYFILE", help_heading = "Binary cache")]
    trusted_keys: Vec<PathBuf>,
    /// Fail rather than build what no cache holds
    #[arg(long, help_heading = "Binary cache")]
    cache_only: bool,
}

impl CacheArgs {
    pub fn layer(&self) -> PartialConfig {
        let expanded = |key: &PathBuf| crate::config::absolute(key).unwrap_or_else(|_| key.clone());
        PartialConfig {
            caches: self.caches.clone(),
            trusted_keys: self.trusted_keys.iter().map(expanded).collect(),
            cache_only: said(self.cache_only),
            ..PartialConfig::default()
        }
    }
}

#[derive(Args)]
pub struct InstallArgs {
    /// [default: those of buildhpc.toml]
    #[arg(value_name = "PKG[@VERSION]")]
    packages: Vec<Wanted>,
    #[command(flatten)]
    choices: ChoiceArgs,
    /// Obey buildhpc.lock or fail
    #[arg(long)]
    locked: bool,
    /// If the toolkit is not here, download a minimal one with micromamba, mamba or conda
    #[arg(long, help_heading = "Sources")]
    fetch_cuda: bool,
    #[command(flatten)]
    cache: CacheArgs,
    /// Pad the prefix, so that a cached build fits longer paths
    #[arg(long, help_heading = "Binary cache")]
    relocatable: bool,
    /// Turn every speed-up off; the result is the same
    #[arg(long, help_heading = "Building")]
    plain: bool,
    /// Compile through ccache or sccache
    #[arg(long, value_name = "PROGRAM", help_heading = "Building")]
    compiler_cache: Option<CompilerCacheName>,
    /// Say where the time went, and write a timeline
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, help_heading = "Building")]
    #[arg(default_missing_value = "buildhpc-timings.html")]
    pub timings: Option<PathBuf>,
    #[command(flatten)]
    pub force: Force,
    /// The group that owns the store's files
    #[arg(long, value_name = "NAME", help_heading = "Kept by the store")]
    group: Option<String>,
    /// The mode of the store's directories: 755, 775, 750, 770 or 700
    #[arg(long, value_name = "MODE", help_heading = "Kept by the store")]
    permissions: Option<Permissions>,
    /// Let modulefiles and `env` set LD_LIBRARY_PATH; =false undoes it
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(help_heading = "Kept by the store")]
    ld_library_path: Option<bool>,
    /// The stack that modules and bare package names follow
    #[arg(long, value_name = "NAME", help_heading = "Kept by the store")]
    default_stack: Option<StackName>,
    #[command(flatten)]
    proof: ProofArgs,
    /// Run only the recipes' checks, and no proof
    #[arg(long, conflicts_with_all = ["require", "strict", "min_busbw"], help_heading = "Proof")]
    no_verify: bool,
    #[command(flatten)]
    pub submit: SubmitArgs,
}

impl InstallArgs {
    pub fn layer(&self) -> PartialConfig {
        let proof = self.proof.layer();
        let own = PartialConfig {
            locked: said(self.locked),
            fetch_cuda: said(self.fetch_cuda),
            relocatable: said(self.relocatable),
            plain: said(self.plain),
            compiler_cache: self.compiler_cache,
            group: self.group.clone(),
            permissions: self.permissions,
            ld_library_path: self.ld_library_path,
            default_stack: self.default_stack.clone(),
            // Asking for a level overrules a file's `no-verify`.
            no_verify: said(self.no_verify).or(proof.require.as_ref().map(|_| false)),
            ..proof
        };
        own.over(&self.cache.layer()).over(&self.choices.layer(&self.packages))
    }
}
