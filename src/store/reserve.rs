//! A little room that a store keeps to itself, since even removing from it takes some.

use super::Store;
use crate::base::temporary;

pub(super) const FILE: &str = ".reserve";
const BYTES: usize = 256 << 10;

impl Store {
    /// An install does not fail for want of it.
    pub(super) fn keep_reserve(&self) {
        let file = self.root.join(FILE);
        if file.metadata().map_or(0, |data| data.len()) < BYTES as u64
            && !self.prefixes().is_empty()
        {
            let _ = std::fs::write(file, vec![1; BYTES]);
        }
    }

    /// Gives the reserve up if the disk is full, and takes it back afterwards.
    pub fn with_room_to_remove<T>(&self, remove: impl FnOnce() -> T) -> T {
        if temporary::try_writing_in(&self.root).is_err() {
            let _ = std::fs::remove_file(self.root.join(FILE));
        }
        let outcome = remove();
        self.keep_reserve();
        outcome
    }
}
