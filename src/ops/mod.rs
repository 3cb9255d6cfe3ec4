//! One file for each use case. They gather what the layers below need, and put them in order.

pub mod authoring;
pub mod check;
pub mod cluster;
pub mod compat;
pub mod default_stack;
pub mod doctor;
mod fetch_cuda;
pub mod gc;
pub mod init;
pub mod install;
mod install_proof;
pub mod list;
pub mod locking;
mod making;
pub mod mirror;
pub mod modules;
pub mod order;
mod own_source;
pub mod planning;
mod preflight;
pub mod preview;
mod proof_parts;
pub mod push;
mod remake;
pub mod remove;
pub mod rollback;
pub mod select;
mod sharing;
mod site_copies;
mod subject;
mod toolchain;
pub mod verify;
mod verify_targets;
mod version_cache;
pub mod withdraw;
pub mod withholding;

use std::path::PathBuf;

use crate::base::error::Result;
use crate::base::event::Observer;
use crate::build::workspace;
use crate::config::{Folders, StackName};
use crate::host::{Host, limits};
use crate::store::Store;
use crate::verify::probes::Probes;
use crate::verify::records::Records;

/// What every use case works with.
pub struct Context<'a> {
    pub folders: Folders,
    pub host: Host,
    pub store: Store,
    pub observer: &'a dyn Observer,
    jobs: Option<usize>,
}

impl<'a> Context<'a> {
    pub fn new(
        folders: Folders,
        stack: Option<StackName>,
        jobs: Option<usize>,
        observer: &'a dyn Observer,
    ) -> Self {
        Self {
            store: Store::new(&folders.store, stack),
            host: Host::this(),
            folders,
            observer,
            jobs,
        }
    }

    pub fn for_stack<'b>(&self, stack: StackName, observer: &'b dyn Observer) -> Context<'b> {
        Context::new(self.folders.clone(), Some(stack), self.jobs, observer)
    }

    pub fn jobs(&self) -> usize {
        self.jobs.unwrap_or_else(|| limits::job_slots(&self.host))
    }

    pub fn records(&self) -> Records<'_> {
        Records::new(&self.store, &self.folders.state)
    }

    fn logs(&self) -> PathBuf {
        self.folders.state.join("logs")
    }

    fn probes(&self) -> Result<Probes> {
        Probes::new(&self.build_root()?, &self.logs())
    }

    fn build_root(&self) -> Result<PathBuf> {
        workspace::choose_root(
            self.folders.build.as_deref(),
            &self.host,
            &self.folders.cache,
            self.jobs(),
        )
    }
}
