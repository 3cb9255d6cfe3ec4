//! Applies unified and git diffs, as `patch -p1` would, to files inside one source tree.
//!
//! What cannot be applied is refused, never left out.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};

use crate::base::error::{Error, Result};
use crate::base::fs::files;
use crate::base::process::interrupt;
use crate::base::text::input;
use crate::plan::Patch;

/// Undoes what an editor may have done: a byte-order mark, CRLF on every line, no final newline.
pub fn patch_text(patch: &Patch) -> String {
    let text = input::decode(patch.text.as_bytes());
    let saved_with_crlf = text.matches('\n').count() == text.matches("\r\n").count();
    let text = if saved_with_crlf { text.replace("\r\n", "\n") } else { text.into() };
    if text.ends_with('\n') { text } else { text + "\n" }
}

pub fn apply_patch(patch: &Patch, tree: &Path) -> Result<()> {
    let text = patch_text(patch);
    apply(&text, tree).map_err(|error| {
        error
            .context(format!("patch {}", patch.name))
            .details(
                text.contains("\r\n")
                    .then(|| "some of its lines end in CRLF, and others do not".into()),
            )
            .hint("make it again with `diff -u` against this release, or limit it with `when`")
    })
}

fn apply(text: &str, tree: &Path) -> Result<()> {
    let count = |start: &str| text.lines().filter(|line| line.starts_with(start)).count();
    if count("Binary files ") + count("GIT binary patch") > 0 {
        return Err(Error::failed("binary patches are not supported"));
    }
    let options =
        if count("diff --git ") > 0 { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let changes: Vec<_> = PatchSet::parse_bytes(text.as_bytes(), options)
        .collect::<Result<_, _>>()
        .map_err(|error| Error::failed(error.to_string()))?;
    let hunks = changes.iter().filter_map(|change| Some(change.patch().as_text()?.hunks().len()));
    if changes.is_empty() {
        return Err(Error::failed("it changes no file"));
    } else if hunks.sum::<usize>() != count("@@ -") {
        return Err(Error::failed(
            "some of its hunks belong to no file, or it mixes git's form with diff's",
        ));
    }
    changes
        .iter()
        .try_for_each(|change| interrupt::check().and_then(|()| apply_to_one_file(change, tree)))
}

fn apply_to_one_file(change: &FilePatch<[u8]>, tree: &Path) -> Result<()> {
    let hunks = change
        .patch()
        .as_text()
        .ok_or_else(|| Error::failed("binary patches are not supported"))?;
    let marked = |name: &[u8]| inside(tree, name, 1);
    let (from, to) = match change.operation() {
        FileOperation::Create(name) => (None, Some(marked(name)?)),
        FileOperation::Delete(name) => (Some(marked(name)?), None),
        FileOperation::Modify { original, modified } => {
            let new = marked(modified)?;
            let file =
                marked(original).ok().filter(|old| old.exists() && !new.exists()).unwrap_or(new);
            // This is how `diff -N` writes a new file.
            let is_new =
                !file.exists() && hunks.hunks().iter().all(|hunk| hunk.old_range().end() == 0);
            (Some(file.clone()).filter(|_| !is_new), Some(file))
        }
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            (Some(inside(tree, from, 0)?), Some(inside(tree, to, 0)?))
        }
    };
    let refuse = |why: &dyn std::fmt::Display| {
        let file = to.as_ref().or(from.as_ref()).and_then(|file| file.strip_prefix(tree).ok());
        Error::failed(format!("{}: {why}", file.unwrap_or(tree).display()))
    };
    let before = from.as_ref().map(fs_err::read).transpose()?.unwrap_or_default();
    let after = super::hunks::apply(&before, hunks.hunks()).map_err(|error| refuse(&error))?;
    let old_mode =
        from.as_ref().map(fs_err::metadata).transpose()?.map(|data| data.permissions().mode());
    let mode = match change.new_mode().filter(|mode| Some(*mode) != change.old_mode()) {
        None => old_mode.unwrap_or(0o644),
        Some(FileMode::Regular) => 0o644,
        Some(FileMode::Executable) => 0o755,
        Some(_) => return Err(refuse(&"a patch cannot make a link")),
    };
    match &to {
        None if !after.is_empty() => {
            return Err(refuse(&"it holds more than the patch would delete"));
        }
        None => {}
        Some(file) if to != from && file.metadata().is_ok_and(|data| data.len() > 0) => {
            return Err(refuse(&"it exists already"));
        }
        Some(file) => {
            fs_err::create_dir_all(file.parent().unwrap_or(tree))?;
            // An existing file may be read-only. The write reports any failure that matters.
            let _ = std::fs::set_permissions(file, PermissionsExt::from_mode(mode | 0o600));
            fs_err::write(file, after)?;
            fs_err::set_permissions(file, PermissionsExt::from_mode(mode))?;
        }
    }
    let is_copy = matches!(change.operation(), FileOperation::Copy { .. });
    Ok(from.as_ref().filter(|_| to != from && !is_copy).map_or(Ok(()), fs_err::remove_file)?)
}

/// The file of that name, without its first `dirs`, such as `a/`.
fn inside(tree: &Path, name: &[u8], dirs: usize) -> Result<PathBuf> {
    let name = String::from_utf8_lossy(name);
    let below = Path::new(name.splitn(dirs + 1, '/').last().unwrap_or_default());
    let file = tree.join(below);
    let nearest = file.ancestors().find(|path| path.symlink_metadata().is_ok()).unwrap_or(tree);
    let real_tree = fs_err::canonicalize(tree)?;
    if files::stays_inside(Path::new(&*name))
        && files::stays_inside(below)
        && nearest.canonicalize().is_ok_and(|real| real.starts_with(real_tree))
    {
        Ok(file)
    } else {
        Err(Error::failed(format!("`{name}` leads out of the source tree")))
    }
}
