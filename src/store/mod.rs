//! The store: one folder for each install, named by its inputs.
//!
//! An entry is whole or absent. Its manifest is written last, and a folder without one counts
//! for nothing. Leases only spare two runs the same work.

mod contents;
mod lease;
mod manifest;
mod publish;
mod settings;

pub use lease::Lease;
pub use manifest::Manifest;
pub use publish::Staging;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::name::PackageName;
use crate::plan::EntryName;

const CURRENT: &str = "current";
const PROOFS: &str = "proofs";
const TOOLKITS: &str = "toolkits";

pub struct Store {
    root: PathBuf,
}

#[derive(Debug, Clone)]
pub struct Installed {
    pub prefix: PathBuf,
    pub manifest: Manifest,
    pub since: SystemTime,
}

impl Store {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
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

    /// The build that a bare package name stands for.
    pub fn is_current(&self, installed: &Installed) -> bool {
        let link = std::fs::read_link(self.current_link(&installed.manifest.name));
        link.is_ok_and(|target| target.ends_with(&installed.manifest.entry))
    }

    pub fn make_current(&self, installed: &Installed) -> Result<()> {
        if self.is_current(installed) {
            return Ok(());
        }
        let folder = self.root.join(CURRENT);
        fs_err::create_dir_all(&folder)?;
        let target = Path::new("..").join(&installed.manifest.entry);
        let link = tempfile::Builder::new()
            .make_in(folder, |path| fs_err::os::unix::fs::symlink(&target, path))?;
        link.persist(self.current_link(&installed.manifest.name)).map_err(|error| error.error)?;
        Ok(())
    }

    pub fn withdraw_as_current(&self, installed: &Installed) -> Result<()> {
        if self.is_current(installed) {
            fs_err::remove_file(self.current_link(&installed.manifest.name))?;
        }
        Ok(())
    }

    fn current_link(&self, name: &PackageName) -> PathBuf {
        self.root.join(CURRENT).join(name.as_str())
    }

    pub fn proofs_folder(&self, entry: &EntryName) -> PathBuf {
        self.root.join(PROOFS).join(entry)
    }

    /// Where fetched CUDA toolkits are kept.
    pub fn toolkits_folder(&self) -> PathBuf {
        self.root.join(TOOLKITS)
    }

    /// The manifest goes first, so that an entry is never seen half removed.
    pub fn remove(&self, installed: &Installed) -> Result<()> {
        self.withdraw_as_current(installed)?;
        fs_err::remove_file(manifest::path(&installed.prefix))?;
        files::remove_tree(&installed.prefix)?;
        Ok(files::remove_tree(&self.proofs_folder(&installed.manifest.entry))?)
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
