//! Keeps proofs beside the entries that they are about, never inside them.

use std::path::{Path, PathBuf};

use super::Proof;
use crate::base::error::Result;
use crate::base::files;
use crate::plan::EntryName;
use crate::store::Store;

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
        // Names sort by time.
        let name = format!("{}.json", proof.date.strftime("%Y%m%dT%H%M%S.%6fZ"));
        let write = |folder: PathBuf| {
            files::write_json(&folder.join(&name), proof).map(|()| folder.join(&name))
        };
        write(self.store.proofs_folder(entry)).or_else(|_| write(self.own.join(entry)))
    }

    /// An entry's proofs, newest first, each read only when it is reached.
    pub fn history(&self, entry: &EntryName) -> impl Iterator<Item = Proof> {
        let folders = [self.store.proofs_folder(entry), self.own.join(entry)];
        let mut paths: Vec<PathBuf> =
            folders.iter().flat_map(|folder| files::matching(folder, "*.json")).collect();
        paths.sort_by_key(|path| std::cmp::Reverse(files::file_name(path)));
        paths.into_iter().filter_map(|path| Proof::read(&path).ok())
    }

    pub fn latest(&self, entry: &EntryName) -> Option<Proof> {
        self.history(entry).next()
    }
}
