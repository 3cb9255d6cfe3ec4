//! The variables that put an install to use. Libraries are found by RPATH, so
//! `LD_LIBRARY_PATH` is not among them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::base::process::Environment;
use crate::base::text::quote;
use crate::store::Installed;

/// Each search path, and the folder below a prefix that belongs on it.
const SEARCH_PATHS: [(&str, &str); 4] = [
    ("PATH", "bin"),
    ("MANPATH", "share/man"),
    ("PKG_CONFIG_PATH", "lib/pkgconfig"),
    ("CMAKE_PREFIX_PATH", ""),
];

#[derive(serde::Serialize)]
pub struct Variables {
    /// Folders for the front of each search path.
    pub prepend: BTreeMap<&'static str, Vec<PathBuf>>,
    pub set: BTreeMap<String, String>,
}

impl Variables {
    /// For an install followed by what it needs.
    pub fn of(stack: &[Installed]) -> Self {
        let folders = |below: &str| -> Vec<PathBuf> {
            let all = stack
                .iter()
                .map(|installed| installed.prefix.join(below).components().collect::<PathBuf>());
            all.filter(|folder| folder.is_dir()).collect()
        };
        let prepend = SEARCH_PATHS.into_iter().map(|(name, below)| (name, folders(below)));
        Self {
            prepend: prepend.filter(|(_, folders)| !folders.is_empty()).collect(),
            set: stack.iter().rev().flat_map(|installed| installed.manifest.env.clone()).collect(),
        }
    }

    /// Lines for a POSIX shell.
    pub fn script(&self) -> String {
        let prepended = self.prepend.iter().map(|(name, folders)| {
            // An empty element keeps man's own folders; elsewhere it would mean the current folder.
            let rest = if *name == "MANPATH" {
                format!(":${{{name}:-}}")
            } else {
                format!("${{{name}:+:${name}}}")
            };
            format!("export {name}={}\"{rest}\"\n", quote(&joined(folders).to_string_lossy()))
        });
        prepended
            .chain(self.set.iter().map(|(name, value)| format!("export {name}={}\n", quote(value))))
            .collect()
    }

    pub fn apply(&self, environment: &mut Environment) {
        for (name, folders) in &self.prepend {
            prepend(environment, name, folders);
        }
        if self.prepend.contains_key("MANPATH") && std::env::var_os("MANPATH").is_none() {
            environment.entry("MANPATH".into()).or_default().push(":");
        }
        environment.extend(self.set.iter().map(|(name, value)| (name.into(), value.into())));
    }
}

pub fn prepend(environment: &mut Environment, name: &str, folders: &[PathBuf]) {
    let rest = environment.remove(std::ffi::OsStr::new(name)).filter(|rest| !rest.is_empty());
    let all: Vec<PathBuf> = folders.iter().cloned().chain(rest.map(PathBuf::from)).collect();
    environment.insert(name.into(), joined(&all));
}

fn joined(folders: &[PathBuf]) -> OsString {
    folders.iter().map(|folder| folder.as_os_str()).collect::<Vec<_>>().join(":".as_ref())
}
