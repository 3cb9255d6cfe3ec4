//! Finds the libraries, headers and programs that the site has installed.

use std::path::{Path, PathBuf};

use super::Host;
use crate::base::fs::files;

/// The directories that the compiler, linker and loader search without being told.
pub fn is_system_dir(dir: &Path) -> bool {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let below = dir.strip_prefix("/usr").or_else(|_| dir.strip_prefix("/")).unwrap_or(dir);
    ["bin", "sbin", "lib", "lib64", "include", &multiarch]
        .iter()
        .any(|name| below == Path::new(name))
}

/// The library of that name below a prefix, in whichever directory this distribution uses.
pub fn library_in(prefix: &Path, name: &str) -> Option<PathBuf> {
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    ["lib", "lib64", &multiarch]
        .iter()
        .map(|lib| prefix.join(lib).join(name))
        .find(|file| file.is_file())
}

pub fn header_in(prefix: &Path, name: &str) -> Option<PathBuf> {
    let multiarch = format!("include/{}-linux-gnu", std::env::consts::ARCH);
    let files = ["include", &multiarch].map(|include| prefix.join(include).join(name));
    files.into_iter().find(|file| file.is_file())
}

/// The prefixes of the system's own libraries.
pub fn library_prefixes(host: &Host) -> Vec<PathBuf> {
    let mut prefixes = vec![host.path("/usr/local"), host.path("/usr")];
    prefixes.retain(|prefix| prefix.is_dir());
    prefixes
}

/// Copies of a program. The system's comes first, so that a conda environment changes nothing.
pub fn programs_named(host: &Host, name: &str) -> Vec<PathBuf> {
    let on_path = super::dirs_in("PATH").into_iter().filter(|dir| dir.starts_with(&host.root));
    let dirs = [host.path("/usr/bin")].into_iter().chain(on_path);
    dirs.map(|dir| dir.join(name)).filter(|program| files::is_executable(program)).collect()
}
