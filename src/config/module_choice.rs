//! One of the site's modules, to load for a build.

use std::fmt;
use std::str::FromStr;

/// `NAME`, or `OLD=NEW` for a swap.
#[derive(Debug, Clone, PartialEq)]
pub struct ModuleChoice {
    pub name: String,
    pub replaces: Option<String>,
}

impl FromStr for ModuleChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (replaces, name) =
            text.split_once('=').map_or((None, text), |(old, new)| (Some(old), new));
        Ok(Self { name: name.into(), replaces: replaces.map(String::from) })
    }
}

impl fmt::Display for ModuleChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.replaces {
            Some(old) => write!(f, "{old}={}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
