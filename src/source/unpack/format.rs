//! Tells archives apart by their first bytes.

use std::io::{self, BufReader, Read};
use std::path::Path;

use crate::base::error::{Error, Result};

/// Looking further for a missing end would only delay an error.
const SEARCHED_BYTES: u64 = 1 << 30;

pub(super) enum Format {
    Zip,
    Tar,
    Compressed(Compression),
}

pub(super) enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Format {
    pub fn of(archive: &Path) -> Result<Self> {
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

impl Compression {
    pub fn decoder(&self, archive: &Path) -> io::Result<Box<dyn Read>> {
        let file = BufReader::new(fs_err::File::open(archive)?);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new(file, true)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
        })
    }
}

pub fn check_is_archive(file: &Path) -> Result<()> {
    Format::of(file).map(drop)
}

/// Whether the file is an archive that lacks its end. Nothing is unpacked to disk.
pub fn is_cut_short(file: &Path) -> bool {
    let ends_early = |compression: Compression| {
        let read =
            || io::copy(&mut compression.decoder(file)?.take(SEARCHED_BYTES), &mut io::sink());
        read().is_err_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
    };
    match Format::of(file) {
        Ok(Format::Compressed(compression)) => ends_early(compression),
        // Its table of contents comes last.
        Ok(Format::Zip) => {
            std::fs::File::open(file).is_ok_and(|file| zip::ZipArchive::new(file).is_err())
        }
        Ok(Format::Tar) => file.metadata().is_ok_and(|data| data.len() % 512 != 0),
        Err(_) => false,
    }
}
