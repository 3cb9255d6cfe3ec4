//! What holds for a whole store, whoever runs the command. This is a stored format.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Store;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::config::Permissions;

const FORMAT: u32 = 1;
const FILE: &str = "store.json";
const OWN_NAMES: [&str; 9] = [
    super::reserve::FILE,
    "current",
    "generations",
    "modules",
    "proofs",
    "set-aside",
    "stacks",
    "toolkits",
    "unasked",
];
/// On a folder, it hands the folder's group to all that is made in it.
const SETGID: u32 = 0o2000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Whether modulefiles and `env` also set `LD_LIBRARY_PATH`.
    pub ld_library_path: bool,
    pub group: Option<u32>,
    pub permissions: Option<Permissions>,
}

impl Store {
    pub fn settings(&self) -> Result<Settings> {
        let path = self.root.join(FILE);
        if path.exists() { files::read_json(&path, FORMAT) } else { Ok(Settings::default()) }
    }

    /// A new group or mode is given to all that the store holds.
    pub fn change_settings(&self, settings: &Settings) -> Result<()> {
        let before = self.settings()?;
        if before == *settings {
            return Ok(());
        }
        let shares_anew =
            (before.group, before.permissions) != (settings.group, settings.permissions);
        fs_err::create_dir_all(&self.root)?;
        if shares_anew {
            // The store may be a folder such as /opt, where much is not ours.
            let ours =
                OWN_NAMES.iter().map(|name| self.root.join(name)).filter(|folder| folder.exists());
            ours.chain(self.prefixes()).try_for_each(|tree| share(&tree, usize::MAX, settings))?;
            share(&self.root, 0, settings)?;
        }
        let mut document = serde_json::json!(settings);
        document["format"] = FORMAT.into();
        let path = self.root.join(FILE);
        files::write_json(&path, &document)?;
        share(&path, 0, settings)?;
        self.adopt_permissions()
    }

    /// Makes this process create files as the store wants them, whatever the user's umask.
    pub fn adopt_permissions(&self) -> Result<()> {
        if let Some(permissions) = self.settings()?.permissions {
            rustix::process::umask(rustix::fs::Mode::from_raw_mode(
                !permissions.of_folder() & 0o777,
            ));
        }
        Ok(())
    }

    /// Gives a tree the store's group and modes, so that they do not depend on who built it.
    pub(super) fn share(&self, tree: &Path) -> Result<()> {
        share(tree, usize::MAX, &self.settings()?)
    }
}

fn share(tree: &Path, depth: usize, settings: &Settings) -> Result<()> {
    let permissions = settings.permissions.unwrap_or_default();
    for entry in walkdir::WalkDir::new(tree).max_depth(depth) {
        let entry = entry?;
        let (path, data) = (
            entry.path(),
            if entry.depth() == 0 {
                fs_err::metadata(tree)?
            } else {
                fs_err::symlink_metadata(entry.path())?
            },
        );
        if let Some(group) = settings.group.filter(|group| *group != data.gid()) {
            let chown = if data.is_symlink() {
                std::os::unix::fs::lchown
            } else {
                std::os::unix::fs::chown
            };
            chown(path, None, Some(group)).map_err(|error| {
                Error::failed(format!("cannot give {} to group {group}: {error}", path.display()))
                    .hint("only a file's owner can, and only to a group that `id` lists")
            })?;
        }
        let mode = match data.is_dir() {
            true if settings.group.is_some() => permissions.of_folder() | SETGID,
            true => permissions.of_folder() | data.mode() & SETGID,
            false => permissions.of_file(data.mode()),
        };
        if !data.is_symlink() && mode != data.mode() & 0o7777 {
            fs_err::set_permissions(path, PermissionsExt::from_mode(mode))?;
        }
    }
    Ok(())
}
