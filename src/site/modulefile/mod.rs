//! Modulefiles: Tcl for Environment Modules and Lua for Lmod, made from the store alone.

mod render;
mod tree;

pub use tree::{Changes, Tree};

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::runtime;
use super::shell::Variables;
use crate::base::error::Result;
use crate::base::version::Version;
use crate::recipe::schema::Role;
use crate::store::{Installed, Manifest, Store};
use render::{Language, Module};

/// Every file of ours holds this, and no other is ever changed or removed.
const SIGNATURE: &str = "Written by buildhpc, which will overwrite any change";
const SCRIPT: &str = "node-settings.sh";
const HASH_DIGITS: usize = 7;

/// An install that deserves a module.
pub struct Offer {
    /// It, then what it needs.
    pub stack: Vec<Installed>,
    pub standing: Standing,
}

/// Its claim to a short name, and to be the default. Stronger sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Current,
    NeededByCurrent,
    Other,
}

pub struct File {
    text: String,
    /// To be said when the file is written.
    warnings: Vec<String>,
}

/// `4.1.0-cuda10.2`
fn readable_version(manifest: &Manifest) -> String {
    let toolkit =
        toolkit_of(manifest).map(|(kind, version)| format!("-{kind}{}", version.series()));
    format!("{}{}", manifest.version, toolkit.unwrap_or_default().to_lowercase())
}

fn toolkit_of(manifest: &Manifest) -> Option<(&str, &Version)> {
    let rocm = manifest.rocm.as_ref().map(|rocm| ("ROCm", &rocm.toolkit.version));
    manifest.cuda.as_ref().map(|cuda| ("CUDA", &cuda.version)).or(rocm)
}

/// Every file that belongs below the store's folder of modules, by its path there.
pub fn files_for(store: &Store, mut offers: Vec<Offer>) -> Result<BTreeMap<PathBuf, File>> {
    // The first build of a package is its default, and the first of a version gets the short name.
    offers.sort_by_key(|offer| (offer.standing, std::cmp::Reverse(offer.stack[0].since)));
    let manifests = || offers.iter().map(|offer| &offer.stack[0].manifest);
    let mpis = manifests().filter(|manifest| manifest.role == Some(Role::Mpi));
    let mpis: BTreeSet<&str> = mpis.map(|manifest| manifest.name.as_str()).collect();
    let script = Tree::of(store).folder.join(SCRIPT);
    let plain = |text: String| File { text, warnings: Vec::new() };
    let (mut files, mut taken) = (BTreeMap::new(), BTreeSet::new());
    for (offer, manifest) in offers.iter().zip(manifests()) {
        let mut version = readable_version(manifest);
        if !taken.insert((&manifest.name, version.clone())) {
            version += &format!("-{}", &manifest.hash.short()[..HASH_DIGITS]);
        }
        let variables = Variables::of(store, &offer.stack)?;
        if !variables.runtime.wanted.is_empty() {
            files.insert(SCRIPT.into(), plain(format!("{}# {SIGNATURE}.\n", runtime::SCRIPT)));
        }
        let module = Module::new(&offer.stack, &variables, &mpis, &script);
        for language in [Language::Tcl, Language::Lua] {
            let folder = PathBuf::from(language.name()).join(manifest.name.as_str());
            // Both tools read this form, whatever their age.
            let default =
                format!("#%Module1.0\n# {SIGNATURE}.\nset ModulesVersion \"{version}\"\n");
            files.entry(folder.join(".version")).or_insert_with(|| plain(default));
            let file = File { text: module.render(language)?, warnings: module.warnings() };
            files.insert(folder.join(format!("{version}{}", language.suffix())), file);
        }
    }
    Ok(files)
}
