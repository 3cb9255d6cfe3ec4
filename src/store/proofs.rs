//! The files in which a store keeps proofs: `proofs/ENTRY/DATE.json`.

use std::path::{Path, PathBuf};

use super::{PROOFS, Store};
use crate::base::error::Result;
use crate::base::fs::files;
use crate::plan::EntryName;

/// `20261225T140801.860371Z.json`, perhaps with `~NUMBER` after the date.
fn is_named_as_proof(path: &Path) -> bool {
    let shape = files::file_name(path).replace(|c: char| c.is_ascii_digit(), "0");
    matches!(shape.strip_prefix("00000000T000000.000000Z"), Some(".json" | "~00000000.json"))
}

impl Store {
    pub fn proofs_dir(&self, entry: &EntryName) -> PathBuf {
        self.root.join(PROOFS).join(entry)
    }

    pub fn create_proofs_dir(&self, entry: &EntryName) -> Result<PathBuf> {
        self.create_dir(Path::new(PROOFS).join(entry))
    }

    /// The proofs that buildhpc filed for an entry.
    pub(super) fn proof_files(&self, entry: &EntryName) -> Result<Vec<PathBuf>> {
        let mut proofs = Vec::new();
        if files::is_real_dir(&self.root.join(PROOFS))? {
            for path in files::list_real(&self.proofs_dir(entry))? {
                if is_named_as_proof(&path) && files::is_real_file(&path)? {
                    proofs.push(path);
                }
            }
        }
        Ok(proofs)
    }
}
