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
mod driver;
mod expected;
pub mod facts;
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

pub use proof::*;
pub use subject::*;

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::Duration;

use crate::base::error::Result;
use crate::base::event::Observer;
use crate::config::Level;
use crate::host::Host;
use crate::scheduler::Allocation;
use probes::Probes;
use results::{Failure, Results};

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

/// What the stages share.
pub struct VerifyContext<'a> {
    subject: &'a Subject,
    settings: &'a VerifyOptions,
    host: &'a Host,
    probes: &'a Probes,
    observer: &'a dyn Observer,
    /// The names of the stack's files, read when a failure first needs them. None if that failed.
    installed_files: OnceLock<Option<HashSet<String>>>,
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
    let mut results = Results::default();
    built::check(&context, &mut results)?;
    let mut on_host =
        subject.mpi.as_ref().map(|mpi| mpi::on_host(&context, mpi, &mut results)).transpose()?;
    if subject.mpi.is_some() || subject.nccl.is_some() {
        let gpus = cuda::alone(&context, &mut results)?;
        if let Some(on_host) = &mut on_host {
            mpi::on_device(&context, on_host, &gpus, &mut results)?;
        }
        nccl::check(&context, &gpus, &mut results)?;
        if let Some((nodes, on_host)) = nodes.zip(on_host) {
            nodes::check(&context, nodes, &on_host, &gpus, &mut results)?;
        }
    }
    if subject.mpi.is_some()
        && let Some(why) = Allocation::unused_part(nodes.map_or(&[], |request| &request.nodes))
    {
        results.skip("nodes: job", None, why);
    }
    if settings.min_busbw.is_some() && subject.nccl_tests.is_none() {
        let failure = Failure::new(
            Blame::Environment,
            "`--min-busbw` cannot be checked without nccl-tests",
            "run `buildhpc install nccl-tests`",
        );
        results.fail("bus bandwidth", None, failure);
    }
    crate::base::process::interrupt::check()?;
    let is_slowed_by_user = results.is_slowed_by_user;
    let mut proof = results.close(&context);
    if let Some(before) = &settings.baseline {
        baseline::compare(before, &mut proof, is_slowed_by_user, host);
    }
    Ok(proof)
}
