//! Whether the store and the build directory can be written to, run programs, lock and hold a build.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use crate::base::error::{Error, Result};
use crate::base::fs::files;
use crate::base::process::Command;
use crate::base::text::size;
use crate::checks::finding::Finding;
use crate::checks::finding::Status::{Note, Problem, Warning};
use crate::host::limits;
use crate::install::{Context, preflight};
use crate::plan::Diagnostic;

const ROOM_TO_INSTALL: u64 = 1 << 30;
/// The whole stack, with debugging information.
const ROOM_TO_BUILD: u64 = 2 << 30;

pub fn store(context: &Context) -> Finding {
    let (name, root) = ("store", context.store.root());
    let Some(Diagnostic { text, fix }) = preflight::store_fault(root, preflight::ROOM_PER_PACKAGE)
    else {
        return try_out(name, root, ROOM_TO_INSTALL, "--store");
    };
    // A site's shared store is read-only to its users by design.
    let is_shared = context.store.prefixes().is_ok_and(|entries| !entries.is_empty())
        && limits::disk(root).is_some_and(|disk| !disk.can_write && disk.can_execute);
    Finding::new(if is_shared { Note } else { Problem }, name, text, fix.unwrap_or_default())
}

pub fn build(context: &Context) -> Finding {
    let name = "build folder";
    match context.build_root() {
        Ok(root) => try_out(name, &root, ROOM_TO_BUILD, "--build-dir"),
        Err(error) => {
            Finding::new(Problem, name, error.to_string(), "choose another `--build-dir`")
        }
    }
}

/// A temporary directory on the file system that holds `path`, or would. `path` itself is not made.
pub fn trial_dir(path: &Path) -> io::Result<TempDir> {
    let existing = files::nearest_existing(path).unwrap_or(path);
    tempfile::Builder::new().prefix(".buildhpc-doctor-").tempdir_in(existing)
}

fn try_out(name: &str, path: &Path, room_wanted: u64, flag: &str) -> Finding {
    let (shown, another) = (path.display(), format!("choose another `{flag}`"));
    let trial = match write_and_run(path) {
        Ok(trial) => trial,
        Err(error) => return Finding::new(Problem, name, format!("{shown}: {error}"), another),
    };
    let free = limits::disk(path).map_or(0, |disk| disk.free_bytes);
    if free < room_wanted {
        let detail =
            format!("{shown} has {} free; a stack may need {}", size(free), size(room_wanted));
        return Finding::new(Warning, name, detail, format!("free some space, or {another}"));
    }
    match std::fs::File::create(trial.path().join("lock")).and_then(|file| Ok(file.try_lock()?)) {
        Ok(()) => {
            Finding::ok(name, format!("{shown}: writes, executes and locks; {} free", size(free)))
        }
        Err(error) => Finding::new(
            Note,
            name,
            format!("{shown} has no file locks: {error}"),
            "buildhpc does without; for other programs, mount it with locking (Lustre: `-o flock`)",
        ),
    }
}

/// Mount flags do not show a quota or a security policy; trying does.
fn write_and_run(path: &Path) -> Result<TempDir> {
    let trial = trial_dir(path)?;
    let script = trial.path().join("trial");
    fs_err::write(&script, "#!/bin/sh\necho ran\n")?;
    fs_err::set_permissions(&script, PermissionsExt::from_mode(0o700))?;
    let answer = Command::new(&script).output();
    answer.map(|_| trial).ok_or_else(|| Error::failed("a program written there cannot be run"))
}
