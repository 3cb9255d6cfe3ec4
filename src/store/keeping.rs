//! What `gc` must leave: the entries that somebody asked for, and those that a run is using.
//!
//! It is the entries that came in only as needs that are marked, so one with no mark is safe.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Lease, PROOFS, Store};
use crate::base::error::Result;
use crate::base::{files, text};
use crate::plan::EntryName;

const UNASKED: &str = "unasked";
/// Held while collecting, and for a moment by whoever changes what must be kept.
const COLLECTING: &str = "gc";
const HOLD: &str = "hold-";
const HELD: &str = "entries";
const ENTRY_NAME: &str = "^(?:[.]staging-)?([a-z0-9][A-Za-z0-9_.+~-]*-[0-9][A-Za-z0-9_.+~-]*-[0-9a-f]{12})(?:-[A-Za-z0-9]{6})?$";

impl Store {
    pub fn lease_for_collecting(&self, waiting: impl FnOnce(String)) -> Result<Lease> {
        self.lease(COLLECTING, waiting)
    }

    /// Keeps `gc` from these entries, built or not, while the lease lives.
    pub fn hold<'a>(&self, entries: impl IntoIterator<Item = &'a EntryName>) -> Result<Lease> {
        let _collecting = self.lease_for_collecting(drop)?;
        let unique = format!("{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        let hold = self.lease(&format!("{HOLD}{unique}"), drop)?;
        fs_err::write(
            hold.folder().join(HELD),
            entries.into_iter().map(|entry| format!("{entry}\n")).collect::<String>(),
        )?;
        Ok(hold)
    }

    /// For the holder of the lease for collecting.
    pub fn held(&self) -> BTreeSet<String> {
        let holds = files::matching(&self.root, &format!(".lease-{HOLD}*"));
        let lists = holds.iter().filter(|hold| !Lease::is_abandoned(hold));
        let lists = lists.filter_map(|hold| std::fs::read_to_string(hold.join(HELD)).ok());
        lists.flat_map(|list| list.lines().map(String::from).collect::<Vec<_>>()).collect()
    }

    pub(super) fn unasked_mark(&self, entry: &EntryName) -> PathBuf {
        self.root.join(UNASKED).join(entry)
    }

    pub fn was_asked_for(&self, entry: &EntryName) -> bool {
        !self.unasked_mark(entry).exists()
    }

    /// Before the entry is published.
    pub fn mark_unasked(&self, entry: &EntryName) -> Result<()> {
        files::write_atomically(&self.unasked_mark(entry), "")
    }

    pub fn mark_asked_for(&self, entry: &EntryName) -> Result<()> {
        if !self.was_asked_for(entry) {
            let _collecting = self.lease_for_collecting(drop)?;
            files::remove_file(&self.unasked_mark(entry))?;
        }
        Ok(())
    }

    /// What killed runs left, and the records of entries that are gone.
    pub fn leftovers(&self, held: &BTreeSet<String>) -> Vec<PathBuf> {
        let is_left = |path: &PathBuf| {
            let name = files::file_name(path);
            if name.starts_with(".lease-") || name.starts_with(".claim-") {
                return Lease::is_abandoned(path);
            }
            text::capture(ENTRY_NAME, &name).is_some_and(|entry| {
                let is_whole = super::manifest::path(&self.root.join(entry)).is_file();
                !held.contains(entry) && (!is_whole || entry != name)
            })
        };
        let folders = [self.root.clone(), self.root.join(PROOFS), self.root.join(UNASKED)];
        folders.iter().flat_map(|folder| files::children(folder)).filter(is_left).collect()
    }
}
