//! What the shell and the loader would find before our installs: other MPIs, and CUDA's stubs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Host, dirs_in, read_trimmed};
use crate::base::fs::files;

/// The directories on `PATH` that hold one of these programs.
pub fn program_dirs(names: &[&str]) -> Vec<PathBuf> {
    distinct("PATH", |dir| names.iter().any(|name| files::is_executable(&dir.join(name))))
}

/// The directories on `LD_LIBRARY_PATH` that hold a file that matches a shell pattern.
pub fn library_dirs(pattern: &str) -> Vec<PathBuf> {
    distinct("LD_LIBRARY_PATH", |dir| !files::matching(dir, pattern).is_empty())
}

/// `/bin` and `/usr/bin` are often one directory.
fn distinct(variable: &str, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let mut dirs = dirs_in(variable);
    dirs.retain(|dir| is_wanted(dir) && dir.canonicalize().is_ok_and(|real| seen.insert(real)));
    dirs
}

pub struct Stubs {
    pub dir: PathBuf,
    /// The variable or file that names the directory.
    pub named_in: String,
    /// Whether it holds a library under the very name that programs ask the loader for.
    pub hides_driver: bool,
}

pub fn stubs(host: &Host) -> Vec<Stubs> {
    let from_shell =
        dirs_in("LD_LIBRARY_PATH").into_iter().map(|dir| (dir, "LD_LIBRARY_PATH".into()));
    let stubs = |(dir, named_in): (PathBuf, String)| {
        let holds = |names: [&str; 2]| names.iter().any(|name| dir.join(name).exists());
        let hides_driver = holds(["libcuda.so.1", "libnvidia-ml.so.1"]);
        let is_stubs = dir.canonicalize().is_ok_and(|real| real.ends_with("stubs"))
            && (hides_driver || holds(["libcuda.so", "libnvidia-ml.so"]));
        is_stubs.then_some(Stubs { dir, named_in, hides_driver })
    };
    from_shell.chain(configured_dirs(host)).filter_map(stubs).collect()
}

/// The directories in `ld.so.conf` and the files that it includes, each with the file that names it.
fn configured_dirs(host: &Host) -> Vec<(PathBuf, String)> {
    let (mut dirs, mut seen) = (Vec::new(), HashSet::new());
    let mut unread = vec![host.path("/etc/ld.so.conf")];
    while let Some(file) = unread.pop() {
        if !file.canonicalize().is_ok_and(|real| seen.insert(real)) {
            continue;
        }
        for line in read_trimmed(&file).unwrap_or_default().lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            if line.starts_with('/') {
                dirs.push((host.path(line), file.display().to_string()));
            }
            for pattern in line.strip_prefix("include").unwrap_or_default().split_whitespace() {
                unread.extend(match file.parent() {
                    Some(beside) if !pattern.starts_with('/') => files::matching(beside, pattern),
                    _ => host.matching(pattern),
                });
            }
        }
    }
    dirs
}
