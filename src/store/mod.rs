//! The store: one folder for each install, named by its inputs.
//!
//! An entry is whole or absent. Its manifest is written last, and a folder without one counts
//! for nothing. Only the holder of its lease makes or removes one.

pub mod cache;
mod contents;
mod keeping;
mod manifest;
mod publish;
mod relocate;
mod repair;
mod reserve;
mod settings;
mod stacks;

pub use contents::{Differences, Making};
pub use manifest::Manifest;
pub use publish::Staging;
pub use relocate::PADDED_LENGTH;
pub use settings::Settings;
pub use stacks::Selection;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::error::{Error, Result};
use crate::base::event::Observer;
use crate::base::files;
use crate::base::lease::Lease;
use crate::base::name::PackageName;
use crate::config::StackName;
use crate::plan::EntryName;

const PROOFS: &str = "proofs";
const TOOLKITS: &str = "toolkits";

pub struct Store {
    root: PathBuf,
    /// The one whose builds count as current.
    stack: StackName,
}

#[derive(Debug, Clone)]
pub struct Installed {
    pub prefix: PathBuf,
    pub manifest: Manifest,
    pub since: SystemTime,
}

impl Store {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), stack: StackName::default() }
    }

    pub fn for_stack(self, stack: StackName) -> Self {
        Self { stack, ..self }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn prefix(&self, entry: &EntryName) -> PathBuf {
        self.root.join(entry)
    }

    pub fn has(&self, entry: &EntryName) -> bool {
        manifest::path(&self.prefix(entry)).is_file()
    }

    /// Waits for the right to make or change `name`, telling `waiting` once who has it.
    pub fn lease(&self, name: &str, waiting: impl FnOnce(String)) -> Result<Lease> {
        Lease::take(&self.root, name, waiting)
    }

    /// For a change that takes a moment, unless its maker is suspended or dead.
    fn brief_lease(&self, name: &str, observer: &dyn Observer) -> Result<Lease> {
        self.lease(name, |holder| {
            observer.note(format!("waiting for {holder}, which is changing the store"))
        })
    }

    pub fn open(&self, entry: &EntryName) -> Result<Installed> {
        Installed::open(self.prefix(entry))
    }

    /// The folders of all entries, without reading them.
    pub fn prefixes(&self) -> Vec<PathBuf> {
        let is_entry = |prefix: &PathBuf| {
            !files::file_name(prefix).starts_with('.') && manifest::path(prefix).is_file()
        };
        files::children(&self.root).into_iter().filter(is_entry).collect()
    }

    /// Every entry, or why it cannot be read.
    pub fn entries(&self) -> Vec<Result<Installed>> {
        self.prefixes().into_iter().map(Installed::open).collect()
    }

    /// The builds of one package, newest first.
    pub fn builds_of(&self, name: &PackageName) -> Result<Vec<Installed>> {
        builds_among(&self.prefixes(), name)
    }

    pub fn proofs_folder(&self, entry: &EntryName) -> PathBuf {
        self.root.join(PROOFS).join(entry)
    }

    /// Where fetched CUDA toolkits are kept.
    pub fn toolkits_folder(&self) -> PathBuf {
        self.root.join(TOOLKITS)
    }

    /// It is renamed first, so that an entry is never seen half removed.
    pub fn remove(&self, installed: &Installed, observer: &dyn Observer) -> Result<()> {
        self.withdraw(installed, observer)?;
        let bin = self.passing_folder(&installed.manifest.entry)?;
        fs_err::rename(&installed.prefix, bin.path().join("removed"))?;
        files::remove_tree(bin.path())?;
        files::remove_tree(&self.proofs_folder(&installed.manifest.entry))?;
        files::remove_file(&self.unasked_mark(&installed.manifest.entry))?;
        self.forget_empty_stacks(observer)
    }
}

/// The builds of one package among some entries' folders, newest first.
pub fn builds_among(prefixes: &[PathBuf], name: &PackageName) -> Result<Vec<Installed>> {
    let start = format!("{name}-");
    let likely = prefixes.iter().filter(|prefix| files::file_name(prefix).starts_with(&start));
    let mut builds: Vec<Installed> = likely.cloned().map(Installed::open).collect::<Result<_>>()?;
    builds.retain(|build| build.manifest.name == *name);
    builds.sort_by_key(|build| std::cmp::Reverse(build.since));
    Ok(builds)
}

impl Installed {
    pub fn open(prefix: PathBuf) -> Result<Self> {
        let manifest = Manifest::read(&prefix)?;
        if !prefix.ends_with(&manifest.entry) {
            return Err(Error::failed(format!("{} holds {}", prefix.display(), manifest.entry))
            .hint("an entry cannot be renamed or copied: give it its old name, or move it out of the store"));
        }
        let since = fs_err::metadata(manifest::path(&prefix))?.modified()?;
        Ok(Self { prefix, manifest, since })
    }

    /// The lock that it was made from. Entries of early releases have none.
    pub fn provenance(&self) -> PathBuf {
        publish::provenance_path(&self.prefix)
    }

    /// Its files hold its path, so a copy elsewhere would use the original's libraries, or none.
    pub fn check_unmoved(&self) -> Result<()> {
        let built_for = &self.manifest.prefix;
        if *built_for == self.prefix
            || built_for.canonicalize().ok() == self.prefix.canonicalize().ok()
        {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{} was built for {}, and does not work elsewhere",
            self.prefix.display(),
            built_for.display()
        ))
        .hint("move the store back, or `buildhpc remove` what it holds and install again"))
    }
}
