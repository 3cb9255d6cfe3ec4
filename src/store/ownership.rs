//! Sorts what an entry's directory holds into what buildhpc put there and what somebody else did.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::contents::{self, Contents};
use super::{manifest, publish};
use crate::base::error::Result;
use crate::base::fs::files;

#[derive(Default)]
pub(super) struct Inventory {
    /// Files and links that are as they were installed, and the entry's own records.
    pub files: Vec<PathBuf>,
    /// Each comes before those inside it.
    pub dirs: Vec<PathBuf>,
    /// What was added or edited since. A directory stands for all that it holds.
    pub foreign: Vec<PathBuf>,
}

impl Inventory {
    /// Without a sound list of files, nothing but the records can be shown to be ours.
    pub fn of(prefix: &Path) -> Result<Self> {
        let mut inventory = Self::default();
        if !files::is_real_dir(prefix)? {
            inventory.foreign.push(prefix.to_owned());
            return Ok(inventory);
        }
        let contents = Contents::read_if_sound(prefix)?;
        let mut dirs: HashSet<&Path> = contents.iter().flat_map(Contents::directories).collect();
        dirs.extend([Path::new(""), Path::new(manifest::DIR)]);
        let records = [
            manifest::path(prefix),
            manifest::removed_path(prefix),
            contents::path(prefix),
            publish::provenance_path(prefix),
        ];
        let mut walk = walkdir::WalkDir::new(prefix).into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry?;
            let name = entry.path().strip_prefix(prefix).unwrap_or(entry.path()).to_string_lossy();
            let is_dir = entry.file_type().is_dir();
            let is_ours = match &contents {
                _ if is_dir && dirs.contains(Path::new(&*name)) => true,
                Some(contents) if is_dir => {
                    !contents.lists_empty_dirs() && holds_only_dirs(entry.path())
                }
                _ if records.iter().any(|record| record == entry.path()) => {
                    entry.file_type().is_file()
                }
                Some(contents) => contents.is_unchanged(&name, &entry)?,
                None => false,
            };
            match (is_ours, is_dir) {
                (true, true) => inventory.dirs.push(entry.into_path()),
                (true, false) => inventory.files.push(entry.into_path()),
                (false, _) => inventory.foreign.push(entry.into_path()),
            }
            if is_dir && !is_ours {
                walk.skip_current_dir();
            }
        }
        Ok(inventory)
    }
}

/// False if any part of it cannot be read.
pub(super) fn holds_only_dirs(dir: &Path) -> bool {
    let mut walk = walkdir::WalkDir::new(dir).follow_root_links(false).into_iter();
    walk.all(|entry| entry.is_ok_and(|entry| entry.file_type().is_dir()))
}
