//! Tells a store from any other directory. The marker file is a stored format.
//!
//! A store may be made in a directory that holds other things, unless they have names that a store
//! uses. Stores of the first release have no marker, and are recognised by their contents.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{SUBDIRS, Store, TOOLKIT_RECEIPT, publish, reserve, settings};
use crate::base::error::{Error, Result};
use crate::base::fs::{files, lease};
use crate::base::text;
use crate::plan::EntryName;

const FORMAT: u32 = 1;
pub(super) const FILE: &str = ".buildhpc-store";

#[derive(Serialize, Deserialize)]
struct Marker {
    format: u32,
    /// False if the directory held other things first. Its mode and group then stay as they are.
    owns_directory: bool,
}

/// Whether buildhpc gives this name to something at the top of a store.
fn is_our_name(name: &str) -> bool {
    let is_temporary =
        [publish::STAGING, ".padding", ".tmp"].iter().any(|start| name.starts_with(start));
    is_temporary
        || lease::is_lease_name(name)
        || SUBDIRS.contains(&name)
        || [FILE, reserve::FILE, settings::FILE, "lost+found"].contains(&name)
        || name.parse::<EntryName>().is_ok()
}

impl Store {
    fn marker(&self) -> Result<Option<Marker>> {
        let path = self.root.join(FILE);
        match files::status(&path)? {
            None => Ok(None),
            Some(data) if data.is_file() => files::read_json(&path, FORMAT).map(Some),
            Some(_) => Err(files::in_the_way(&path)),
        }
    }

    pub fn is_marked(&self) -> Result<bool> {
        Ok(self.marker()?.is_some())
    }

    pub(super) fn owns_directory(&self) -> Result<bool> {
        Ok(self.marker()?.is_some_and(|marker| marker.owns_directory))
    }

    /// Whether the directory is a store, marked or not.
    pub fn exists(&self) -> Result<bool> {
        if self.is_marked()? || !self.prefixes()?.is_empty() || self.has_reserve()? {
            return Ok(true);
        }
        let is_staging = |path: &PathBuf| publish::staged_entry(path).is_some();
        let has_receipt = |toolkit: &PathBuf| toolkit.join(TOOLKIT_RECEIPT).is_file();
        Ok(files::list(&self.root)?.iter().any(is_staging)
            || files::children(&self.toolkits_dir()).iter().any(has_receipt)
            || self.has_settings_file()?)
    }

    /// Refuses a directory in which a store would get mixed up with somebody's files.
    pub fn check_can_be_store(&self) -> Result<()> {
        if self.is_marked()? {
            return Ok(());
        }
        let mut taken = Vec::new();
        for name in SUBDIRS.into_iter().chain([reserve::FILE, settings::FILE]) {
            if !is_free(&self.root.join(name))? {
                taken.push(name);
            }
        }
        // This is asked last, as another run may have just made the store.
        if taken.is_empty() || self.exists()? {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{} is not a buildhpc store, and has files under names that a store uses: {}",
            self.root.display(),
            text::list(taken)
        ))
        .hint(format!(
            "give the store a directory of its own, such as `--store {}`",
            self.root.join("buildhpc").display()
        )))
    }

    pub fn mark(&self) -> Result<()> {
        if self.is_marked()? {
            return Ok(());
        }
        self.check_can_be_store()?;
        let names = files::list(&self.root)?;
        let owns_directory = names.iter().all(|path| is_our_name(&files::file_name(path)));
        let path = self.root.join(FILE);
        files::write_json(&path, &Marker { format: FORMAT, owns_directory })?;
        self.share_new(&path)
    }

    /// A first install that fails leaves the directory as it found it.
    pub fn unmark_if_unused(&self) -> Result<()> {
        let is_in_use = |path: &PathBuf| {
            let name = files::file_name(path);
            is_our_name(&name) && name != FILE
        };
        if self.is_marked()? && !files::list(&self.root)?.iter().any(is_in_use) {
            files::remove_file(&self.root.join(FILE))?;
        }
        Ok(())
    }
}

/// Absent, or an empty directory.
fn is_free(path: &Path) -> Result<bool> {
    Ok(match files::status(path)? {
        None => true,
        Some(data) => data.is_dir() && files::list(path)?.is_empty(),
    })
}
