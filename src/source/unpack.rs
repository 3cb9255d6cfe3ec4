//! Unpacks tar (plain, gz, bz2, xz, zst) and zip archives, told apart by their first bytes.
//!
//! Modification times are kept, or autotools would regenerate its files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use tempfile::NamedTempFile;

use crate::base::error::{Error, Result};
use crate::base::parallel::lock;
use crate::base::{files, interrupt};

type Decompressed = Arc<OnceLock<Result<NamedTempFile>>>;

enum Format {
    Zip,
    Tar,
    Compressed(Compression),
}

enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Format {
    fn of(archive: &Path) -> Result<Self> {
        let mut start = Vec::new();
        fs_err::File::open(archive)?.take(512).read_to_end(&mut start)?;
        Ok(match start[..] {
            _ if start.get(257..262) == Some(b"ustar") => Self::Tar,
            [b'P', b'K', ..] => Self::Zip,
            [0x1f, 0x8b, ..] => Self::Compressed(Compression::Gzip),
            [b'B', b'Z', b'h', ..] => Self::Compressed(Compression::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Compressed(Compression::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Self::Compressed(Compression::Zstd),
            _ => {
                return Err(Error::failed(
                    "this is not a tar (plain, gz, bz2, xz, zst) or zip archive",
                )
                .hint("check that its URL leads to the archive, not to a web page"));
            }
        })
    }
}

pub fn check_is_archive(file: &Path) -> Result<()> {
    Format::of(file).map(drop)
}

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
        let extracted = holder.path().join("extracted");
        fs_err::create_dir(&extracted)?;
        self.extract(archive, inner.map(Path::new), &extracted)?;
        // A zip made on a Mac has this beside its folder.
        files::remove_tree(&extracted.join("__MACOSX"))?;
        let top = match &files::children(&extracted)[..] {
            [only] if only.is_dir() && !only.is_symlink() => only.clone(),
            _ => extracted.clone(),
        };
        let Some(inner) = inner else { return Ok(fs_err::rename(top, tree)?) };
        let is_inside = |path: &PathBuf| {
            let real = path.canonicalize().ok().zip(extracted.canonicalize().ok());
            !path.is_symlink() && real.is_some_and(|(path, extracted)| path.starts_with(extracted))
        };
        match [top.join(inner), extracted.join(inner)].into_iter().find(is_inside) {
            Some(folder) if folder.is_dir() => Ok(fs_err::rename(folder, tree)?),
            Some(nested) => self.unpack(&nested, None, tree),
            None => Err(Error::failed(format!("the archive holds no `{inner}`"))
                .hint("correct the source's `inner`")),
        }
    }

    fn extract(&self, archive: &Path, only: Option<&Path>, into: &Path) -> Result<()> {
        let file = fs_err::File::open(archive)?.into_file();
        let compression = match Format::of(archive)? {
            Format::Zip => return extract_zip(file, into),
            Format::Tar => return extract_tar(file, only, into),
            Format::Compressed(compression) => compression,
        };
        let cell = lock(&self.tars).entry(archive.to_owned()).or_default().clone();
        let tar = cell.get_or_init(|| self.decompress(file, compression));
        extract_tar(tar.as_ref().map_err(Error::clone)?.reopen()?, only, into)
    }

    fn decompress(&self, file: File, compression: Compression) -> Result<NamedTempFile> {
        let file = BufReader::new(file);
        let mut decoder: Box<dyn Read> = match compression {
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
            Compression::Xz => Box::new(lzma_rust2::XzReader::new(file, true)),
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
        };
        let mut tar = NamedTempFile::new_in(&self.scratch)?;
        while io::copy(&mut (&mut decoder).take(8 << 20), tar.as_file_mut())? > 0 {
            interrupt::check()?;
        }
        Ok(tar)
    }
}

fn extract_tar(file: File, only: Option<&Path>, into: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(BufReader::new(file));
    for entry in archive.entries_with_seek()? {
        interrupt::check()?;
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if !files::stays_inside(&path) {
            return Err(Error::failed(format!(
                "`{}` leads out of the archive's folder",
                path.display()
            ))
            .hint("do not trust this archive: ask its makers for a sound one"));
        }
        let path = files::normalize(&path);
        let below_top: PathBuf = path.components().skip(1).collect();
        if only.is_some_and(|only| !path.starts_with(only) && !below_top.starts_with(only)) {
            continue;
        }
        entry.unpack_in(into)?;
        if entry.header().entry_type().is_dir() && !into.join(&path).is_symlink() {
            // Its files come after it, and a read-only folder would refuse them.
            fs_err::set_permissions(into.join(&path), PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}

fn extract_zip(file: File, into: &Path) -> Result<()> {
    let extract = || zip::ZipArchive::new(BufReader::new(file))?.extract(into);
    extract().map_err(|error| Error::failed(error.to_string()))?;
    // Zip's times have no zone and count in twos. One time for all keeps generated files current.
    let now = std::time::SystemTime::now();
    for entry in walkdir::WalkDir::new(into) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let mode = fs_err::metadata(entry.path())?.permissions().mode();
            fs_err::set_permissions(entry.path(), PermissionsExt::from_mode(mode & 0o777 | 0o600))?;
            File::open(entry.path())?.set_modified(now)?;
        }
    }
    Ok(())
}
