//! Packs a directory into a tar archive whose bytes depend only on the sources in it.
//!
//! Every file gets one time, which keeps generated files current. It would keep an earlier build's
//! objects current too, so compiled files are left out.

use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use tar::{EntryType, Header};
use walkdir::{DirEntry, WalkDir};

use crate::base::error::{Error, Result};
use crate::base::fs::files;
use crate::base::process::interrupt;

/// Version control's files, and the lock, which records the archive's digest.
const NOT_SOURCE: [&str; 4] = [".git", ".hg", ".svn", "buildhpc.lock"];
const TOP: &str = "source";
/// 2020-01-01.
const TIME: u64 = 1_577_836_800;

/// Leaves out the directories in `ours`. Returns how many compiled files were left out.
pub fn pack(dir: &Path, ours: &[&Path], archive: &Path) -> Result<usize> {
    let dir = fs_err::canonicalize(dir)?;
    let ours: Vec<PathBuf> = ours.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let is_source = |entry: &DirEntry| {
        !NOT_SOURCE.iter().any(|name| entry.file_name() == *name)
            && ours.iter().all(|path| path != entry.path())
    };
    let (mut entries, mut compiled) = (Vec::new(), 0);
    for entry in
        WalkDir::new(&dir).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_source)
    {
        interrupt::check()?;
        let entry = entry?;
        check_is_self_contained(&entry, &dir)?;
        if entry.file_type().is_file() && is_compiled(entry.path())? {
            compiled += 1;
        } else {
            entries.push(entry);
        }
    }
    if entries.is_empty() {
        return Err(
            Error::refused("this directory is empty").hint("give the top of the source tree")
        );
    }
    files::replace(archive, |file| {
        let mut tar = tar::Builder::new(BufWriter::new(file));
        entries.iter().try_for_each(|entry| append(&mut tar, entry, &dir))?;
        tar.into_inner()?.flush()
    })?;
    Ok(compiled)
}

/// Refuses a device or a link out of the directory: its contents would be built but not hashed.
fn check_is_self_contained(entry: &DirEntry, dir: &Path) -> Result<()> {
    let (path, kind) = (entry.path(), entry.file_type());
    let fault = if kind.is_symlink() {
        let target = fs_err::read_link(path)?;
        let leads_to = files::normalize(&path.parent().unwrap_or(dir).join(&target));
        (target.is_absolute() || !leads_to.starts_with(dir))
            .then_some("is a link out of the directory")
    } else {
        (!kind.is_file() && !kind.is_dir()).then_some("is not a file, directory or link")
    };
    fault.map_or(Ok(()), |fault| {
        Err(Error::refused(format!("{} {fault}", path.display()))
            .hint("remove it, or put a copy of the file in its place"))
    })
}

fn is_compiled(file: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    fs_err::File::open(file)?.take(8).read_to_end(&mut start)?;
    let is_libtools = file.extension().is_some_and(|ending| ending == "lo" || ending == "la");
    Ok(is_libtools || start.starts_with(b"\x7fELF") || start == b"!<arch>\n")
}

fn append(tar: &mut tar::Builder<impl Write>, entry: &DirEntry, dir: &Path) -> io::Result<()> {
    let path = entry.path();
    let name = Path::new(TOP).join(path.strip_prefix(dir).unwrap_or(path));
    let mut header = Header::new_gnu();
    header.set_mtime(TIME);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(0);
    header.set_mode(0o755);
    if entry.path_is_symlink() {
        header.set_entry_type(EntryType::Symlink);
        return tar.append_link(&mut header, name, fs_err::read_link(path)?);
    }
    if entry.file_type().is_dir() {
        header.set_entry_type(EntryType::Directory);
        return tar.append_data(&mut header, name, io::empty());
    }
    let file = fs_err::File::open(path)?;
    let size = file.metadata()?.len();
    header.set_size(size);
    header.set_mode(if files::is_executable(path) { 0o755 } else { 0o644 });
    tar.append_data(&mut header, name, file.take(size))
}
