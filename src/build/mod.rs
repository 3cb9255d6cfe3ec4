//! Runs a plan: a thread for each package, all drawing on one pool of job slots.
//!
//! A failure stops only the packages that need the failed one, so what a run leaves in the
//! store does not depend on timing.

mod attempt;
pub mod audit;
mod build_states;
pub mod checks;
mod dates;
mod environment;
mod finalize;
mod finish;
mod package;
mod prefix_padding;
mod slots;
pub mod speedups;
pub mod workspace;

pub use environment::{CompilerCache, base_environment, for_build};

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::event::Observer;
use crate::base::parallel;
use crate::base::types::digest::Digest;
use crate::plan::{Build, EntryName, Package, Plan};
use crate::source::Unpacker;
use crate::store::cache::Archive;
use crate::store::{BuildOrigin, Store};
use build_states::BuildStates;
use prefix_padding::PrefixPadding;
use slots::{Slots, Urgency};

/// How to build. None of it changes what is built, so none of it is hashed.
pub struct BuildOptions {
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
pub struct BuildInputs<'a> {
    pub downloads: BTreeMap<Digest, PathBuf>,
    pub archives: BTreeMap<EntryName, Archive>,
    /// The lock that each entry keeps.
    pub provenance: BTreeMap<EntryName, String>,
    pub rebuild: Option<Rebuild<'a>>,
}

/// An entry to make once more beside the installed one, which is left alone.
pub struct Rebuild<'a> {
    pub entry: &'a EntryName,
    /// Is given the fresh files, on the store's file system.
    pub take: &'a (dyn Fn(&Path, BuildOrigin) -> Result<()> + Sync),
}

/// What the packages of one run share.
pub struct Run<'a> {
    plan: &'a Plan,
    inputs: &'a BuildInputs<'a>,
    padding: PrefixPadding,
    store: &'a Store,
    settings: &'a BuildOptions,
    observer: &'a dyn Observer,
    slots: Slots,
    states: BuildStates,
    unpacker: Unpacker,
}

/// What a plan lacks, whether it is to be built or unpacked.
pub fn to_install(plan: &Plan) -> impl Iterator<Item = (&Package, &Build)> {
    let pending = plan.packages.iter().filter(|package| package.needed && !package.installed);
    pending.filter_map(|package| Some((package, package.build()?)))
}

/// Makes what the plan lacks. `meanwhile` runs once, when a job slot is to spare.
pub fn run(
    plan: &Plan,
    inputs: &BuildInputs,
    store: &Store,
    settings: &BuildOptions,
    observer: &dyn Observer,
    meanwhile: &(dyn Fn() + Sync),
) -> Result<()> {
    let pending: Vec<_> = to_install(plan).collect();
    let scratch = workspace::scratch(&settings.build_root)?;
    let run = Run {
        plan,
        inputs,
        padding: if settings.relocatable && plan.to_build().next().is_some() {
            PrefixPadding::padded(plan, store)?
        } else {
            PrefixPadding::default()
        },
        store,
        settings,
        observer,
        slots: Slots::new(settings.jobs)?,
        states: BuildStates::new(plan),
        unpacker: Unpacker::new(scratch.path()),
    };
    let failures = std::thread::scope(|scope| {
        scope.spawn(|| run.slots.acquire(Urgency::Spare).map(|_slot| meanwhile()));
        parallel::map(&pending, pending.len(), |(package, build)| {
            package::install(&run, package, build)
        })
    });
    Error::gather(failures.into_iter().flatten())?;
    crate::base::process::interrupt::check()
}
