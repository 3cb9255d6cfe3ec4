//! Finds the place of each hunk in a file, and applies it there.
//!
//! A hunk goes to the nearest place where its old lines match exactly, and never over the lines
//! of an earlier hunk. diffy's own `apply` does the same, but compares the whole hunk at every
//! line, so that a long stale hunk takes minutes. Here a hunk costs its length plus its offset.

use diffy::{Hunk, Line};

use crate::base::error::{Error, Result};
use crate::base::process::interrupt;

pub fn apply(file: &[u8], hunks: &[Hunk<[u8]>]) -> Result<Vec<u8>> {
    let mut lines = Lines::of(file);
    for (hunk, number) in hunks.iter().zip(1..) {
        interrupt::check()?;
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for line in hunk.lines() {
            match *line {
                Line::Context(text) => {
                    old.push(text);
                    new.push(text);
                }
                Line::Delete(text) => old.push(text),
                Line::Insert(text) => new.push(text),
            }
        }
        let expected = hunk.new_range().start().saturating_sub(1).min(lines.len());
        let Some(start) = nearest_match(&lines, &old, expected) else {
            return Err(Error::failed(format!("error applying hunk #{number}")));
        };
        lines.replace(start, old.len(), &new);
    }
    Ok((0..lines.len()).flat_map(|at| lines.get(at).text).copied().collect())
}

#[derive(Clone, Copy)]
struct FileLine<'a> {
    text: &'a [u8],
    is_patched: bool,
}

/// A gap buffer, so that a hunk does not move the whole rest of the file.
struct Lines<'a> {
    before: Vec<FileLine<'a>>,
    /// Last line first.
    after: Vec<FileLine<'a>>,
}

impl<'a> Lines<'a> {
    fn of(file: &'a [u8]) -> Self {
        let lines = file.split_inclusive(|byte| *byte == b'\n');
        let before = lines.map(|text| FileLine { text, is_patched: false }).collect();
        Self { before, after: Vec::new() }
    }

    fn len(&self) -> usize {
        self.before.len() + self.after.len()
    }

    fn get(&self, at: usize) -> FileLine<'a> {
        if at < self.before.len() { self.before[at] } else { self.after[self.len() - 1 - at] }
    }

    fn replace(&mut self, start: usize, count: usize, new: &[&'a [u8]]) {
        let end = start + count;
        if end < self.before.len() {
            self.after.extend(self.before.drain(end..).rev());
        } else {
            let kept = self.len() - end;
            self.before.extend(self.after.drain(kept..).rev());
        }
        self.before.truncate(start);
        self.before.extend(new.iter().map(|text| FileLine { text, is_patched: true }));
    }
}

/// Of two matches that are equally near, the earlier wins.
fn nearest_match(lines: &Lines, wanted: &[&[u8]], expected: usize) -> Option<usize> {
    if wanted.is_empty() {
        return Some(expected);
    }
    let search = Search::new(wanted);
    let mut radius = 0;
    loop {
        let first = expected.saturating_sub(radius);
        let end = (expected + radius + wanted.len()).min(lines.len());
        let starts = search.starts(lines, first..end);
        let nearest = starts.into_iter().min_by_key(|start| start.abs_diff(expected));
        if nearest.is_some() || (first == 0 && end == lines.len()) {
            return nearest;
        }
        radius = (2 * radius).max(wanted.len());
    }
}

/// The Knuth-Morris-Pratt search, over lines.
struct Search<'a> {
    wanted: &'a [&'a [u8]],
    /// For each count of lines matched, how many still match after the next one fails.
    fallback: Vec<usize>,
}

impl<'a> Search<'a> {
    fn new(wanted: &'a [&'a [u8]]) -> Self {
        let mut search = Self { wanted, fallback: vec![0, 0] };
        let mut matched = 0;
        for text in wanted.iter().skip(1) {
            matched = search.advance(matched, text);
            search.fallback.push(matched);
        }
        search
    }

    /// How many lines match once `text` has followed `matched` that did.
    fn advance(&self, mut matched: usize, text: &[u8]) -> usize {
        while self.wanted.get(matched) != Some(&text) {
            if matched == 0 {
                return 0;
            }
            matched = self.fallback[matched];
        }
        matched + 1
    }

    fn starts(&self, lines: &Lines, range: std::ops::Range<usize>) -> Vec<usize> {
        let (mut starts, mut matched) = (Vec::new(), 0);
        for at in range {
            let line = lines.get(at);
            matched = if line.is_patched { 0 } else { self.advance(matched, line.text) };
            if matched == self.wanted.len() {
                starts.push(at + 1 - matched);
            }
        }
        starts
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 2000, ..crate::base::seeded() })]

        /// Few kinds of line make many near matches, and a shifted file makes every hunk search.
        #[test]
        fn every_patch_gives_what_diffy_gives(
            old in "([ab]\n){0,16}a?", new in "([abc]\n){0,16}a?", other in "([ab]\n){0,24}a?",
            context in 0..3usize,
        ) {
            let mut options = diffy::DiffOptions::new();
            let patch = options.set_context_len(context).create_patch_bytes(old.as_bytes(), new.as_bytes());
            for file in [old.clone(), format!("{other}{old}"), other] {
                let ours = super::apply(file.as_bytes(), patch.hunks());
                let theirs = diffy::apply_bytes(file.as_bytes(), &patch);
                prop_assert_eq!(ours.map_err(|e| e.to_string()), theirs.map_err(|e| e.to_string()));
            }
        }
    }
}
