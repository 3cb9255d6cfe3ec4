//! Reads a tar stream whose headers are limited in size.
//!
//! The crate reads the long names and other records in front of a member into memory, and a few
//! compressed kilobytes can hold gigabytes of them.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

const ROOM_FOR_HEADERS: u64 = 1 << 20;

pub struct BoundedTar<R: Read> {
    archive: tar::Archive<Metered<R>>,
    allowance: Rc<Cell<u64>>,
}

/// Reads no further than the members so far have declared.
struct Metered<R> {
    from: R,
    allowance: Rc<Cell<u64>>,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, block: &mut [u8]) -> io::Result<usize> {
        let length = self.from.read(block)?;
        let Some(left) = self.allowance.get().checked_sub(length as u64) else {
            return Err(io::Error::other("a member's header is over the limit of 1 MiB"));
        };
        self.allowance.set(left);
        Ok(length)
    }
}

impl<R: Read> BoundedTar<R> {
    pub fn new(from: R) -> Self {
        let allowance = Rc::new(Cell::new(ROOM_FOR_HEADERS));
        let archive = tar::Archive::new(Metered { from, allowance: allowance.clone() });
        Self { archive, allowance }
    }

    pub fn members(
        &mut self,
    ) -> io::Result<impl Iterator<Item = io::Result<tar::Entry<'_, impl Read + use<R>>>>> {
        let allowance = &self.allowance;
        Ok(self.archive.entries()?.map(move |member| {
            let member = member?;
            let is_sparse = member.header().entry_type().is_gnu_sparse();
            let stored = if is_sparse { member.header().entry_size()? } else { member.size() };
            allowance.set(stored.min(member.size()).saturating_add(ROOM_FOR_HEADERS));
            Ok(member)
        }))
    }
}
