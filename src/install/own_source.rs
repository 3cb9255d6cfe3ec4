//! Turns the archive or directory given with `--source` into a download like any other.

use std::path::PathBuf;

use url::Url;

use super::Context;
use crate::base::error::{Error, Kind, Result};
use crate::base::fs::files;
use crate::base::types::digest::Digest;
use crate::config::SourceChoice;
use crate::plan::{Source, SourceCopy};
use crate::source;

pub fn read(context: &Context, choice: &SourceChoice) -> Result<Source> {
    let read = || {
        let archive = archive(context, choice)?;
        let url =
            Url::from_file_path(&archive).map_err(|()| Error::refused("give its full path"))?;
        Ok(Source {
            sha256: Digest::of_file(&archive)?,
            inner: None,
            copies: vec![SourceCopy::Url(url)],
        })
    };
    read().map_err(|error: Error| match error.kind {
        Kind::Interrupted => error,
        _ => error.with_kind(Kind::Refused).context(format!(
            "`--source {}={}`",
            choice.package,
            choice.path.display()
        )),
    })
}

/// A directory is packed anew each time, over its last archive, so that an edit renames the build.
fn archive(context: &Context, choice: &SourceChoice) -> Result<PathBuf> {
    let path = &choice.path;
    if path.is_file() {
        return source::check_is_archive(path).map(|()| path.clone());
    }
    if !path.is_dir() {
        return Err(Error::refused("there is no such archive or directory")
            .hint("give a tar or zip archive, or the directory that it unpacks to"));
    }
    let dirs = &context.dirs;
    let place = Digest::of(path.as_os_str().as_encoded_bytes()).short();
    let archive = dirs.cache.join("folders").join(place).join(files::file_name(path) + ".tar");
    let compiled = source::pack(path, &[&dirs.cache, &dirs.store, &dirs.state], &archive)?;
    if compiled > 0 {
        context
            .observer
            .note(format!("{compiled} compiled file(s) in {} are left out", path.display()));
    }
    Ok(archive)
}
