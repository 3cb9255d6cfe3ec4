//! Tar archives. The crate drops setuid bits, and never writes through a link that leads out.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::BoundedTar;
use super::budget::{Budget, leads_out};
use crate::base::error::{Error, Result, causes};
use crate::base::fs::files;
use crate::base::process::interrupt;

/// Copies all that is read.
struct Tee<R, W> {
    from: R,
    to: W,
}

impl<R: Read, W: Write> Read for Tee<R, W> {
    fn read(&mut self, block: &mut [u8]) -> io::Result<usize> {
        interrupt::check().map_err(io::Error::other)?;
        let length = self.from.read(block)?;
        self.to.write_all(&block[..length]).map(|()| length)
    }
}

/// Stops at the first member that is over a limit, so that a small download cannot fill a disk.
pub(super) fn copy(from: impl Read, to: impl Write) -> Result<()> {
    let mut budget = Budget::default();
    let mut to = BufWriter::with_capacity(1 << 16, to);
    let from = BufReader::with_capacity(1 << 16, from);
    for member in BoundedTar::new(Tee { from, to: &mut to }).members()? {
        let member = member?;
        budget.admit(&member.path()?, member.size())?;
    }
    Ok(to.flush()?)
}

/// The file must have passed through `copy`, which enforces the limits.
pub(super) fn extract(file: &Path, only: Option<&Path>, into: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(BufReader::new(fs_err::File::open(file)?));
    for member in archive.entries_with_seek()? {
        interrupt::check()?;
        let mut member = member?;
        let path = files::normalize(&member.path()?);
        let below_top: PathBuf = path.components().skip(1).collect();
        if only.is_some_and(|only| !path.starts_with(only) && !below_top.starts_with(only)) {
            continue;
        }
        let kind = member.header().entry_type();
        if kind.is_hard_link() && !files::stays_inside(&member.link_name()?.unwrap_or_default()) {
            return Err(leads_out(&path));
        }
        member.unpack_in(into).map_err(|error| match causes(&error) {
            cause if cause.contains("outside of destination") => leads_out(&path),
            _ => Error::from(error),
        })?;
        make_usable(&into.join(&path))?;
    }
    Ok(())
}

/// A directory's files come after it, and a build must be able to read them.
fn make_usable(path: &Path) -> io::Result<()> {
    let mode = match path.symlink_metadata() {
        Ok(data) if data.is_dir() => 0o755,
        Ok(data) if data.is_file() && data.mode() & 0o400 == 0 => data.mode() | 0o400,
        _ => return Ok(()),
    };
    fs_err::set_permissions(path, PermissionsExt::from_mode(mode))
}
