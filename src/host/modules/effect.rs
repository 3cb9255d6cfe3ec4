//! What some modules add to an environment, apart from whatever the user's shell holds.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::process::Environment;
use crate::host::installation::is_system_dir;

/// The module tools' own records.
const BOOKKEEPING: [&str; 5] = ["_", "LMOD_", "MODULE", "LOADEDMODULES", "BASH_"];
/// The plan chooses the compilers and their flags.
const PLANNED: [&str; 8] = ["CC", "CXX", "FC", "F77", "F90", "CPP", "LIBS", "LD_PRELOAD"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Effect {
    #[serde(rename = "folders")]
    dirs: BTreeMap<String, Vec<PathBuf>>,
    values: BTreeMap<String, String>,
}

fn is_for_builds(name: &str) -> bool {
    !(BOOKKEEPING.iter().any(|start| name.starts_with(start))
        || PLANNED.contains(&name)
        || name.ends_with("FLAGS")
        || name.ends_with("_modshare"))
}

fn elements(environment: &Environment, name: &str) -> Vec<PathBuf> {
    let all = environment.get(OsStr::new(name)).into_iter().flat_map(std::env::split_paths);
    all.filter(|dir| dir.is_absolute()).collect()
}

/// Adds the directories that a search path lacks: after the build's own, and before the system's.
fn extend(environment: &mut Environment, name: &str, dirs: &[PathBuf]) {
    let mut all = elements(environment, name);
    let new: Vec<PathBuf> = dirs.iter().filter(|dir| !all.contains(dir)).cloned().collect();
    let place = all.iter().position(|dir| is_system_dir(dir)).unwrap_or(all.len());
    all.splice(place..place, new);
    if let Some(path) = std::env::join_paths(all).ok().filter(|path| !path.is_empty()) {
        environment.insert(name.into(), path);
    }
}

impl Effect {
    /// Takes in what loading one module changed.
    pub fn add(&mut self, before: &Environment, after: &Environment) {
        let changed = after.iter().filter(|(name, value)| before.get(*name) != Some(value));
        let as_text = changed.filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)));
        for (name, value) in as_text.filter(|(name, _)| is_for_builds(name)) {
            if name.ends_with("PATH") {
                let known = elements(before, name);
                let mut new = elements(after, name);
                // A toolkit's stubs would hide the driver.
                new.retain(|dir| {
                    !known.contains(dir) && !is_system_dir(dir) && !dir.ends_with("stubs")
                });
                self.dirs.entry(name.into()).or_default().splice(..0, new);
            } else {
                self.values.insert(name.into(), value.into());
            }
        }
    }

    /// A second call changes nothing.
    pub fn apply(&self, environment: &mut Environment) {
        for (name, value) in &self.values {
            environment.entry(name.into()).or_insert_with(|| value.into());
        }
        for (name, dirs) in &self.dirs {
            extend(environment, name, dirs);
        }
        // What is linked finds a module's libraries, such as its libstdc++, with nothing loaded.
        let libraries = self.dirs.get("LD_LIBRARY_PATH").map_or(&[][..], Vec::as_slice);
        let Some(flags) = environment.get_mut(OsStr::new("LDFLAGS")) else { return };
        for dir in libraries {
            let flag = format!("-Wl,-rpath,{}", dir.display());
            let is_one_word =
                !flag.contains(|c: char| c.is_whitespace() || "'\"$`;&|()\\".contains(c));
            if is_one_word && !flags.to_string_lossy().split(' ').any(|known| known == flag) {
                flags.push(format!(" {flag}"));
            }
        }
        extend(environment, "LD_RUN_PATH", libraries);
    }
}
