//! The batch schedulers that can be built for and submitted to.

use std::fmt;
use std::str::FromStr;

use crate::base::{serde_as_text, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SchedulerName {
    // SHIM: the variants go once nothing matches on them. Use `scheduler::named(name)`.
    Slurm,
    Pbs,
    Sge,
}

impl SchedulerName {
    const ALL: [Self; 3] = [Self::Slurm, Self::Pbs, Self::Sge];

    pub const COUNT: usize = Self::ALL.len();

    pub fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter()
    }

    pub fn index(self) -> usize {
        self as usize
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Slurm => "slurm",
            Self::Pbs => "pbs",
            Self::Sge => "sge",
        }
    }
}

impl FromStr for SchedulerName {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let word = word.trim().to_ascii_lowercase();
        Self::ALL.into_iter().find(|scheduler| scheduler.name() == word).ok_or_else(|| {
            format!(
                "not a scheduler that buildhpc knows; {}",
                text::suggestion(&word, Self::ALL.map(Self::name))
            )
        })
    }
}

impl fmt::Display for SchedulerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

serde_as_text!(SchedulerName);
