//! Zip archives. Nothing is written through a link, and no more than a member declares.

use std::io::{self, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::budget::{Budget, leads_out};
use crate::base::error::{Error, Result};
use crate::base::fs::files;

const LONGEST_LINK: u64 = 4096;

pub(super) fn extract(file: &Path, into: &Path) -> Result<()> {
    let damaged = |error: zip::result::ZipError| Error::failed(error.to_string());
    let mut archive =
        zip::ZipArchive::new(BufReader::new(fs_err::File::open(file)?)).map_err(damaged)?;
    // Zip's times have no zone and count in twos. One time for all keeps generated files current.
    let date = files::earliest_now(into);
    let mut budget = Budget::default();
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(damaged)?;
        // Windows may have written the name.
        let name = PathBuf::from(member.name().map_err(damaged)?.replace('\\', "/"));
        let (size, mode) = (member.size(), member.unix_mode().unwrap_or(0o644));
        budget.admit(&name, size)?;
        let path = into.join(files::normalize(&name));
        if path.ancestors().take_while(|above| *above != into).any(Path::is_symlink) {
            return Err(leads_out(&name));
        }
        if member.is_dir() {
            fs_err::create_dir_all(&path)?;
            continue;
        }
        fs_err::create_dir_all(path.parent().unwrap_or(into))?;
        if member.is_symlink() {
            fs_err::os::unix::fs::symlink(io::read_to_string(member.take(LONGEST_LINK))?, &path)?;
            continue;
        }
        let mut file = fs_err::File::create(&path)?;
        io::copy(&mut member.take(size), &mut file)?;
        file.set_permissions(PermissionsExt::from_mode(mode & 0o777 | 0o600))?;
        file.file().set_modified(date)?;
    }
    Ok(())
}
