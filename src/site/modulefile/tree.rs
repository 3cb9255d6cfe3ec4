//! The folder of modulefiles. Each file is replaced whole, so a user may load one at any moment.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{File, SIGNATURE};
use crate::base::error::Result;
use crate::base::event::Observer;
use crate::base::files;
use crate::store::Store;

pub struct Tree {
    pub(super) folder: PathBuf,
}

pub struct Changes {
    write: BTreeMap<PathBuf, File>,
    remove: Vec<PathBuf>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.write.is_empty() && self.remove.is_empty()
    }
}

impl Tree {
    pub fn of(store: &Store) -> Self {
        Self { folder: store.root().join("modules") }
    }

    pub fn can_be_changed(&self) -> bool {
        let can_write =
            |folder: &Path| rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok();
        self.folder.parent().is_some_and(can_write)
            && (can_write(&self.folder) || !self.folder.exists())
    }

    /// All that it holds, but for what another run is writing.
    pub fn files(&self) -> Vec<PathBuf> {
        let all = walkdir::WalkDir::new(&self.folder).sort_by_file_name().into_iter().flatten();
        let paths = all.filter(|entry| !entry.file_type().is_dir()).map(|entry| entry.into_path());
        paths.filter(|path| !files::file_name(path).starts_with(".tmp")).collect()
    }

    /// What turns the folder into `wanted`. The files of the `unreadable` entries, which a newer
    /// buildhpc may have made, are left as they are.
    pub fn changes(&self, wanted: BTreeMap<PathBuf, File>, unreadable: &[String]) -> Changes {
        let mut changes = Changes { write: wanted, remove: Vec::new() };
        for file in self.files() {
            let Ok(path) = file.strip_prefix(&self.folder) else { continue };
            let Ok(text) = std::fs::read_to_string(&file) else {
                changes.write.remove(path);
                continue;
            };
            // An empty file is nobody's work.
            let is_ours = !file.is_symlink()
                && (text.contains(SIGNATURE) || text.is_empty())
                && !unreadable.iter().any(|name| text.contains(name));
            match changes.write.get(path) {
                Some(file) if is_ours && file.text != text => {}
                Some(_) => drop(changes.write.remove(path)),
                None if is_ours && !text.is_empty() => changes.remove.push(path.to_owned()),
                None => {}
            }
        }
        changes
    }

    /// A default is written after the modules and before any goes, so that it always names one.
    pub fn apply(&self, Changes { write, remove }: Changes, observer: &dyn Observer) -> Result<()> {
        let mut write = Vec::from_iter(write);
        write.sort_by_key(|(path, _)| (path.ends_with(".version"), path.components().count()));
        for (path, file) in &write {
            files::write_atomically(&self.folder.join(path), &file.text)?;
        }
        let warnings = write.into_iter().flat_map(|(_, file)| file.warnings);
        BTreeSet::from_iter(warnings).into_iter().for_each(|warning| observer.warn(warning));
        for path in remove {
            fs_err::remove_file(self.folder.join(&path))?;
            for folder in path.ancestors().skip(1) {
                // Only an empty folder goes.
                let _ = std::fs::remove_dir(self.folder.join(folder));
            }
        }
        Ok(())
    }
}
