//! Versions as HPC software spells them: `1.13.1`, `2.29.7-1`, `5.0.0rc3`.
//!
//! Not semver, which would take NCCL's `-1` for a pre-release.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

const LONGEST: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Part {
    /// Sorts before everything that shares the parts in front of it. Only range bounds hold it.
    Floor,
    /// `rc`, `beta`: before the release that it follows.
    Word(String),
    End,
    Number(u64),
    /// The counterpart of `Floor`.
    Ceiling,
}

#[derive(Debug, Clone)]
pub struct Version {
    text: String,
    parts: Vec<Part>,
}

impl Version {
    pub fn from_numbers(numbers: &[u64]) -> Self {
        let text: Vec<String> = numbers.iter().map(u64::to_string).collect();
        let parts = numbers.iter().copied().map(Part::Number).chain([Part::End]).collect();
        Self { text: text.join("."), parts }
    }

    pub fn major(&self) -> u64 {
        self.number(0)
    }

    pub fn minor(&self) -> u64 {
        self.number(1)
    }

    /// The first two numbers: `12.6` for `12.6.85`.
    pub fn series(&self) -> Self {
        Self::from_numbers(&[self.major(), self.minor()])
    }

    fn number(&self, index: usize) -> u64 {
        match self.parts.get(index) {
            Some(Part::Number(number)) => *number,
            _ => 0,
        }
    }

    /// The bounds of all versions that begin with this one. `1.2` covers `1.2.9`, but not `1.20`.
    pub fn family(&self) -> (Self, Self) {
        let ending_in = |last: Part| {
            let mut bound = self.clone();
            bound.parts.pop();
            bound.parts.push(last);
            bound
        };
        (ending_in(Part::Floor), ending_in(Part::Ceiling))
    }
}

impl FromStr for Version {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let trimmed = written.trim();
        let text = trimmed.strip_prefix(['v', 'V']).unwrap_or(trimmed);
        let invalid = || format!("`{written}` is not a version; write one like 1.13.1 or 2.29.7-1");
        if text.len() > LONGEST || !text.starts_with(|c: char| c.is_ascii_digit()) {
            return Err(invalid());
        }
        let mut parts = Vec::new();
        for field in text.split(['.', '-', '_', '+']) {
            if field.is_empty() || !field.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                return Err(invalid());
            }
            for run in field.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
                let run = String::from_utf8_lossy(run);
                parts.push(if run.starts_with(|c: char| c.is_ascii_digit()) {
                    Part::Number(run.parse().map_err(|_| invalid())?)
                } else {
                    Part::Word(run.to_ascii_lowercase())
                });
            }
        }
        parts.push(Part::End);
        Ok(Self { text: text.to_owned(), parts })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts.hash(state);
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parts.cmp(&other.parts)
    }
}

crate::base::serde_as_text!(Version);

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn releases_sort_as_their_projects_mean() {
        let ascending = ["1.9", "1.10.0rc2", "1.10.0", "1.10.0-1", "1.10.1", "2.9.9-1", "2.10.3-1"];
        for pair in ascending.windows(2) {
            assert!(version(pair[0]) < version(pair[1]), "{pair:?}");
        }
    }

    #[test]
    fn a_tag_reads_as_its_version() {
        assert_eq!(version("v1.2").to_string(), "1.2");
    }

    #[test]
    fn a_version_cannot_be_a_path() {
        for text in ["", "..", "1/2", "1..2", "1.", "latest", "1 2", "99999999999999999999999"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn order_is_total_and_survives_printing(texts in prop::array::uniform3("[0-2]([.-][0-2]{1,2}|rc[12]|b){0,3}")) {
            let [a, b, c] = texts.map(|text| version(&text));
            prop_assert_eq!(a.cmp(&b), b.cmp(&a).reverse());
            prop_assert_eq!(a == b, a.cmp(&b).is_eq());
            prop_assert!(!(a <= b && b <= c) || a <= c);
            prop_assert_eq!(version(&format!("V{a}").to_uppercase()), a);
        }

        #[test]
        fn a_candidate_comes_before_its_release_and_a_revision_after(release in "[0-9]{1,2}([.][0-9]{1,2}){0,2}", n in 0..20u8) {
            let [candidate, revision] = [format!("{release}rc{n}"), format!("{release}-{n}")].map(|text| version(&text));
            prop_assert!(candidate < version(&release) && version(&release) < revision);
        }

        #[test]
        fn order_is_that_of_the_numbers(
            a in prop::collection::vec(0u64..30, 1..5),
            b in prop::collection::vec(0u64..30, 1..5),
        ) {
            let reread = |numbers: &[u64]| version(&Version::from_numbers(numbers).to_string());
            prop_assert_eq!(reread(&a).cmp(&reread(&b)), a.cmp(&b));
        }
    }
}
