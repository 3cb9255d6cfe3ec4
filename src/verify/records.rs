//! Keeps proofs beside the entries that they are about, never inside them.

use std::path::{Path, PathBuf};

use super::{Check, Proof, Status};
use crate::base::error::Result;
use crate::base::files;
use crate::config::Level;
use crate::plan::EntryName;
use crate::store::{Manifest, Store};

pub struct Records<'a> {
    store: &'a Store,
    /// For the users of a store that they cannot write to.
    own: PathBuf,
}

impl<'a> Records<'a> {
    pub fn new(store: &'a Store, state: &Path) -> Self {
        let store_name =
            crate::base::digest::Digest::of(store.root().as_os_str().as_encoded_bytes()).short();
        Self { store, own: state.join("proofs").join(store_name) }
    }

    /// Returns where the proof went.
    pub fn save(&self, entry: &EntryName, proof: &Proof) -> Result<PathBuf> {
        // Names sort by time. One that an earlier, wrong clock dated must not hide this one.
        let date = proof.date.strftime("%Y%m%dT%H%M%S.%6fZ").to_string();
        let earlier = self.paths(entry);
        let name = match earlier.first().map(|latest| files::file_name(latest)) {
            Some(latest) if latest > date => {
                let stem = latest.trim_end_matches(".json").split('~').next().unwrap_or_default();
                format!("{stem}~{:08}.json", earlier.len())
            }
            _ => format!("{date}.json"),
        };
        let write = |folder: PathBuf| {
            files::write_json(&folder.join(&name), proof).map(|()| folder.join(&name))
        };
        write(self.store.proofs_folder(entry)).or_else(|_| write(self.own.join(entry)))
    }

    /// Newest first.
    fn paths(&self, entry: &EntryName) -> Vec<PathBuf> {
        let folders = [self.store.proofs_folder(entry), self.own.join(entry)];
        let mut paths: Vec<PathBuf> =
            folders.iter().flat_map(|folder| files::matching(folder, "*.json")).collect();
        paths.sort_by_key(|path| std::cmp::Reverse(files::file_name(path)));
        paths
    }

    /// Each is read only when it is reached.
    fn history(&self, entry: &EntryName) -> impl Iterator<Item = Proof> {
        self.paths(entry).into_iter().filter_map(|path| Proof::read(&path).ok())
    }

    /// Whether a failure of this install, or of what it needs, still stands. One on a GPU stands
    /// until a proof passes on a GPU: a login node's cannot clear it.
    pub fn has_failed(&self, manifest: &Manifest) -> bool {
        let is_about_it = |check: &&Check| {
            check.status == Status::Failed
                && manifest.with_needs().any(|(name, _)| check.package.as_ref() == Some(name))
        };
        let mut has_passed_since = false;
        for proof in self.history(&manifest.entry) {
            let mut failures = proof.checks.iter().filter(is_about_it).peekable();
            if failures.peek().is_none() {
                if proof.levels.contains(&Level::Gpu) || manifest.cuda.is_none() {
                    return false;
                }
                has_passed_since = true;
            } else if !has_passed_since || failures.any(|check| check.level == Some(Level::Gpu)) {
                return true;
            }
        }
        false
    }

    pub fn latest(&self, entry: &EntryName) -> Option<Proof> {
        self.history(entry).next()
    }
}
