//! Files that the user names for a command to write.
//!
//! A slip such as `report --html *.log` must lose nothing, so a file with contents is replaced only
//! if it is an earlier output of the same kind, or under `--force`.

use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::files;
use crate::base::error::{Error, Result};

const SAMPLE_BYTES: u64 = 4096;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Overwrite {
    EarlierOutput,
    /// The user gave `--force`.
    Anything,
}

#[derive(Clone, Copy)]
pub struct OutputKind {
    /// Such as `an HTML report`.
    pub name: &'static str,
    /// Tells from the first and the last bytes of a file whether it is such an output.
    pub is_one: fn(&[u8], &[u8]) -> bool,
}

pub struct Output {
    path: PathBuf,
    kind: OutputKind,
    overwrite: Overwrite,
}

impl Output {
    /// Refuses now what `write` would refuse after the work.
    pub fn new(path: PathBuf, kind: OutputKind, overwrite: Overwrite) -> Result<Self> {
        let output = Self::unchecked(path, kind, overwrite);
        output.check()?;
        Ok(output)
    }

    pub fn unchecked(path: PathBuf, kind: OutputKind, overwrite: Overwrite) -> Self {
        Self { path, kind, overwrite }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Fails if this output is `other`, which the command also uses as `role`.
    pub fn check_is_not(&self, other: &Path, role: &str) -> Result<()> {
        if self.overwrite == Overwrite::Anything || self.is_stream()? {
            return Ok(());
        }
        let inode = |path: &Path| path.metadata().ok().map(|data| (data.dev(), data.ino()));
        let is_same_inode = inode(other).is_some() && inode(other) == inode(&self.path);
        if self.path == other || is_same_inode {
            return Err(Error::refused(format!(
                "{} is {role} of this command, and would be replaced by {}",
                self.path.display(),
                self.kind.name
            ))
            .hint("give the output a name of its own, or add `--force`"));
        }
        Ok(())
    }

    /// `/dev/stdout` counts even when the shell has sent it to a file.
    fn is_stream(&self) -> Result<bool> {
        let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
        if descriptors.iter().any(|start| self.path.starts_with(start)) {
            return Ok(true);
        }
        let data = files::if_found(fs_err::metadata(&self.path))?;
        Ok(data.is_some_and(|data| !data.is_file() && !data.is_dir()))
    }

    pub fn check(&self) -> Result<()> {
        let shown = self.path.display();
        if self.path.is_dir() {
            return Err(Error::refused(format!("{shown} is a directory")).hint("name a file"));
        }
        if self.overwrite == Overwrite::Anything || self.is_stream()? {
            return Ok(());
        }
        let Some(mut file) = files::if_found(fs_err::File::open(&self.path))? else {
            return Ok(());
        };
        let (mut head, mut tail) = (Vec::new(), Vec::new());
        (&mut file).take(SAMPLE_BYTES).read_to_end(&mut head)?;
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SAMPLE_BYTES)))?;
        file.take(SAMPLE_BYTES).read_to_end(&mut tail)?;
        if head.is_empty() || (self.kind.is_one)(&head, &tail) {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{shown} exists, and is not {} that buildhpc wrote",
            self.kind.name
        ))
        .hint("choose another name, or add `--force` to replace it"))
    }

    /// A file that is replaced keeps its mode, and a link keeps leading to it.
    pub fn write(&self, contents: impl AsRef<[u8]>) -> Result<()> {
        self.check()?;
        let contents = contents.as_ref();
        if self.is_stream()? {
            return Ok(fs_err::OpenOptions::new()
                .append(true)
                .open(&self.path)?
                .write_all(contents)?);
        }
        match files::status(&self.path)? {
            None => files::write_atomically(&self.path, contents),
            Some(old) if old.is_symlink() || old.len() == 0 => {
                Ok(fs_err::write(&self.path, contents)?)
            }
            Some(old) => files::replace(&self.path, |file| {
                file.set_permissions(old.permissions())?;
                file.write_all(contents)
            }),
        }
    }
}

pub fn contains(bytes: &[u8], words: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(words)
}

/// Whether a JSON index starts with its `format`, and then has this key.
pub fn is_index_of(head: &[u8], key: &str) -> bool {
    let text = String::from_utf8_lossy(head);
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    words.next() == Some("format") && words.next() == Some(key)
}
