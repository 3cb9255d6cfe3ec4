//! File operations that must be whole or absent, and versioned JSON documents.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::{Error, Kind, Result};
use super::{bounds, input};

/// Fills a file beside `path`, then renames it, so that no reader sees half of it.
pub fn replace(path: &Path, fill: impl FnOnce(&mut std::fs::File) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    fs_err::create_dir_all(folder)?;
    let write = || -> io::Result<()> {
        // The default mode, 0600, would lock out the other users of a shared store.
        let mode = std::fs::Permissions::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        fill(file.as_file_mut())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|error| Error::from(error).context(format!("cannot write {}", path.display())))
}

pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(contents.as_ref()))
}

/// Writes a file that the user named. A link or a device such as `/dev/stdout` is written through.
pub fn write_output(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    match path.symlink_metadata() {
        Ok(data) if !data.is_file() => Ok(fs_err::write(path, contents)?),
        _ => write_atomically(path, contents),
    }
}

pub fn write_json(path: &Path, document: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(document).map_err(io::Error::from)?;
    write_atomically(path, text + "\n")
}

/// Reads a stored document, refusing one whose `format` is newer than `newest`.
pub fn read_json<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<T> {
    let bytes = input::read(path, bounds::RECORD_BYTES);
    parse_json(&bytes.map_err(|error| error.with_kind(Kind::Failed))?, path, newest)
}

pub fn parse_json<T: DeserializeOwned>(bytes: &[u8], path: &Path, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let text = input::decode(bytes);
    let damaged = |error: serde_json::Error| {
        Error::failed(format!("{} is damaged: {error}", path.display()))
            .hint("restore it from a backup, or delete it; an install without its manifest counts as absent")
    };
    let Header { format } = serde_json::from_str(&text).map_err(damaged)?;
    if format > newest {
        let message = format!("{} has format {format}, from a newer buildhpc", path.display());
        return Err(Error::refused(message).hint(format!("upgrade: this one reads up to {newest}")));
    }
    serde_json::from_str(&text).map_err(damaged)
}

/// Points a link at `target` in one step, whether or not it exists.
pub fn replace_link(link: &Path, target: &Path) -> Result<()> {
    if link.read_link().is_ok_and(|now| now == target) {
        return Ok(());
    }
    let folder = link.parent().unwrap_or(link);
    fs_err::create_dir_all(folder)?;
    let new = tempfile::Builder::new()
        .make_in(folder, |path| fs_err::os::unix::fs::symlink(target, path))?;
    Ok(new.persist(link).map_err(|error| error.error)?)
}

/// A missing file is already removed.
pub fn remove_file(path: &Path) -> io::Result<()> {
    match fs_err::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Removes a folder and all in it, read-only folders too. A missing one is already removed.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match std::fs::remove_dir_all(path) {
        Ok(()) => return Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(_) => {}
    }
    for entry in walkdir::WalkDir::new(path).into_iter().flatten() {
        if entry.file_type().is_dir() {
            let _ = std::fs::set_permissions(entry.path(), PermissionsExt::from_mode(0o700));
        }
    }
    fs_err::remove_dir_all(path)
}

/// What a folder holds, sorted. A folder that cannot be read holds nothing.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The time as the file system that holds `folder` has it. A file server's may not be ours.
pub fn clock_of(folder: &Path) -> Option<SystemTime> {
    tempfile::tempfile_in(folder).ok()?.metadata().ok()?.modified().ok()
}

/// Now, by whichever is behind: our clock or the file system's. Neither takes it for the future.
pub fn earliest_now(folder: &Path) -> SystemTime {
    clock_of(folder).into_iter().fold(SystemTime::now(), SystemTime::min)
}

/// `path`, or the nearest folder above it that exists.
pub fn nearest_existing(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.exists())
}

/// How long before `now` it was last changed.
pub fn age(path: &Path, now: SystemTime) -> Option<Duration> {
    now.duration_since(path.symlink_metadata().ok()?.modified().ok()?).ok()
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The paths that a shell pattern matches below `root`, sorted. `root` is taken literally.
pub fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(&root.to_string_lossy());
    let pattern = format!("{}/{}", root.trim_end_matches('/'), pattern.trim_start_matches('/'));
    glob::glob(&pattern).into_iter().flatten().flatten().collect()
}

/// Whether joining `path` to a folder stays inside that folder, links aside.
pub fn stays_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// `path` without `.` and `..`, worked out from its text alone.
pub fn normalize(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if clean.file_name().is_some() => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|data| data.is_file() && data.permissions().mode() & 0o111 != 0)
}

/// The regular files and symbolic links below a folder, sorted.
pub fn files_and_links(folder: &Path) -> Result<Vec<walkdir::DirEntry>> {
    let mut entries: Vec<_> =
        walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().collect::<Result<_, _>>()?;
    entries.retain(|entry| entry.file_type().is_file() || entry.path_is_symlink());
    Ok(entries)
}
