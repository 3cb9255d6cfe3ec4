//! What the shell and the loader would find before our installs: other MPIs, and CUDA's stubs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Host, folders_in, read_trimmed};
use crate::base::files;

/// The folders on `PATH` that hold an MPI's launcher or compiler.
pub fn mpi_program_folders() -> Vec<PathBuf> {
    distinct("PATH", |folder| {
        ["mpirun", "mpiexec", "mpicc"].iter().any(|name| files::is_executable(&folder.join(name)))
    })
}

pub fn mpi_library_folders() -> Vec<PathBuf> {
    distinct("LD_LIBRARY_PATH", |folder| !files::matching(folder, "libmpi.so*").is_empty())
}

/// `/bin` and `/usr/bin` are often one folder.
fn distinct(variable: &str, is_wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    let mut folders = folders_in(variable);
    folders.retain(|folder| {
        is_wanted(folder) && folder.canonicalize().is_ok_and(|real| seen.insert(real))
    });
    folders
}

pub struct Stubs {
    pub folder: PathBuf,
    /// The variable or file that names the folder.
    pub named_in: String,
    /// Whether it holds a library under the very name that programs ask the loader for.
    pub hides_driver: bool,
}

pub fn stubs(host: &Host) -> Vec<Stubs> {
    let from_shell =
        folders_in("LD_LIBRARY_PATH").into_iter().map(|folder| (folder, "LD_LIBRARY_PATH".into()));
    let stubs = |(folder, named_in): (PathBuf, String)| {
        let holds = |names: [&str; 2]| names.iter().any(|name| folder.join(name).exists());
        let hides_driver = holds(["libcuda.so.1", "libnvidia-ml.so.1"]);
        let is_stubs = folder.canonicalize().is_ok_and(|real| real.ends_with("stubs"))
            && (hides_driver || holds(["libcuda.so", "libnvidia-ml.so"]));
        is_stubs.then_some(Stubs { folder, named_in, hides_driver })
    };
    from_shell.chain(configured_folders(host)).filter_map(stubs).collect()
}

/// The folders in `ld.so.conf` and the files that it includes, each with the file that names it.
fn configured_folders(host: &Host) -> Vec<(PathBuf, String)> {
    let (mut folders, mut seen) = (Vec::new(), HashSet::new());
    let mut unread = vec![host.path("/etc/ld.so.conf")];
    while let Some(file) = unread.pop() {
        if !file.canonicalize().is_ok_and(|real| seen.insert(real)) {
            continue;
        }
        for line in read_trimmed(&file).unwrap_or_default().lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            if line.starts_with('/') {
                folders.push((host.path(line), file.display().to_string()));
            }
            for pattern in line.strip_prefix("include").unwrap_or_default().split_whitespace() {
                unread.extend(match file.parent() {
                    Some(beside) if !pattern.starts_with('/') => files::matching(beside, pattern),
                    _ => host.matching(pattern),
                });
            }
        }
    }
    folders
}
