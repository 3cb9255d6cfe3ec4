//! The variables that put an install to use. Libraries are found by RPATH, so
//! `LD_LIBRARY_PATH` is among them only in a store that asks for it.

mod dialect;

pub use dialect::Shell;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::runtime::Runtime;
use crate::base::error::{Error, Result};
use crate::base::process::Environment;
use crate::base::text::quote;
use crate::config::ModuleChoice;
use crate::recipe::schema::Role;
use crate::store::{Installed, Store};

/// Each search path, and the directory below a prefix that belongs on it.
const SEARCH_PATHS: [(&str, &str); 4] = [
    ("PATH", "bin"),
    ("MANPATH", "share/man"),
    ("PKG_CONFIG_PATH", "lib/pkgconfig"),
    ("CMAKE_PREFIX_PATH", ""),
];
const LIBRARY_PATH: (&str, &str) = ("LD_LIBRARY_PATH", "lib");
/// They would point an install of ours at another Open MPI's files.
pub const REDIRECTS: [&str; 5] =
    ["OPAL_PREFIX", "OPAL_LIBDIR", "PMIX_INSTALL_PREFIX", "PRTE_PREFIX", "OMPI_PRTERUN"];

/// A batch shell is not always a login shell, and then has no `module` function.
const FIND_MODULE_COMMAND: &str = r#"if ! command -v module >/dev/null 2>&1; then
    for file in "${MODULESHOME:-}/init/sh" /etc/profile.d/*modules.sh /etc/profile.d/*lmod.sh; do
        if [ -r "$file" ]; then . "$file" && break; fi
    done
fi
is_loaded() { case :${LOADEDMODULES:-}: in *:"$1":* | *:"$1"/*) ;; *) false ;; esac; }
"#;

pub struct Variables {
    /// Directories for the front of each search path.
    pub prepend: BTreeMap<&'static str, Vec<PathBuf>>,
    pub set: BTreeMap<String, String>,
    pub unset: Vec<String>,
    /// The site's modules that the build used. They are loaded before all else.
    pub modules: Vec<ModuleChoice>,
    pub runtime: Runtime,
}

impl Variables {
    /// For installs followed by what they need. It holds for every node.
    pub fn of(store: &Store, stack: &[Installed]) -> Result<Self> {
        let dirs = |below: &str| -> Vec<PathBuf> {
            let all = stack
                .iter()
                .map(|installed| installed.prefix.join(below).components().collect::<PathBuf>());
            all.filter(|dir| dir.is_dir()).collect()
        };
        let libraries = store.settings()?.ld_library_path.then_some(LIBRARY_PATH);
        let paths = SEARCH_PATHS.into_iter().chain(libraries);
        let prepend = paths.map(|(name, below)| (name, dirs(below)));
        let has_mpi = stack.iter().any(|installed| installed.manifest.role == Some(Role::Mpi));
        Ok(Self {
            prepend: prepend.filter(|(_, dirs)| !dirs.is_empty()).collect(),
            set: stack.iter().rev().flat_map(recipe_variables).collect(),
            unset: REDIRECTS.into_iter().filter(|_| has_mpi).map(String::from).collect(),
            modules: modules_of(stack),
            runtime: Runtime::of(stack),
        })
    }

    /// Settles what depends on the node, given our environment with the site's modules loaded.
    pub fn on_this_node(mut self, mut environment: Environment) -> Self {
        self.unset_and_set(&mut environment);
        self.runtime.apply(&mut environment);
        let ours: Environment = std::env::vars_os().collect();
        let changed = environment.iter().filter(|(name, value)| ours.get(*name) != Some(value));
        self.set.extend(changed.filter_map(|(name, value)| {
            Some((shell_name(name)?, value.to_string_lossy().into_owned()))
        }));
        let gone = ours.keys().filter(|name| !environment.contains_key(*name));
        self.unset = gone.filter_map(|name| shell_name(name)).collect();
        self
    }

    /// Lines for a shell to evaluate.
    pub fn script(&self, shell: Shell) -> Result<String> {
        let unfit = self.set.iter().filter(|(_, value)| !shell.can_hold(value));
        Error::gather(unfit.map(|(name, _)| {
            Error::refused(format!(
                "the value of {name} holds a line break or control character that this shell cannot be given"
            ))
            .hint("`buildhpc exec` can pass it; or change it in the recipe's [env]")
        }))?;
        Ok(self.lines(shell))
    }

    fn lines(&self, shell: Shell) -> String {
        let unset = self.unset.iter().map(|name| shell.unset(name));
        let set = self.set.iter().map(|(name, value)| shell.set(name, value));
        let prepend = |(name, dirs): (&&str, &Vec<PathBuf>)| {
            shell.prepend(name, &joined(dirs).to_string_lossy())
        };
        unset.chain(set).chain(self.prepend.iter().map(prepend)).collect()
    }

    /// POSIX shell lines that need nothing from the node that wrote them.
    pub fn for_a_job(&self) -> String {
        let load = |ModuleChoice { name, replaces }: &ModuleChoice| {
            let new = quote(name);
            let action = match replaces.as_deref().map(quote) {
                Some(old) => format!(
                    "if is_loaded {old}; then module swap {old} {new}; else module load {new}; fi"
                ),
                None => format!("module load {new}"),
            };
            format!("is_loaded {new} || {action}\n")
        };
        let mut lines: String = self.modules.iter().map(load).collect();
        if !lines.is_empty() {
            // The module tools' own scripts read variables that are not set.
            lines = format!(
                "flags=$-\nset +u\n{FIND_MODULE_COMMAND}{lines}case $flags in *u*) set -u ;; esac\n"
            );
        }
        lines + &self.lines(Shell::Posix) + &self.runtime.script()
    }

    fn unset_and_set(&self, environment: &mut Environment) {
        environment.retain(|name, _| self.unset.iter().all(|gone| name != gone.as_str()));
        environment.extend(self.set.iter().map(|(name, value)| (name.into(), value.into())));
    }

    pub fn apply(&self, environment: &mut Environment) {
        self.unset_and_set(environment);
        let has_manuals =
            environment.get(OsStr::new("MANPATH")).is_some_and(|path| !path.is_empty());
        for (name, dirs) in &self.prepend {
            prepend(environment, name, dirs);
        }
        if self.prepend.contains_key("MANPATH") && !has_manuals {
            environment.entry("MANPATH".into()).or_default().push(":");
        }
    }
}

/// With the store's own path, where the build spelled it through a padding link.
fn recipe_variables(installed: &Installed) -> Vec<(String, String)> {
    let store = |prefix: &PathBuf| format!("{}/", prefix.parent().unwrap_or(prefix).display());
    let (as_built, plain) = (store(&installed.manifest.prefix), store(&installed.prefix));
    let variables = installed.manifest.env.iter();
    variables.map(|(name, value)| (name.clone(), value.replace(&as_built, &plain))).collect()
}

/// Packages that were planned together differ only in whether they used the toolkit's module.
pub fn modules_of(stack: &[Installed]) -> Vec<ModuleChoice> {
    let lists = stack.iter().rev().map(|installed| &installed.manifest.modules);
    let fullest = lists.max_by_key(|modules| modules.len());
    fullest.into_iter().flatten().filter_map(|module| module.parse().ok()).collect()
}

/// The environment can hold names, such as those of exported functions, that no shell can assign.
fn shell_name(name: &OsStr) -> Option<String> {
    let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    name.to_str().filter(is_plain).map(String::from)
}

pub fn prepend(environment: &mut Environment, name: &str, dirs: &[PathBuf]) {
    let rest = environment.remove(OsStr::new(name)).filter(|rest| !rest.is_empty());
    let all: Vec<PathBuf> = dirs.iter().cloned().chain(rest.map(PathBuf::from)).collect();
    environment.insert(name.into(), joined(&all));
}

fn joined(dirs: &[PathBuf]) -> OsString {
    dirs.iter().map(|dir| dir.as_os_str()).collect::<Vec<_>>().join(":".as_ref())
}
