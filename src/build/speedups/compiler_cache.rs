//! Compiles through ccache or sccache.

use std::path::PathBuf;

use crate::base::process::Environment;
use crate::build::workspace::Workspace;

/// ccache or sccache.
#[derive(Debug, Clone)]
pub struct CompilerCache {
    pub program: PathBuf,
    /// The user's own cache directory, as builds have a home of their own.
    pub user_cache: PathBuf,
}

impl CompilerCache {
    /// Lets the cache match compilations across build directories.
    pub(in crate::build) fn configure(&self, environment: &mut Environment, workspace: &Workspace) {
        let defaults = [
            ("CCACHE_DIR", self.user_cache.join("ccache")),
            ("SCCACHE_DIR", self.user_cache.join("sccache")),
        ];
        for (name, dir) in defaults {
            environment.entry(name.into()).or_insert_with(|| dir.into());
        }
        environment.insert("CCACHE_BASEDIR".into(), workspace.root().into());
        environment.insert("CCACHE_NOHASHDIR".into(), "1".into());
    }

    /// Puts the cache in front of `CC` and `CXX`.
    pub(in crate::build) fn wrap_compilers(&self, environment: &mut Environment) {
        for name in ["CC", "CXX"] {
            if let Some(compiler) = environment.get_mut(std::ffi::OsStr::new(name)) {
                *compiler = format!("{} {}", self.program.display(), compiler.display()).into();
            }
        }
    }
}
