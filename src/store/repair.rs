//! Mends an entry in place, a file at a time, so that jobs which are using it go on running.
//!
//! What was changed or added may be somebody's work, so it is set aside, never deleted.

use std::path::{Path, PathBuf};

use super::contents::{self, Making};
use super::{Installed, Store};
use crate::base::error::Result;
use crate::base::files;

const SET_ASIDE: &str = "set-aside";

impl Store {
    /// A new folder's path, for what one repair takes out of an entry.
    pub fn place_to_set_aside(&self, installed: &Installed) -> PathBuf {
        let date = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S.%3fZ");
        self.root.join(SET_ASIDE).join(format!("{}-{date}", installed.manifest.entry))
    }

    /// Moves these files, named as in `Differences`, out of the entry.
    pub fn set_aside(&self, installed: &Installed, names: &[String], aside: &Path) -> Result<()> {
        // Found by walking, as a name that is not UTF-8 cannot be spelled back.
        for path in contents::payload(&installed.prefix)? {
            let below = path.strip_prefix(&installed.prefix).unwrap_or(&path);
            if names.iter().any(|name| *name == below.to_string_lossy()) {
                fs_err::rename(&path, with_parent(aside.join(below))?)?;
            }
        }
        Ok(())
    }

    /// Makes the entry equal to `fresh`, another making of it on the same file system.
    pub fn restore(
        &self,
        installed: &Installed,
        fresh: &Path,
        making: Making,
        aside: &Path,
        threads: usize,
    ) -> Result<()> {
        self.share(fresh)?;
        let wanted = installed.contents_of(fresh, making, threads)?;
        let damage = installed.damage(threads).ok();
        let differences =
            wanted.compare(&installed.contents_of(&installed.prefix, making, threads)?);
        self.set_aside(installed, &differences.extra, aside)?;
        for name in differences.changed.iter().chain(&differences.missing) {
            let live = with_parent(installed.prefix.join(name))?;
            if live.is_dir() && !live.is_symlink() {
                files::remove_tree(&live)?;
            } else if live.symlink_metadata().is_ok()
                && damage.as_ref().is_none_or(|damage| damage.changed.contains(name))
            {
                // A link, so that the file is never absent.
                let kept = with_parent(aside.join(name))?;
                fs_err::hard_link(&live, &kept).or_else(|_| fs_err::rename(&live, &kept))?;
            }
            fs_err::rename(fresh.join(name), live)?;
        }
        wanted.write(&installed.prefix)?;
        self.share(&installed.prefix)
    }
}

fn with_parent(path: PathBuf) -> Result<PathBuf> {
    fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
    Ok(path)
}
