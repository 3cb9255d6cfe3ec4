//! Proves a stack by running our own probes through it, stage by stage, so that a failure is
//! located: the files, MPI alone, CUDA alone, both with host staging, then device pointers,
//! then other nodes.
//!
//! A check that could not run is skipped, with the reason. It is never passed.

mod baseline;
mod built;
mod cause;
mod cuda;
mod expected;
mod facts;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;
mod grade;
mod ledger;
mod mpi;
mod nccl;
pub mod nodes;
mod path;
pub mod probes;
mod proof;
pub mod records;
mod subject;
pub mod tables;
mod untested;

pub use proof::*;
pub use subject::*;

use std::time::Duration;

use crate::base::error::Result;
use crate::base::event::Observer;
use crate::config::Level;
use crate::host::Host;
use crate::recipe::schema::Role;
use ledger::{Failure, Ledger};
use probes::Probes;

#[derive(Debug, Clone)]
pub struct Settings {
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
struct Trial<'a> {
    subject: &'a Subject,
    settings: &'a Settings,
    host: &'a Host,
    probes: &'a Probes,
    observer: &'a dyn Observer,
}

/// Proves the stack on this host, then on `nodes`.
pub fn prove_on(
    subject: &Subject,
    settings: &Settings,
    nodes: Option<&nodes::Request>,
    host: &Host,
    probes: &Probes,
    observer: &dyn Observer,
) -> Result<Proof> {
    let trial = Trial { subject, settings, host, probes, observer };
    let mut ledger = Ledger::default();
    built::check(subject, &mut ledger)?;
    ledger.on_trial = subject.package_in(Role::Mpi).or_else(|| subject.package_in(Role::Nccl));
    let mut on_host =
        subject.mpi.as_ref().map(|mpi| mpi::on_host(&trial, mpi, &mut ledger)).transpose()?;
    if subject.mpi.is_some() || subject.nccl.is_some() {
        let gpus = cuda::alone(&trial, &mut ledger)?;
        if let Some(on_host) = &mut on_host {
            mpi::on_device(&trial, on_host, &gpus, &mut ledger)?;
        }
        nccl::check(&trial, &gpus, &mut ledger)?;
        if let Some((nodes, on_host)) = nodes.zip(on_host) {
            nodes::check(&trial, nodes, &on_host, &gpus, &mut ledger)?;
        }
    }
    if settings.min_busbw.is_some() && subject.nccl_tests.is_none() {
        let failure = Failure::new(
            "`--min-busbw` cannot be checked without nccl-tests",
            "run `buildhpc install nccl-tests`",
        );
        ledger.fail_blameless("bus bandwidth", failure);
    }
    crate::base::interrupt::check()?;
    let mut proof = ledger.close(&trial);
    if let Some(before) = &settings.baseline {
        baseline::compare(before, &mut proof);
    }
    Ok(proof)
}
