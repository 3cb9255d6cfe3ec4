//! Takes an entry out of the store. Files that somebody added to it or edited stay where they are.
//!
//! No directory is renamed, as an overlay's lower layer forbids that. The entry ends when its
//! manifest goes, and `gc` finishes a removal that was cut short after that.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::Access;

use super::ownership::Inventory;
use super::sharing::some_of;
use super::{Installed, Store, contents, manifest};
use crate::base::error::{Error, Result};
use crate::base::event::Observer;
use crate::base::fs::files;
use crate::plan::EntryName;

impl Store {
    /// For the holder of the entry's lease. If it fails before the manifest goes, nothing has changed.
    pub fn remove(&self, installed: &Installed, observer: &dyn Observer) -> Result<()> {
        let (prefix, entry) = (&installed.prefix, &installed.manifest.entry);
        installed.check_is_inside_store()?;
        let inventory = Inventory::of(prefix)?;
        inventory.dirs.iter().try_for_each(|dir| check_can_empty(dir))?;
        if inventory.foreign.is_empty() {
            let mut sign = self.passing_dir(entry)?;
            self.unlink_while(installed, observer, || {
                Ok(fs_err::remove_file(manifest::path(prefix))?)
            })?;
            let removed = files::remove_tree(prefix);
            sign.disable_cleanup(removed.is_err());
            removed?;
        } else {
            let retire =
                || Ok(fs_err::rename(manifest::path(prefix), manifest::removed_path(prefix))?);
            self.unlink_while(installed, observer, retire)?;
            remove_our_files(prefix, &inventory)?;
            observer.warn(format!(
                "these were added to {entry} or edited, so they are kept: {}",
                some_of(&inventory.foreign)
            ));
        }
        self.remove_records(entry)
    }

    /// Whether a removal that keeps somebody's files was cut short.
    pub(super) fn is_half_removed(&self, entry: &EntryName) -> Result<bool> {
        let prefix = self.prefix(entry);
        Ok(files::is_real_dir(&prefix)?
            && files::is_real_file(&manifest::removed_path(&prefix))?
            && files::is_real_file(&contents::path(&prefix))?)
    }
}

fn is_writable(dir: &Path) -> bool {
    rustix::fs::access(dir, Access::WRITE_OK).is_ok()
}

/// A read-only directory can be opened up by its owner.
fn check_can_empty(dir: &Path) -> Result<()> {
    if is_writable(dir)
        || fs_err::symlink_metadata(dir)?.uid() == rustix::process::geteuid().as_raw()
    {
        return Ok(());
    }
    Err(Error::failed(format!("{} belongs to another user, and cannot be emptied", dir.display()))
        .hint(
            "ask its owner to remove it, or share the store with `--group` and `--permissions 775`",
        ))
}

/// The retired manifest stays, to show that the rest is not ours. The list of files goes last.
pub(super) fn remove_our_files(prefix: &Path, inventory: &Inventory) -> Result<()> {
    for dir in inventory.dirs.iter().filter(|dir| !is_writable(dir)) {
        let mode = fs_err::symlink_metadata(dir)?.mode();
        fs_err::set_permissions(dir, PermissionsExt::from_mode(mode | 0o700))?;
    }
    let last = [manifest::removed_path(prefix), contents::path(prefix)];
    for file in inventory.files.iter().filter(|file| !last.contains(file)) {
        files::remove_file(file)?;
    }
    for dir in inventory.dirs.iter().rev() {
        files::remove_if_empty(dir)?;
    }
    if inventory.files.contains(&contents::path(prefix)) {
        files::remove_file(&contents::path(prefix))?;
    }
    Ok(())
}
