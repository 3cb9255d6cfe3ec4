//! Moves built files from one store's path to another's.
//!
//! In text the path is simply replaced. In a binary nothing may shift, so the new path is filled
//! to the old length with leading slashes, and must fit. To leave room, a relocatable build sees
//! its store through a link with a long name that leads back to the store.
//!
//! Files are read as streams, since a library can be larger than a node's free memory.

use std::io::{BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use super::Store;
use crate::base::error::{Error, Result};
use crate::base::process::interrupt;

/// The longest store path that a relocatable build fits.
pub const PADDED_LENGTH: usize = 200;
const PADDING: &str = ".padding";
const BLOCK_BYTES: usize = 1 << 20;
/// Linux's PATH_MAX. A longer run of characters names no entry.
const LONGEST_PATH: usize = 4096;

impl Store {
    /// Another way to spell the store's path, `PADDED_LENGTH` long unless it is that long already.
    pub fn padded_root(&self) -> Result<PathBuf> {
        let spare = PADDED_LENGTH.saturating_sub(self.root.as_os_str().len() + 1);
        if spare < PADDING.len() {
            return Ok(self.root.clone());
        }
        let link = self.root.join(format!("{PADDING:_<spare$}"));
        fs_err::create_dir_all(&self.root)?;
        match fs_err::os::unix::fs::symlink(".", &link) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(link),
        }
    }
}

/// Finds a store's path where it leads to an entry or a fetched toolkit, and nowhere else: the
/// store `/opt` must not take `/opt/cuda` with it.
pub struct StorePath {
    pattern: Regex,
    /// How far past its start a match can reach.
    reach: usize,
    block_bytes: usize,
}

/// A file is a sequence of these.
enum Piece<'a> {
    Other(&'a [u8]),
    /// A run of slashes can be longer than any block, so it is counted.
    Slashes(usize),
    /// The store's path, after `fill` slashes that an earlier move may have left.
    Path {
        fill: usize,
        length: usize,
    },
}

impl StorePath {
    pub fn new(store: &Path) -> Result<Self> {
        let store = regex::escape(store.to_string_lossy().trim_end_matches('/'));
        let below = format!("(?:{}/|[a-z0-9][A-Za-z0-9_.+~-]*-[0-9a-f]{{12}})", super::TOOLKITS);
        let pattern = format!("({store}(?:/{}_*)?)/{below}", regex::escape(PADDING));
        let pattern = Regex::new(&pattern).map_err(|error| Error::failed(error.to_string()))?;
        Ok(Self { pattern, reach: store.len() + LONGEST_PATH, block_bytes: BLOCK_BYTES })
    }

    /// The longest path that can take its place. `None` if any can.
    pub fn room(&self, input: impl Read) -> Result<Option<usize>> {
        let (mut room, mut is_binary) = (usize::MAX, false);
        self.scan(input, |piece| {
            match piece {
                Piece::Other(bytes) => is_binary = is_binary || bytes.contains(&0),
                Piece::Slashes(_) => {}
                Piece::Path { fill, length } => room = room.min(fill + length),
            }
            Ok(())
        })?;
        Ok((is_binary && room < usize::MAX).then_some(room))
    }

    /// Copies a file with `store` in the old path's place, and fails if that does not fit.
    /// A large file that starts as text passes through a temporary file in `scratch`.
    pub fn replace(
        &self,
        mut input: impl Read,
        output: impl Write,
        store: &Path,
        scratch: &Path,
    ) -> Result<()> {
        let mut block = Vec::new();
        let mut has_more = read_more(&mut input, self.block_bytes, &mut block)?;
        let mut is_binary = block.contains(&0);
        if is_binary || !has_more {
            return self.rewrite(block.chain(input), output, store, is_binary);
        }
        // A NUL anywhere makes it a binary, so nothing can be written until one or the end is seen.
        let mut seen = tempfile::tempfile_in(scratch)?;
        while has_more && !is_binary {
            seen.write_all(&block)?;
            block.clear();
            has_more = read_more(&mut input, self.block_bytes, &mut block)?;
            is_binary = block.contains(&0);
        }
        seen.rewind()?;
        self.rewrite(seen.chain(&block[..]).chain(input), output, store, is_binary)
    }

    fn rewrite(
        &self,
        input: impl Read,
        output: impl Write,
        store: &Path,
        keeps_length: bool,
    ) -> Result<()> {
        let (store, mut output) = (store.as_os_str().as_encoded_bytes(), BufWriter::new(output));
        self.scan(input, |piece| {
            let (slashes, bytes) = match piece {
                Piece::Other(bytes) => (0, bytes),
                Piece::Slashes(count) => (count, &[][..]),
                Piece::Path { fill, length } if keeps_length => {
                    let spare = (fill + length).checked_sub(store.len());
                    (spare.ok_or_else(|| Error::failed("the store's path does not fit"))?, store)
                }
                Piece::Path { fill, .. } => (fill, store),
            };
            for _ in 0..slashes {
                output.write_all(b"/")?;
            }
            Ok(output.write_all(bytes)?)
        })?;
        Ok(output.flush()?)
    }

    /// Hands on every piece in order, and holds only a block at a time.
    fn scan(&self, mut input: impl Read, mut visit: impl FnMut(Piece) -> Result<()>) -> Result<()> {
        // The slashes that came last are held back, as they may be the fill of a path to come.
        let (mut window, mut slashes) = (Vec::new(), 0);
        loop {
            let has_more = read_more(&mut input, self.block_bytes, &mut window)?;
            // A match that starts after `end` may be cut short, so it waits for the next block.
            let mut end = window.len().saturating_sub(if has_more { self.reach } else { 0 });
            let mut done = 0;
            let settled = end;
            for groups in self.pattern.captures_iter(&window) {
                let Some(path) = groups.get(1).filter(|path| path.start() < settled) else { break };
                let fill = pass_on(slashes, &window[done..path.start()], &mut visit)?;
                visit(Piece::Path { fill, length: path.len() })?;
                (slashes, done, end) = (0, path.end(), end.max(groups.get_match().end()));
            }
            slashes = pass_on(slashes, &window[done..end], &mut visit)?;
            window.drain(..end);
            if !has_more {
                return visit(Piece::Slashes(slashes));
            }
        }
    }
}

/// Hands on the slashes held so far and then `bytes`, except for the slashes at the very end.
/// Returns how many those are.
fn pass_on(
    held: usize,
    bytes: &[u8],
    visit: &mut impl FnMut(Piece) -> Result<()>,
) -> Result<usize> {
    let Some(last) = bytes.iter().rposition(|byte| *byte != b'/') else {
        return Ok(held + bytes.len());
    };
    visit(Piece::Slashes(held))?;
    visit(Piece::Other(&bytes[..=last]))?;
    Ok(bytes.len() - last - 1)
}

/// Appends up to `length` bytes, and returns whether the input may have more.
fn read_more(input: impl Read, length: usize, buffer: &mut Vec<u8>) -> Result<bool> {
    interrupt::check()?;
    Ok(input.take(length as u64).read_to_end(buffer)? == length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const ENTRY: &str = "ucx-1.13.1-0123456789ab";

    fn moved(text: &str, from: &str, to: &str) -> Option<String> {
        moved_by(&StorePath::new(from.as_ref()).unwrap(), text, to)
    }

    fn moved_by(old: &StorePath, text: &str, to: &str) -> Option<String> {
        let mut bytes = Vec::new();
        old.replace(text.as_bytes(), &mut bytes, to.as_ref(), &std::env::temp_dir()).ok()?;
        Some(String::from_utf8(bytes).unwrap())
    }

    /// The room and the moved text, worked out with the whole file in memory.
    fn in_memory(old: &StorePath, text: &str, to: &str) -> (Option<usize>, Option<String>) {
        let is_binary = text.contains('\0');
        let (mut rooms, mut moved, mut done) = (Vec::new(), String::new(), 0);
        for groups in old.pattern.captures_iter(text.as_bytes()) {
            let path = groups.get(1).unwrap();
            let before = &text[done..path.start()];
            if is_binary {
                let kept = before.trim_end_matches('/');
                let room = path.end() - done - kept.len();
                moved += &format!("{kept}{to:/>room$}");
                rooms.push(room);
            } else {
                moved += &format!("{before}{to}");
            }
            done = path.end();
        }
        let room = rooms.into_iter().min();
        (room, room.is_none_or(|room| room >= to.len()).then(|| moved + &text[done..]))
    }

    #[test]
    fn only_the_stores_own_directories_move() {
        let text = format!("-L/opt/{ENTRY}/lib:/opt/cuda/lib:/opt/.padding__/toolkits/cuda-12.6");
        assert_eq!(
            moved(&text, "/opt", "/a/longer/one").unwrap(),
            format!("-L/a/longer/one/{ENTRY}/lib:/opt/cuda/lib:/a/longer/one/toolkits/cuda-12.6")
        );
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn the_size_of_a_block_changes_nothing(
            parts in prop::collection::vec(
                "/{0,3}/old(/\\.padding_{0,9})?/(toolkits/(old/a-0123456789ab)?|a-0123456789ab?)|/{1,90}|/old|[a ]{1,9} ",
                0..20,
            ),
            nul_at in prop::option::of(any::<prop::sample::Index>()),
            block_bytes in 1..200usize,
            to in "/[a-z]{1,5}",
        ) {
            let mut text = parts.concat();
            if let Some(at) = nul_at {
                text.insert(at.index(text.len() + 1), '\0');
            }
            let old = StorePath { block_bytes, reach: 60, ..StorePath::new("/old".as_ref()).unwrap() };
            let streamed = (old.room(text.as_bytes()).unwrap(), moved_by(&old, &text, &to));
            prop_assert_eq!(streamed, in_memory(&old, &text, &to));
        }

        #[test]
        fn text_moves_there_and_back_and_nothing_else_changes(
            store in "(/[a-z.+]{1,9}){1,4}", between in prop::collection::vec("[ -~\n]{0,20}", 1..5),
        ) {
            let in_store = |store: &str| between.join(&format!(" {store}/{ENTRY} "));
            prop_assert_eq!(moved(&in_store("/old"), "/old", &store), Some(in_store(&store)));
            prop_assert_eq!(moved(&in_store(&store), &store, "/old"), Some(in_store("/old")));
        }

        #[test]
        fn a_binary_keeps_its_length_and_its_room_through_two_moves(
            first in "(/[a-z]{1,9}){1,4}", second in "(/[a-z]{1,9}){1,4}", pad in 0..30usize,
        ) {
            let old = format!("/s/.padding{}", "_".repeat(pad));
            let binary = format!("a\0{old}/{ENTRY}/lib:{old}/{ENTRY}\0z");
            let once = moved(&binary, "/s", &first);
            prop_assert_eq!(once.is_some(), first.len() <= old.len());
            if let Some(once) = once {
                let room = StorePath::new(first.as_ref()).unwrap().room(once.as_bytes()).unwrap();
                prop_assert_eq!((once.len(), room), (binary.len(), Some(old.len())));
                prop_assert_eq!(moved(&once, &first, &second), moved(&binary, "/s", &second));
            }
        }
    }
}
