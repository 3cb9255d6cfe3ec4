//! What `gc` must leave: the entries that somebody asked for, and those that a run is using.
//!
//! It is the entries that came in only as needs that are marked, so one with no mark is safe.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::publish::STAGING;
use super::{Lease, PROOFS, Store};
use crate::base::error::Result;
use crate::base::{files, text};
use crate::plan::EntryName;

const UNASKED: &str = "unasked";
/// Held while collecting, and for a moment by whoever changes what must be kept.
const COLLECTING: &str = "gc";
const HOLD: &str = "hold-";
const HELD: &str = "entries";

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
        let mut left = Vec::new();
        for path in files::children(&self.root) {
            let name = files::file_name(&path);
            if let Some((entry, _)) =
                name.strip_prefix(STAGING).and_then(|rest| rest.rsplit_once('-'))
            {
                let half_made = Some(self.root.join(entry))
                    .filter(|prefix| !entry.is_empty() && prefix.exists() && !self.holds(entry));
                left.extend(half_made.into_iter().chain([path]).filter(|_| !held.contains(entry)));
            } else if (name.starts_with(".lease-") || name.starts_with(".claim-"))
                && Lease::is_abandoned(&path)
            {
                left.push(path);
            }
        }
        let is_orphan = |record: &PathBuf| {
            let entry = files::file_name(record);
            text::capture("(-[0-9a-f]{12})$", &entry).is_some()
                && !held.contains(&entry)
                && !self.holds(&entry)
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
