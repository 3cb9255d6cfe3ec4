//! Sources that are dated in the future, on which configure stops and make can loop for ever.

use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};

use crate::base::error::Result;
use crate::base::fs::files;

/// Dates all such files now, so that none is older than another. Returns the latest date found.
pub(super) fn reset_future_dates(tree: &Path) -> Result<Option<SystemTime>> {
    let now = files::earliest_now(tree);
    let seconds = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    let date = Timespec { tv_sec: seconds.cast_signed(), tv_nsec: 0 };
    let dates = Timestamps { last_access: date, last_modification: date };
    let mut dated = Vec::new();
    for entry in files::files_and_links(tree)?.into_iter().filter(|entry| !entry.path_is_symlink())
    {
        dated.push((entry.metadata()?.modified()?, entry.into_path()));
    }
    let latest = dated.iter().map(|(modified, _)| *modified).max().filter(|latest| *latest > now);
    for (_, file) in dated.iter().filter(|(modified, _)| *modified > now) {
        utimensat(CWD, file, &dates, AtFlags::SYMLINK_NOFOLLOW).map_err(std::io::Error::from)?;
    }
    Ok(latest)
}
