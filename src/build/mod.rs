//! Runs a plan: a thread for each package, all drawing on one pool of job slots.
//!
//! A failure stops only the packages that need the failed one, so what a run leaves in the
//! store does not depend on timing.

mod attempt;
pub mod audit;
mod board;
pub mod checks;
mod environment;
mod finish;
mod flat;
mod package;
mod pauses;
mod slots;
pub mod workspace;

pub use environment::{CompilerCache, base_environment};

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::event::Observer;
use crate::base::parallel;
use crate::plan::Plan;
use crate::source::Unpacker;
use crate::store::Store;
use board::Board;
use slots::{Slots, Urgency};

/// How to build. None of it changes what is built, so none of it is hashed.
pub struct Settings {
    pub jobs: usize,
    /// Holds the source trees while they are built.
    pub build_root: PathBuf,
    pub logs: PathBuf,
    /// Runs each package's own commands, one package's after its needs', and nothing cleverer.
    pub plain: bool,
    pub compiler_cache: Option<CompilerCache>,
}

/// What the packages of one run share.
struct Run<'a> {
    plan: &'a Plan,
    downloads: &'a BTreeMap<Digest, PathBuf>,
    store: &'a Store,
    settings: &'a Settings,
    observer: &'a dyn Observer,
    slots: Slots,
    board: Board,
    unpacker: Unpacker,
}

/// Builds what the plan lacks. `meanwhile` runs once, when a job slot is to spare.
pub fn run(
    plan: &Plan,
    downloads: &BTreeMap<Digest, PathBuf>,
    store: &Store,
    settings: &Settings,
    observer: &dyn Observer,
    meanwhile: &(dyn Fn() + Sync),
) -> Result<()> {
    let pending: Vec<_> = plan.to_build().collect();
    let scratch = workspace::scratch(&settings.build_root)?;
    let run = Run {
        plan,
        downloads,
        store,
        settings,
        observer,
        slots: Slots::new(settings.jobs)?,
        board: Board::new(plan),
        unpacker: Unpacker::new(scratch.path()),
    };
    let failures = std::thread::scope(|scope| {
        scope.spawn(|| run.slots.acquire(Urgency::Spare).map(|_slot| meanwhile()));
        parallel::map(&pending, pending.len(), |(package, build)| {
            package::install(&run, package, build)
        })
    });
    Error::gather(failures.into_iter().flatten())?;
    crate::base::interrupt::check()
}
