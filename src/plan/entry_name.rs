//! `NAME-VERSION-HASH`: the name of an install's directory in the store. It can never be a path.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::base::types::digest::Digest;
use crate::base::types::name::PackageName;
use crate::base::types::version::Version;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryName(String);

impl EntryName {
    pub fn new(name: &PackageName, version: &Version, hash: &Digest) -> Self {
        Self(format!("{name}-{version}-{}", hash.short()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for EntryName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_hash = |hash: &str| hash.len() == 12 && hash.chars().all(|c| c.is_ascii_hexdigit());
        let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c));
        match text.rsplit_once('-').filter(|(_, hash)| is_plain && is_hash(hash)) {
            Some((start, hash)) => Ok(Self(format!("{start}-{}", hash.to_ascii_lowercase()))),
            None => Err(format!("`{text}` is not the name of an install: NAME-VERSION-HASH")),
        }
    }
}

impl AsRef<Path> for EntryName {
    fn as_ref(&self) -> &Path {
        self.0.as_ref()
    }
}

impl fmt::Display for EntryName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

crate::base::serde_as_text!(EntryName);
