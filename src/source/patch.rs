//! Applies unified diffs, as `patch -p1` would, to files inside one source tree.

use std::path::{Path, PathBuf};

use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::plan::Patch;

/// Without what the editor that saved it has added: a CR on the header lines is not the source's.
pub fn patch_text(patch: &Patch) -> String {
    let text = patch.text.trim_start_matches('\u{feff}');
    let saved_with_crlf = text.lines().count() == text.matches("\r\n").count();
    if saved_with_crlf { text.replace("\r\n", "\n") } else { text.into() }
}

pub fn apply_patch(patch: &Patch, tree: &Path) -> Result<()> {
    apply(&patch_text(patch), tree).map_err(|error| {
        error
            .context(format!("patch {}", patch.name))
            .hint("make it again with `diff -u` against this release, or limit it with `when`")
    })
}

fn apply(text: &str, tree: &Path) -> Result<()> {
    let mut changed = 0;
    for change in PatchSet::parse_bytes(text.as_bytes(), ParseOptions::unidiff()) {
        let change = change.map_err(|error| Error::failed(error.to_string()))?;
        let hunks = change
            .patch()
            .as_text()
            .ok_or_else(|| Error::failed("binary patches are not supported"))?;
        let (name, exists) = match change.operation() {
            FileOperation::Create(name) => (name, false),
            FileOperation::Delete(name) | FileOperation::Modify { modified: name, .. } => {
                (name, true)
            }
            _ => return Err(Error::failed("renames and copies are not supported")),
        };
        let name = String::from_utf8_lossy(name);
        let file = inside(tree, &name)?;
        let before = if exists { fs_err::read(&file)? } else { Vec::new() };
        let after = diffy::apply_bytes(&before, hunks)
            .map_err(|error| Error::failed(format!("{name}: {error}")))?;
        if change.operation().is_delete() {
            fs_err::remove_file(&file)?;
        } else {
            fs_err::create_dir_all(file.parent().unwrap_or(tree))?;
            fs_err::write(&file, after)?;
        }
        changed += 1;
    }
    if changed == 0 { Err(Error::failed("it changes no file")) } else { Ok(()) }
}

fn inside(tree: &Path, name: &str) -> Result<PathBuf> {
    let file = tree.join(name.split_once('/').map_or(name, |(_, rest)| rest));
    let nearest = file.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(tree);
    let real_tree = fs_err::canonicalize(tree)?;
    if files::stays_inside(Path::new(name))
        && nearest.canonicalize().is_ok_and(|real| real.starts_with(real_tree))
    {
        Ok(file)
    } else {
        Err(Error::failed(format!("`{name}` leads out of the source tree")))
    }
}
