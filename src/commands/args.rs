//! The global flags, and the groups of commands. Scripts rely on them: add, but never rename or remove.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use super::{inspecting, manual, proving, provisioning};
use crate::base::fs::output_file::{Output, OutputKind, Overwrite};
use crate::config::{self, Level, PartialConfig, StackName};
use crate::verify;

const EXIT_CODES: &str = "Exit codes: 0 done; 1 a fetch, build or check failed; 2 refused before any work; \
                          3 a required check was skipped; 130 interrupted.";
const GLOBAL: &str = "Global options";
const LAUNCH_SECONDS: u32 = 60;
pub const STACK_VARIABLE: &str = "BUILDHPC_STACK";

/// Builds a CUDA-aware MPI stack from source and proves it on the GPU.
#[derive(Parser)]
#[command(version, args_override_self = true, after_help = format!("Example: buildhpc install openmpi --cuda 12.6\n\n{EXIT_CODES}"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The file that says what to install and how [default: ./buildhpc.toml, if there is one]
    #[arg(long = "file", global = true, env = "BUILDHPC_FILE", value_name = "FILE", help_heading = GLOBAL)]
    pub project_file: Option<PathBuf>,
    /// One of the named stacks that share the store
    #[arg(long, global = true, env = STACK_VARIABLE, value_name = "NAME", help_heading = GLOBAL)]
    pub stack: Option<StackName>,
    /// Where installs are kept [default: $XDG_DATA_HOME/buildhpc]
    #[arg(long, global = true, env = "BUILDHPC_STORE", value_name = "DIR", help_heading = GLOBAL)]
    store: Option<PathBuf>,
    /// A directory of your own recipes, which win over built-in ones
    #[arg(long, global = true, env = "BUILDHPC_RECIPES", value_name = "DIR", help_heading = GLOBAL)]
    #[arg(value_delimiter = ':')]
    recipes: Vec<PathBuf>,
    /// Where to build [default: the fastest temporary directory that has room]
    #[arg(long, global = true, env = "BUILDHPC_BUILD_DIR", value_name = "DIR", help_heading = GLOBAL)]
    build_dir: Option<PathBuf>,
    /// The most compilers to run at once [default: what the CPUs and memory allow]
    #[arg(short, long, global = true, env = "BUILDHPC_JOBS", value_name = "N", help_heading = GLOBAL)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,
    /// Print one JSON document on standard output
    #[arg(long, global = true, help_heading = GLOBAL)]
    pub json: bool,
    /// Show each decision and child command on standard error; -vv shows more
    #[arg(short, long, global = true, action = clap::ArgAction::Count, help_heading = GLOBAL)]
    pub verbose: u8,
}

impl Cli {
    pub fn layer(&self) -> PartialConfig {
        PartialConfig {
            store: self.store.clone(),
            recipes: self.recipes.clone(),
            build_dir: self.build_dir.clone(),
            jobs: self.jobs,
            ..PartialConfig::default()
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Building(Box<provisioning::Building>),
    #[command(flatten)]
    Proving(proving::Command),
    #[command(flatten)]
    Inspecting(inspecting::Command),
    #[command(flatten)]
    Keeping(provisioning::Keeping),
    #[command(flatten)]
    Manual(manual::Manual),
}

#[derive(Args)]
pub struct Force {
    /// Let an output replace a file that buildhpc did not write
    #[arg(long)]
    force: bool,
}

impl Force {
    pub fn overwrite(&self) -> Overwrite {
        if self.force { Overwrite::Anything } else { Overwrite::EarlierOutput }
    }

    pub fn output(&self, path: &Path, kind: OutputKind) -> crate::base::error::Result<Output> {
        Output::new(config::absolute(path)?, kind, self.overwrite())
    }
}

/// A switch that is off says nothing, and leaves the choice to a file.
pub fn said(switch: bool) -> Option<bool> {
    switch.then_some(true)
}

pub fn listed<T: Clone>(items: &[T]) -> Option<Vec<T>> {
    (!items.is_empty()).then(|| items.to_vec())
}

#[derive(Args)]
pub struct ProofArgs {
    /// Levels that must be reached: built, host, gpu, multi-node, gpudirect [default: host for an MPI, else built]
    #[arg(long, value_delimiter = ',', value_name = "LEVELS", help_heading = "Proof")]
    require: Vec<Level>,
    /// Fail if the data takes a slower path than the machine offers
    #[arg(long, help_heading = "Proof")]
    strict: bool,
    /// Fail if nccl-tests' average bus bandwidth is under this many GB/s
    #[arg(long, value_name = "GBPS", value_parser = bandwidth, help_heading = "Proof")]
    min_busbw: Option<f64>,
    /// The time limit of each launch [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Proof")]
    timeout: Option<u32>,
}

impl ProofArgs {
    pub fn layer(&self) -> PartialConfig {
        PartialConfig {
            require: listed(&self.require),
            strict: said(self.strict),
            min_busbw: self.min_busbw,
            timeout: self.timeout,
            ..PartialConfig::default()
        }
    }
}

pub fn proof_settings(layer: &PartialConfig) -> verify::VerifyOptions {
    verify::VerifyOptions {
        required: layer.require.clone().unwrap_or_default(),
        strict: layer.strict.unwrap_or_default(),
        min_busbw: layer.min_busbw,
        time_limit: Duration::from_secs(layer.timeout.unwrap_or(LAUNCH_SECONDS).into()),
        baseline: None,
    }
}

pub fn bandwidth(text: &str) -> Result<f64, String> {
    let rate = text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate >= 0.0);
    rate.ok_or_else(|| "give a number of GB/s, such as 150 or 12.5".into())
}
