//! A mirror: unmodified downloads at `sha256/DIGEST`, and an index that names them for people.
//!
//! Reading needs no index, so mirrors merge by copying and any web server can serve one.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::base::error::Result;
use crate::base::fs::files;
use crate::base::fs::output_file::{self, Output, OutputKind, Overwrite};
use crate::base::types::digest::Digest;
use crate::plan::Source;

const FORMAT: u32 = 1;
const INDEX: &str = "mirror.json";

#[derive(Serialize, Deserialize)]
struct Index {
    format: u32,
    /// Each download's original file name.
    files: BTreeMap<Digest, String>,
}

fn path_of(digest: &Digest) -> String {
    format!("sha256/{digest}")
}

/// Where a mirror may hold a source. A directory of tarballs under their own names serves too.
pub fn paths_of(source: &Source) -> Vec<String> {
    let names = source.copies.iter().map(|copy| copy.file_name()).filter(|name| !name.is_empty());
    let mut paths: Vec<String> = [path_of(&source.sha256)].into_iter().chain(names).collect();
    paths.dedup();
    paths
}

pub fn url_of(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// The index of the mirror in `dir`. It is refused if somebody's file has its name.
pub fn index_file(dir: &Path, overwrite: Overwrite) -> Result<Output> {
    let kind = OutputKind {
        name: "a mirror's index",
        is_one: |head, _| output_file::is_index_of(head, "files"),
    };
    Output::new(dir.join(INDEX), kind, overwrite)
}

/// Adds checked downloads to the mirror in `dir`, keeping what it holds.
pub fn add<'a>(
    dir: &Path,
    overwrite: Overwrite,
    downloads: impl IntoIterator<Item = (&'a Source, &'a Path)>,
) -> Result<()> {
    let index_file = index_file(dir, overwrite)?;
    let mut index = Index { format: FORMAT, files: BTreeMap::new() };
    if files::status(index_file.path())?.is_some_and(|data| data.len() > 0) {
        match files::read_json(index_file.path(), FORMAT) {
            Ok(earlier) => index = earlier,
            Err(_) if overwrite == Overwrite::Anything => {}
            Err(error) => return Err(error),
        }
    }
    for (source, download) in downloads {
        let target = dir.join(path_of(&source.sha256));
        if Digest::of_file(&target).ok() != Some(source.sha256) {
            files::replace(&target, |file| {
                std::io::copy(&mut fs_err::File::open(download)?, file).map(drop)
            })?;
        }
        index.files.insert(source.sha256, source.file_name());
    }
    index_file.write(files::json_text(&index)?)
}
