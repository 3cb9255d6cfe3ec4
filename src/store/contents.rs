//! The record of an entry's files.

use crate::base::digest::Digest;
use crate::base::error::{Error, Result};
use crate::base::{files, parallel};
use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FileRecord {
    File { sha256: Digest, holds_prefix: bool },
    Link { link: PathBuf },
}

/// Kept apart from the manifest, which every command reads.
#[derive(Serialize)]
struct FileList {
    format: u32,
    files: BTreeMap<String, FileRecord>,
}

fn record_files(
    prefix: &Path,
    store: &Path,
    threads: usize,
) -> Result<BTreeMap<String, FileRecord>> {
    let store_path = AhoCorasick::new([store.as_os_str().as_encoded_bytes()])
        .map_err(|error| Error::failed(error.to_string()))?;
    let record = |entry: &walkdir::DirEntry| -> Result<(String, FileRecord)> {
        let path = entry.path();
        let record = if entry.path_is_symlink() {
            FileRecord::Link { link: fs_err::read_link(path)? }
        } else {
            let holds_prefix = store_path
                .stream_find_iter(fs_err::File::open(path)?)
                .next()
                .transpose()?
                .is_some();
            FileRecord::File { sha256: Digest::of_file(path)?, holds_prefix }
        };
        Ok((path.strip_prefix(prefix).unwrap_or(path).to_string_lossy().into_owned(), record))
    };
    parallel::map(&files::files_and_links(prefix)?, threads, record).into_iter().collect()
}

pub(super) fn write(prefix: &Path, store: &Path, threads: usize) -> Result<()> {
    let list = FileList { format: 1, files: record_files(prefix, store, threads)? };
    files::write_json(&prefix.join(super::manifest::FOLDER).join("files.json"), &list)
}
