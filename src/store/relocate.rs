//! Moves built files from one store's path to another's.
//!
//! In text the path is simply replaced. In a binary nothing may shift, so the new path is filled
//! to the old length with leading slashes, and must fit. To leave room, a relocatable build sees
//! its store through a link with a long name that leads back to the store.

use std::path::{Path, PathBuf};

use regex::bytes::Regex;

use super::Store;
use crate::base::error::{Error, Result};

/// The longest store path that a relocatable build fits.
pub const PADDED_LENGTH: usize = 200;
const PADDING: &str = ".padding";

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
pub struct StorePath(Regex);

impl StorePath {
    pub fn new(store: &Path) -> Result<Self> {
        let store = regex::escape(store.to_string_lossy().trim_end_matches('/'));
        let below = format!("(?:{}/|[a-z0-9][A-Za-z0-9_.+~-]*-[0-9a-f]{{12}})", super::TOOLKITS);
        let pattern = format!("({store}(?:/{}_*)?)/{below}", regex::escape(PADDING));
        Regex::new(&pattern).map(Self).map_err(|error| Error::failed(error.to_string()))
    }

    /// Where the path is. In a binary that includes the fill of an earlier move.
    fn places<'a>(
        &'a self,
        bytes: &'a [u8],
        with_fill: bool,
    ) -> impl Iterator<Item = std::ops::Range<usize>> + 'a {
        self.0.captures_iter(bytes).filter_map(|groups| groups.get(1)).map(move |path| {
            let fill =
                bytes[..path.start()].iter().rev().take_while(|byte| with_fill && **byte == b'/');
            path.start() - fill.count()..path.end()
        })
    }

    /// The longest path that can take its place. `None` if any can.
    pub fn room(&self, bytes: &[u8]) -> Option<usize> {
        self.places(bytes, true).map(|place| place.len()).min().filter(|_| is_binary(bytes))
    }

    /// `None` if the new path does not fit.
    pub fn replace(&self, bytes: Vec<u8>, store: &Path) -> Option<Vec<u8>> {
        if !self.0.is_match(&bytes) {
            return Some(bytes);
        }
        let (store, keeps_length) = (store.as_os_str().as_encoded_bytes(), is_binary(&bytes));
        let (mut moved, mut done) = (Vec::with_capacity(bytes.len()), 0);
        for place in self.places(&bytes, keeps_length) {
            let start = place.start.max(done);
            moved.extend_from_slice(&bytes[done..start]);
            if keeps_length {
                moved.resize(moved.len() + (place.end - start).checked_sub(store.len())?, b'/');
            }
            moved.extend_from_slice(store);
            done = place.end;
        }
        moved.extend_from_slice(&bytes[done..]);
        Some(moved)
    }
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes.contains(&0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const ENTRY: &str = "ucx-1.13.1-0123456789ab";

    fn moved(text: &str, from: &str, to: &str) -> Option<String> {
        let bytes = StorePath::new(from.as_ref()).unwrap().replace(text.into(), to.as_ref())?;
        Some(String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn only_the_stores_own_folders_move() {
        let text = format!("-L/opt/{ENTRY}/lib:/opt/cuda/lib:/opt/.padding__/toolkits/cuda-12.6");
        assert_eq!(
            moved(&text, "/opt", "/a/longer/one").unwrap(),
            format!("-L/a/longer/one/{ENTRY}/lib:/opt/cuda/lib:/a/longer/one/toolkits/cuda-12.6")
        );
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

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
                let room = StorePath::new(first.as_ref()).unwrap().room(once.as_bytes());
                prop_assert_eq!((once.len(), room), (binary.len(), Some(old.len())));
                prop_assert_eq!(moved(&once, &first, &second), moved(&binary, "/s", &second));
            }
        }
    }
}
