//! Runs a plan: a thread for each package, all drawing on one pool of job slots.
//!
//! A failure stops only the packages that need the failed one, so what a run leaves in the
//! store does not depend on timing.

mod admit;
mod attempt;
pub mod audit;
mod board;
pub mod checks;
mod dates;
mod environment;
mod finish;
mod flat;
mod package;
mod pauses;
mod slots;
mod spelling;
pub mod workspace;

pub use environment::{CompilerCache, base_environment, for_build};

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::event::Observer;
use crate::base::parallel;
use crate::plan::{Build, EntryName, Package, Plan};
use crate::source::Unpacker;
use crate::store::cache::Archive;
use crate::store::{Making, Store};
use board::Board;
use slots::{Slots, Urgency};
use spelling::Spelling;

/// How to build. None of it changes what is built, so none of it is hashed.
pub struct Settings {
    pub jobs: usize,
    /// Holds the source trees while they are built.
    pub build_root: PathBuf,
    pub logs: PathBuf,
    /// Runs each package's own commands, one package's after its needs', and nothing cleverer.
    pub plain: bool,
    pub compiler_cache: Option<CompilerCache>,
    pub relocatable: bool,
    /// Whether new entries are withheld from users until a proof has passed.
    pub awaits_proof: bool,
}

/// What a plan's entries are made from.
#[derive(Default)]
pub struct Materials<'a> {
    pub downloads: BTreeMap<Digest, PathBuf>,
    pub archives: BTreeMap<EntryName, Archive>,
    /// The lock that each entry keeps.
    pub provenance: BTreeMap<EntryName, String>,
    pub again: Option<Again<'a>>,
}

/// An entry to make once more beside the installed one, which is left alone.
pub struct Again<'a> {
    pub entry: &'a EntryName,
    /// Is given the fresh files, on the store's file system.
    pub take: &'a (dyn Fn(&Path, Making) -> Result<()> + Sync),
}

/// What the packages of one run share.
struct Run<'a> {
    plan: &'a Plan,
    materials: &'a Materials<'a>,
    spelling: Spelling,
    store: &'a Store,
    settings: &'a Settings,
    observer: &'a dyn Observer,
    slots: Slots,
    board: Board,
    unpacker: Unpacker,
}

/// What a plan lacks, whether it is to be built or unpacked.
pub fn to_make(plan: &Plan) -> impl Iterator<Item = (&Package, &Build)> {
    let pending = plan.packages.iter().filter(|package| package.needed && !package.installed);
    pending.filter_map(|package| Some((package, package.build()?)))
}

/// Makes what the plan lacks. `meanwhile` runs once, when a job slot is to spare.
pub fn run(
    plan: &Plan,
    materials: &Materials,
    store: &Store,
    settings: &Settings,
    observer: &dyn Observer,
    meanwhile: &(dyn Fn() + Sync),
) -> Result<()> {
    let pending: Vec<_> = to_make(plan).collect();
    let scratch = workspace::scratch(&settings.build_root)?;
    let run = Run {
        plan,
        materials,
        spelling: if settings.relocatable && plan.to_build().next().is_some() {
            Spelling::padded(plan, store)?
        } else {
            Spelling::default()
        },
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
