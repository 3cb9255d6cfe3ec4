//! The flags of the commands that give a verdict. Add, but never rename or remove.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::cluster_args::{JobArgs, NodeArgs, SubmitArgs};
use super::outputs::ReportFiles;
use crate::commands::args::{ProofArgs, bandwidth};
use crate::config::{CudaChoice, SchedulerName};

#[derive(Subcommand)]
pub enum Command {
    /// Prove one of our installs, or anybody's MPI
    #[command(
        after_help = "Example: buildhpc verify --mpi /opt/openmpi --require gpu --html proof.html\n         buildhpc verify --submit --nodes 2 --gpus 4 --time 20m\n         buildhpc verify --hosts 'gpu[01-64]'"
    )]
    Verify(Box<VerifyArgs>),
    /// Print a job script that runs a command with an install
    #[command(
        after_help = "Example: buildhpc job openmpi --scheduler slurm --nodes 2 --gpus 4 --time 1h -- ./app input.dat"
    )]
    Job(JobArgs),
    /// Give the cause and the fix of a failed build or run
    #[command(after_help = "Example: mpirun ./app 2>&1 | buildhpc explain -")]
    Explain {
        /// The log, or - for standard input
        log: PathBuf,
    },
    /// Make tables and charts from saved proofs, and nccl-tests or OSU logs
    #[command(after_help = "Example: buildhpc report proof.json all_reduce.log --html report.html")]
    Report(ReportArgs),
}

#[derive(Args)]
pub struct VerifyArgs {
    /// PKG, PKG@VERSION, or an entry's full name [default: the store's MPIs]
    pub package: Option<String>,
    /// Prove the MPI in this directory; it needs no store
    #[arg(long, value_name = "PREFIX", conflicts_with = "package")]
    pub mpi: Option<PathBuf>,
    /// The toolkit for the probes: a version, a path, auto or none [default: auto]
    #[arg(long, value_name = "TOOLKIT")]
    pub cuda: Option<CudaChoice>,
    /// Say what has changed since this proof, and fail on a regression
    #[arg(long, value_name = "FILE", help_heading = "Proof")]
    pub baseline: Option<PathBuf>,
    #[command(flatten)]
    pub proof: ProofArgs,
    #[command(flatten)]
    pub files: ReportFiles,
    #[command(flatten)]
    pub nodes: NodeArgs,
    #[command(flatten)]
    pub submit: SubmitArgs,
    /// The scheduler to submit to: slurm, pbs or sge [default: the one found]
    #[arg(long, value_name = "NAME", requires = "submit", help_heading = "Job")]
    pub scheduler: Option<SchedulerName>,
}

#[derive(Args)]
pub struct ReportArgs {
    /// Proofs and logs, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    /// Fail if an average bus bandwidth is under this many GB/s
    #[arg(long, value_name = "GBPS", value_parser = bandwidth)]
    pub min_busbw: Option<f64>,
    #[command(flatten)]
    pub files: ReportFiles,
}
