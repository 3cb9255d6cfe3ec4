//! The record of an entry's files, and how a directory differs from it.
//!
//! This is a stored format, kept apart from the manifest, which every command reads.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};

use super::Installed;
use super::manifest::DIR;
use crate::base::error::{Error, Kind, Result};
use crate::base::fs::files;
use crate::base::process::interrupt;
use crate::base::text::input;
use crate::base::types::digest::Digest;
use crate::base::{bounds, parallel};

const FORMAT: u32 = 1;
const FILE: &str = "files.json";

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum FileRecord {
    File { sha256: Digest, holds_prefix: bool, executable: Option<bool> },
    Link { link: PathBuf },
}

/// How an entry came by its files.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BuildOrigin {
    /// Built with a padded prefix.
    pub padded: bool,
    /// Unpacked from a binary cache.
    pub unpacked: bool,
    /// Its install step writes straight to the prefix, so it cannot be built again beside itself.
    pub ignores_destdir: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    format: u32,
    #[serde(flatten)]
    pub build_origin: BuildOrigin,
    files: BTreeMap<String, FileRecord>,
    /// The directories that hold nothing. The first release did not record them.
    #[serde(default)]
    empty_dirs: Option<BTreeSet<String>>,
}

/// Paths below the prefix.
#[derive(Debug, Default, Serialize)]
pub struct Differences {
    pub changed: Vec<String>,
    pub missing: Vec<String>,
    pub extra: Vec<String>,
}

impl Differences {
    pub fn is_empty(&self) -> bool {
        self.changed.is_empty() && self.missing.is_empty() && self.extra.is_empty()
    }
}

impl FileRecord {
    fn of(path: &Path, store_path: &AhoCorasick) -> Result<Self> {
        interrupt::check()?;
        if path.is_symlink() {
            return Ok(Self::Link { link: fs_err::read_link(path)? });
        }
        let mut holds_prefix = false;
        let sha256 = Digest::of_blocks(path, store_path.max_pattern_len(), |block| {
            holds_prefix = holds_prefix || store_path.is_match(block);
        })?;
        // No file is published setuid, setgid or writable by all, so such a mode meets no record.
        let mode = fs_err::metadata(path)?.permissions().mode();
        Ok(Self::File {
            sha256,
            holds_prefix,
            executable: (mode & 0o6002 == 0).then_some(mode & 0o100 != 0),
        })
    }

    fn is_met_by(&self, found: &Self) -> bool {
        match (self, found) {
            (Self::Link { link }, Self::Link { link: other }) => link == other,
            (
                Self::File { sha256, executable, .. },
                Self::File { sha256: other, executable: runs, .. },
            ) => sha256 == other && (executable.is_none() || executable == runs),
            _ => false,
        }
    }
}

pub(super) fn path(prefix: &Path) -> PathBuf {
    prefix.join(DIR).join(FILE)
}

fn empty_dirs(prefix: &Path) -> Result<BTreeSet<String>> {
    let mut empty = BTreeSet::new();
    for entry in walkdir::WalkDir::new(prefix).min_depth(1) {
        let entry = entry?;
        let name = entry.path().strip_prefix(prefix).unwrap_or(entry.path());
        empty.remove(&*name.parent().unwrap_or(name).to_string_lossy());
        if entry.file_type().is_dir() && !name.starts_with(DIR) {
            empty.insert(name.to_string_lossy().into_owned());
        }
    }
    Ok(empty)
}

/// The files and links below a prefix, but for our own records.
pub(super) fn payload(prefix: &Path) -> Result<Vec<PathBuf>> {
    let paths = files::files_and_links(prefix)?.into_iter().map(walkdir::DirEntry::into_path);
    Ok(paths.filter(|path| !path.starts_with(prefix.join(DIR))).collect())
}

impl Contents {
    /// What `dir` holds now.
    pub fn of(dir: &Path, store: &Path, build_origin: BuildOrigin, threads: usize) -> Result<Self> {
        let store_path = AhoCorasick::new([store.as_os_str().as_encoded_bytes()])
            .map_err(|error| Error::failed(error.to_string()))?;
        let record = |path: &PathBuf| {
            let name = path.strip_prefix(dir).unwrap_or(path).to_string_lossy().into_owned();
            Ok((name, FileRecord::of(path, &store_path)?))
        };
        let files =
            parallel::map(&payload(dir)?, threads, record).into_iter().collect::<Result<_>>()?;
        Ok(Self { format: FORMAT, build_origin, files, empty_dirs: Some(empty_dirs(dir)?) })
    }

    pub(super) fn write(&self, prefix: &Path) -> Result<()> {
        files::write_json(&path(prefix), self)
    }

    /// `None` if the record is missing or damaged, but not if it cannot be read.
    pub(super) fn read_if_sound(prefix: &Path) -> Result<Option<Self>> {
        let path = path(prefix);
        if !files::is_real_dir(&prefix.join(DIR))? || !files::is_real_file(&path)? {
            return Ok(None);
        }
        match files::parse_json(&input::read(&path, bounds::RECORD_BYTES)?, &path, FORMAT) {
            Err(newer) if newer.kind == Kind::Refused => Err(newer),
            parsed => Ok(parsed.ok()),
        }
    }

    /// The recorded directories, below the prefix. One may come many times.
    pub(super) fn directories(&self) -> impl Iterator<Item = &Path> {
        let parents = self.files.keys().flat_map(|name| Path::new(name).ancestors().skip(1));
        parents.chain(self.empty_dirs.iter().flatten().flat_map(|name| Path::new(name).ancestors()))
    }

    pub(super) fn lists_empty_dirs(&self) -> bool {
        self.empty_dirs.is_some()
    }

    /// Whether a file has its recorded contents, or a link its recorded target.
    pub(super) fn is_unchanged(&self, name: &str, found: &walkdir::DirEntry) -> Result<bool> {
        interrupt::check()?;
        Ok(match self.files.get(name) {
            Some(FileRecord::File { sha256, .. }) if found.file_type().is_file() => {
                Digest::of_file(found.path())? == *sha256
            }
            Some(FileRecord::Link { link }) => {
                files::link_target(found.path())?.as_ref() == Some(link)
            }
            _ => false,
        })
    }

    /// How `found` differs from this.
    pub fn compare(&self, found: &Self) -> Differences {
        let mut differences = Differences::default();
        for name in self.files.keys().chain(found.files.keys()).collect::<BTreeSet<_>>() {
            match (self.files.get(name), found.files.get(name)) {
                (Some(record), Some(file)) if record.is_met_by(file) => {}
                (Some(_), Some(_)) => differences.changed.push(name.clone()),
                (Some(_), None) => differences.missing.push(name.clone()),
                (None, _) => differences.extra.push(name.clone()),
            }
        }
        differences
    }

    /// Of the regular files.
    pub fn digests(&self) -> impl Iterator<Item = (&str, Digest)> {
        self.files.iter().filter_map(|(name, record)| match record {
            FileRecord::File { sha256, .. } => Some((name.as_str(), *sha256)),
            FileRecord::Link { .. } => None,
        })
    }

    pub fn count(&self) -> usize {
        self.files.len()
    }
}

impl Installed {
    pub fn recorded_contents(&self) -> Result<Contents> {
        files::read_json(&path(&self.prefix), FORMAT)
    }

    /// What `dir`, the entry's own or a fresh copy of it, holds now.
    pub fn contents_of(
        &self,
        dir: &Path,
        build_origin: BuildOrigin,
        threads: usize,
    ) -> Result<Contents> {
        Contents::of(dir, self.prefix.parent().unwrap_or(&self.prefix), build_origin, threads)
    }

    /// Hashes every file again.
    pub fn damage(&self, threads: usize) -> Result<Differences> {
        let recorded = self.recorded_contents()?;
        Ok(recorded.compare(&self.contents_of(&self.prefix, recorded.build_origin, threads)?))
    }
}
