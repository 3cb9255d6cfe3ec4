//! What `gc` must leave: the entries that somebody asked for, and those that a run is using.
//!
//! It is the entries that came in only as needs that are marked, so one with no mark is safe.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::publish::STAGING;
use super::{PROOFS, Store};
use crate::base::error::Result;
use crate::base::event::Observer;
use crate::base::files;
use crate::base::lease::{self, Holding, Lease};
use crate::base::run_id::RunId;
use crate::plan::EntryName;

const UNASKED: &str = "unasked";
/// Held while collecting, and for a moment by whoever changes what must be kept.
const COLLECTING: &str = "gc";
const HOLD: &str = "hold-";

impl Store {
    pub fn lease_for_collecting(&self, observer: &dyn Observer) -> Result<Lease> {
        self.brief_lease(COLLECTING, observer)
    }

    /// Keeps `gc` from these entries, built or not, while the lease lives.
    pub fn hold<'a>(
        &self,
        entries: impl IntoIterator<Item = &'a EntryName>,
        observer: &dyn Observer,
    ) -> Result<Lease> {
        let _collecting = self.lease_for_collecting(observer)?;
        let unique = format!("{}-{}", RunId::this(), jiff::Timestamp::now().as_nanosecond());
        let hold = self.lease(&format!("{HOLD}{unique}"), drop)?;
        hold.leave_note(
            &entries.into_iter().map(|entry| format!("{entry}\n")).collect::<String>(),
        )?;
        Ok(hold)
    }

    /// For the holder of the lease for collecting.
    pub fn held(&self) -> Result<BTreeSet<String>> {
        let mut held = BTreeSet::new();
        for folder in lease::all_in(&self.root, HOLD) {
            let hold = Holding::of(&folder)?;
            if !hold.is_abandoned() {
                held.extend(hold.note().lines().map(String::from));
            }
        }
        Ok(held)
    }

    /// Breaks the leases of runs that are gone, and so ends what those left running.
    pub fn clear_abandoned_leases(&self) -> Result<()> {
        let leases = lease::all_in(&self.root, "").into_iter();
        let holdings = leases.filter_map(|folder| Holding::of(&folder).ok());
        holdings.filter(Holding::is_abandoned).try_for_each(|holding| holding.clear())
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

    pub fn mark_asked_for(&self, entry: &EntryName, observer: &dyn Observer) -> Result<()> {
        if !self.was_asked_for(entry) {
            let _collecting = self.lease_for_collecting(observer)?;
            files::remove_file(&self.unasked_mark(entry))?;
        }
        Ok(())
    }

    /// `remove` has the entry's lease, but no hold.
    fn is_in_use(&self, entry: &str, held: &BTreeSet<String>) -> bool {
        let holding = || Holding::of(&lease::folder_of(&self.root, entry));
        held.contains(entry) || !holding().is_ok_and(|holding| holding.is_abandoned())
    }

    /// Folders that are named as entries and have no manifest. They may be somebody's work.
    pub fn strays(&self, held: &BTreeSet<String>) -> Vec<PathBuf> {
        let is_stray =
            |entry: EntryName| !self.has(&entry) && !self.is_in_use(entry.as_str(), held);
        let mut folders = files::children(&self.root);
        folders.retain(|folder| files::file_name(folder).parse().is_ok_and(is_stray));
        folders
    }

    /// What killed runs left, and the records of entries that are gone.
    pub fn leftovers(&self, held: &BTreeSet<String>) -> Vec<PathBuf> {
        let is_in_use = |entry: &str| self.is_in_use(entry, held);
        let mut left = Vec::new();
        for path in files::matching(&self.root, &format!("{STAGING}*")) {
            let name = files::file_name(&path);
            let entry = name[STAGING.len()..].rsplit_once('-').map(|(entry, _)| entry.parse());
            if let Some(Ok::<EntryName, _>(entry)) = entry
                && !is_in_use(entry.as_str())
            {
                let prefix = self.prefix(&entry);
                left.extend((prefix.exists() && !self.has(&entry)).then_some(prefix));
                left.push(path);
            }
        }
        let is_orphan = |record: &PathBuf| {
            let entry = files::file_name(record);
            entry.parse().is_ok_and(|entry| !self.has(&entry)) && !is_in_use(&entry)
        };
        left.extend(
            [PROOFS, UNASKED]
                .iter()
                .flat_map(|name| files::children(&self.root.join(name)))
                .filter(is_orphan),
        );
        left
    }
}
