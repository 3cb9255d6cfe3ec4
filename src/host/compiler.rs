//! Finds C and C++ compilers.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Host;
use crate::base::process::Command;
use crate::base::version::Version;
use crate::base::{files, text};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Gcc,
    Clang,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gcc => "gcc",
            Self::Clang => "clang",
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compiler {
    pub family: Family,
    pub version: Version,
    pub cc: PathBuf,
    pub cxx: Option<PathBuf>,
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.family, self.version)
    }
}

impl Compiler {
    fn at(cc: &Path) -> Option<Self> {
        let banner = Command::new(cc).arg("--version").answer().unwrap_or_default();
        let family = if banner.contains("clang") { Family::Clang } else { Family::Gcc };
        let version = version_in_banner(&banner)
            .or_else(|| Command::new(cc).arg("-dumpversion").answer()?.parse().ok())?;
        let name = files::file_name(cc);
        let pairs = [("clang", "clang++"), ("gcc", "g++"), ("cc", "c++")];
        let (c, cxx) = pairs.into_iter().find(|(c, _)| name.contains(c))?;
        let cxx = Some(cc.with_file_name(name.replacen(c, cxx, 1)))
            .filter(|cxx| files::is_executable(cxx));
        Some(Self { family, version, cc: cc.to_owned(), cxx })
    }

    /// The one that the user's shell would run.
    pub fn default_on_path() -> Option<Self> {
        ["gcc", "cc", "clang"].into_iter().find_map(|name| Self::at(&super::find_program(name)?))
    }

    /// Every gcc that is installed side by side, newest first.
    pub fn every_gcc(host: &Host) -> Vec<Self> {
        let mut folders = super::folders_in("PATH");
        for pattern in [
            "/usr/bin",
            "/usr/local/bin",
            "/opt/rh/*/root/usr/bin",
            "/opt/gcc*/bin",
            "/opt/gcc/*/bin",
        ] {
            folders.extend(host.matching(pattern));
        }
        let is_gcc = |program: &PathBuf| {
            let name = files::file_name(program);
            let suffix = name.strip_prefix("gcc");
            suffix.is_some_and(|suffix| {
                suffix.chars().all(|c| c.is_ascii_digit() || "-.".contains(c))
            })
        };
        let mut seen = HashSet::new();
        let programs = folders.iter().flat_map(|folder| files::children(folder)).filter(is_gcc);
        let mut compilers: Vec<Self> = programs
            .filter(|program| program.canonicalize().is_ok_and(|real| seen.insert(real)))
            .filter_map(|program| Self::at(&program))
            .collect();
        compilers.sort_by(|a, b| b.version.cmp(&a.version));
        compilers
    }
}

/// The vendor's own version, in brackets, comes before the compiler's.
fn version_in_banner(banner: &str) -> Option<Version> {
    text::capture(r"(?:\)|version) ([0-9]+\.[0-9]+(?:\.[0-9]+)?)", banner.lines().next()?)?
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn banners_give_the_compilers_own_version() {
        for (banner, version) in [
            ("gcc (Debian 12.2.0-14+deb12u1) 12.2.0", "12.2.0"),
            ("gcc (GCC) 4.8.5 20150623 (Red Hat 4.8.5-44)", "4.8.5"),
            ("gcc (Ubuntu 13.3.0-6ubuntu2~24.04) 13.3.0", "13.3.0"),
            ("Debian clang version 14.0.6", "14.0.6"),
        ] {
            assert_eq!(super::version_in_banner(banner).unwrap().to_string(), version);
        }
    }
}
