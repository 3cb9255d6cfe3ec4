//! Reads a whole file that somebody else wrote, up to a limit.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::text;

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = fs_err::File::open(path)?;
    if file.metadata()?.len() > limit {
        return Err(too_large(path.display(), limit));
    }
    read_stream(file, path.display(), limit)
}

pub fn read_stream(stream: impl Read, name: impl Display, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(name, limit)) } else { Ok(bytes) }
}

pub fn too_large(name: impl Display, limit: u64) -> Error {
    Error::refused(format!("{name} is over the limit of {}", text::size(limit)))
        .hint("check that this is the file that you meant")
}

/// The one text decoder: UTF-8, or UTF-16 if a byte-order mark says so. It drops the mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
