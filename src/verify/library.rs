//! Checks that the ranks loaded this MPI's own library, and not another MPI's in its place.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::elf;
use crate::base::error::Result;
use crate::base::fs::files;
use crate::base::process::Command;
use crate::checks::{Blame, Failure};
use crate::host::installation::library_in;
use crate::launch::ConfiguredMpi;

const LOADER_TIME_LIMIT: Duration = Duration::from_secs(60);

/// `loaded` is the library that holds the MPI's implementation in a rank of `probe`. A profiler
/// in `LD_PRELOAD` only wraps calls, so it is never that library.
pub(super) fn check(mpi: &ConfiguredMpi, probe: &Path, loaded: &Path) -> Result<Option<Failure>> {
    let name = files::file_name(loaded);
    let is_loaded = |path: &Path| is_same_file(path, loaded);
    let entries = |variable: &str| {
        let value = mpi.environment.get(OsStr::new(variable));
        let value = value.map(|value| value.to_string_lossy()).unwrap_or_default();
        value.split([':', ' ']).map(PathBuf::from).collect::<Vec<_>>()
    };
    let detail =
        format!("the ranks loaded {}, which is not in {}", loaded.display(), mpi.prefix.display());
    let set_by = |variable: &str| {
        let fix = format!("take the other MPI out of {variable}");
        Failure::new(Blame::Environment, format!("{detail}; {variable} names it"), fix)
    };
    if entries("LD_PRELOAD").iter().any(|entry| *entry == Path::new(&name) || is_loaded(entry))
        && !linked_libraries(mpi, probe)?.iter().any(|library| is_loaded(library))
    {
        return Ok(Some(set_by("LD_PRELOAD")));
    }
    // A prefix of wrapper scripts has no library, but the wrapper's RPATH may lead to it.
    let rpath = elf::linkage(probe).map(|linkage| linkage.search_path).unwrap_or_default();
    let in_rpath =
        || rpath.iter().map(|directory| directory.join(&name)).find(|file| file.is_file());
    if library_in(&mpi.prefix, &name).or_else(in_rpath).is_none_or(|own| is_loaded(&own)) {
        return Ok(None);
    }
    if entries("LD_LIBRARY_PATH").iter().any(|directory| is_loaded(&directory.join(&name))) {
        return Ok(Some(set_by("LD_LIBRARY_PATH")));
    }
    let fix = "its mpicc or mpirun leads to another MPI; `mpicc -show` prints what it links";
    Ok(Some(Failure::new(Blame::Package, detail, fix)))
}

/// What the loader gives the probe when nothing is preloaded, as `ldd` lists it.
fn linked_libraries(mpi: &ConfiguredMpi, probe: &Path) -> Result<Vec<PathBuf>> {
    let listing = Command::from_argv([probe], mpi.environment.clone())
        .without_env("LD_PRELOAD")
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .time_limit(LOADER_TIME_LIMIT)
        .capture()?;
    let path = |line: &str| Some(PathBuf::from(line.split_once(" => ")?.1.rsplit_once(" (")?.0));
    Ok(listing.text.lines().filter_map(path).collect())
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
