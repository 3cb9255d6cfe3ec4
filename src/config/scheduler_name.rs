//! The name of a batch scheduler that buildhpc can build for and submit to.

use std::fmt;
use std::str::FromStr;

use crate::base::{serde_as_text, text};

/// `scheduler/registry.rs` has the implementation of each, in the same order.
const NAMES: &[&str] = &["slurm", "pbs", "sge"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SchedulerName(usize);

impl SchedulerName {
    pub const COUNT: usize = NAMES.len();

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT).map(Self)
    }

    /// Its place in the list, which is always below [`Self::COUNT`].
    pub fn index(self) -> usize {
        self.0
    }
}

impl FromStr for SchedulerName {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let word = word.trim().to_ascii_lowercase();
        NAMES.iter().position(|name| *name == word).map(Self).ok_or_else(|| {
            let suggestion = text::suggestion(&word, NAMES.iter().copied());
            format!("not a scheduler that buildhpc knows; {suggestion}")
        })
    }
}

impl fmt::Display for SchedulerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[self.0])
    }
}

serde_as_text!(SchedulerName);
