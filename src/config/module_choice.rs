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
        Ok(Self { name: checked(name)?, replaces: replaces.map(checked).transpose()? })
    }
}

/// The module tools take a leading `-` for an option, and other marks for their own syntax.
fn checked(name: &str) -> Result<String, String> {
    let name = name.trim().trim_end_matches('/');
    let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric() || "/._".contains(c))
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "/._+-@".contains(c));
    is_name.then(|| name.into()).ok_or_else(|| {
        format!(
            "`{}` is not a module's name; write one like gcc/6.1.0, with one `--module` for each",
            name.escape_debug()
        )
    })
}

impl fmt::Display for ModuleChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.replaces {
            Some(old) => write!(f, "{old}={}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
