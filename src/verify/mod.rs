//! Proves a stack by running our own probes through it, stage by stage, so that a failure is
//! located: the files, MPI alone, CUDA alone, both with host staging, then device pointers,
//! then other nodes.
//!
//! A check that could not run is skipped, with the reason. It is never passed. A check that
//! fails says what it blames: the package, the node or the user's environment.

mod baseline;
mod blame;
mod built;
mod cause;
mod cuda;
mod data_path;
mod expected;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;
mod grade;
mod kernel;
mod library;
mod mpi;
mod nccl;
pub mod nodes;
pub mod probes;
mod proof;
pub mod records;
pub mod results;
mod subject;
mod untested;
mod user_settings;
mod whole_job;

pub use proof::*;
pub use subject::*;

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::Duration;

use crate::base::error::Result;
use crate::base::event::Observer;
use crate::base::process::interrupt;
use crate::checks::{self, Scope};
use crate::config::Level;
use crate::host::Host;
use probes::Probes;
use results::Results;

/// In the order in which they run.
const CHECKS: &[&dyn for<'a> checks::Check<Verification<'a>>] = &[
    &built::Built,
    &mpi::MpiOnHost,
    &cuda::GpuAlone,
    &mpi::MpiOnDevice,
    &nccl::Allreduce,
    &nccl::NcclTests,
    &nodes::AcrossNodes,
    &whole_job::WholeJob,
    &nccl::BusBandwidth,
];

#[derive(Debug, Clone)]
pub struct VerifyOptions {
    pub required: Vec<Level>,
    /// Whether a slower path than the machine offers is a failure.
    pub strict: bool,
    pub min_busbw: Option<f64>,
    /// For each launch.
    pub time_limit: Duration,
    /// An earlier proof to compare with.
    pub baseline: Option<Proof>,
}

/// The inputs that all checks share.
pub struct VerifyContext<'a> {
    subject: &'a Subject,
    settings: &'a VerifyOptions,
    host: &'a Host,
    probes: &'a Probes,
    observer: &'a dyn Observer,
    /// The names of the stack's files, read when a failure first needs them. None if that failed.
    installed_files: OnceLock<Option<HashSet<String>>>,
}

/// One run of the checks: their inputs, what each leaves for later ones, and the results.
struct Verification<'a> {
    context: &'a VerifyContext<'a>,
    nodes: Option<&'a nodes::Request>,
    /// Set by the check of MPI on host memory.
    on_host: Option<mpi::OnHost<'a>>,
    /// Set by the check of the GPUs alone. Until then, none is usable.
    gpus: cuda::Gpus<'a>,
    results: Results,
}

#[derive(Debug, Clone, Copy)]
enum Requirement {
    Mpi,
    MpiOrNccl,
    OtherNodes,
}

impl Scope for Verification<'_> {
    type Requirement = Requirement;

    fn meets(&self, requirement: Requirement) -> bool {
        let subject = self.context.subject;
        match requirement {
            Requirement::Mpi => subject.mpi.is_some(),
            Requirement::MpiOrNccl => subject.mpi.is_some() || subject.nccl.is_some(),
            Requirement::OtherNodes => self.nodes.is_some(),
        }
    }
}

/// Proves the stack on this host, then on `nodes`.
pub fn prove_on(
    subject: &Subject,
    settings: &VerifyOptions,
    nodes: Option<&nodes::Request>,
    host: &Host,
    probes: &Probes,
    observer: &dyn Observer,
) -> Result<Proof> {
    let context = VerifyContext {
        subject,
        settings,
        host,
        probes,
        observer,
        installed_files: OnceLock::new(),
    };
    let mut run = Verification {
        context: &context,
        nodes,
        on_host: None,
        gpus: cuda::Gpus::none("the GPUs were not checked"),
        results: Results::default(),
    };
    checks::run_all(CHECKS, &mut run)?;
    let results = run.results;
    interrupt::check()?;
    let is_slowed_by_user = results.is_slowed_by_user;
    let mut proof = results.close(&context);
    if let Some(before) = &settings.baseline {
        baseline::compare(before, &mut proof, is_slowed_by_user, host);
    }
    Ok(proof)
}
