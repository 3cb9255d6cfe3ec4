//! Unpacks tar (plain, gz, bz2, xz, zst) and zip archives, told apart by their first bytes.
//!
//! Modification times are kept, or autotools would regenerate its files.

mod bounded_tar;
mod budget;
mod format;
mod tar_archive;
mod zip_archive;

pub use bounded_tar::BoundedTar;
pub use budget::Budget;
pub use format::{check_is_archive, is_cut_short};

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use tempfile::{NamedTempFile, TempPath};

use crate::base::error::{Error, Result, or_log};
use crate::base::fs::files;
use crate::base::parallel::lock;
use format::Format;

type Decompressed = Arc<OnceLock<Result<TempPath>>>;

/// Decompresses each download once, however many packages come out of it.
pub struct Unpacker {
    scratch: PathBuf,
    tars: Mutex<HashMap<PathBuf, Decompressed>>,
}

impl Unpacker {
    pub fn new(scratch: &Path) -> Self {
        Self { scratch: scratch.to_owned(), tars: Mutex::default() }
    }

    /// Makes `tree` the source tree in `archive`, or the one at `inner` within it.
    pub fn unpack(&self, archive: &Path, inner: Option<&str>, tree: &Path) -> Result<()> {
        let holder = tempfile::tempdir_in(tree.parent().unwrap_or(&self.scratch))?;
        let unpacked = self.unpack_by_way_of(holder.path(), archive, inner, tree);
        // A damaged archive may have left a directory there that cannot be entered.
        or_log(files::remove_tree(holder.path()));
        unpacked
    }

    fn unpack_by_way_of(
        &self,
        holder: &Path,
        archive: &Path,
        inner: Option<&str>,
        tree: &Path,
    ) -> Result<()> {
        let extracted = holder.join("extracted");
        fs_err::create_dir(&extracted)?;
        self.extract(archive, inner.map(Path::new), &extracted)?;
        let mut children = files::list(&extracted)?;
        children.retain(|child| !is_left_by_a_mac(child));
        let top = match &children[..] {
            [only] if only.is_dir() && !only.is_symlink() => only.clone(),
            _ => extracted.clone(),
        };
        let Some(inner) = inner else { return Ok(fs_err::rename(top, tree)?) };
        let is_inside = |path: &PathBuf| {
            let real = path.canonicalize().ok().zip(extracted.canonicalize().ok());
            !path.is_symlink() && real.is_some_and(|(path, extracted)| path.starts_with(extracted))
        };
        match [top.join(inner), extracted.join(inner)].into_iter().find(is_inside) {
            Some(dir) if dir.is_dir() => Ok(fs_err::rename(dir, tree)?),
            Some(nested) => self.unpack(&nested, None, tree),
            None => Err(Error::failed(format!("the archive holds no `{inner}`"))
                .hint("correct the source's `inner`")),
        }
    }

    fn extract(&self, archive: &Path, only: Option<&Path>, into: &Path) -> Result<()> {
        let compression = match Format::of(archive)? {
            Format::Zip => return zip_archive::extract(archive, into),
            Format::Tar => {
                tar_archive::copy(fs_err::File::open(archive)?, std::io::sink())?;
                return tar_archive::extract(archive, only, into);
            }
            Format::Compressed(compression) => compression,
        };
        let cell = lock(&self.tars).entry(archive.to_owned()).or_default().clone();
        let tar = cell.get_or_init(|| self.decompress(compression.decoder(archive)?));
        tar_archive::extract(tar.as_ref().map_err(Error::clone)?, only, into)
    }

    fn decompress(&self, decoder: impl Read) -> Result<TempPath> {
        let tar = NamedTempFile::new_in(&self.scratch)?.into_temp_path();
        tar_archive::copy(decoder, fs_err::File::create(&*tar)?)?;
        Ok(tar)
    }
}

fn is_left_by_a_mac(path: &Path) -> bool {
    let name = files::file_name(path);
    name == "__MACOSX" || name == ".DS_Store" || name.starts_with("._")
}
