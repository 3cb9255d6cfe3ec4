//! The site's module tool, and the modules that were loaded for a build.

use crate::base::process::Environment;

#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Loaded {
    /// As `--module` takes them.
    pub names: Vec<String>,
}

impl Loaded {
    pub fn for_this_run() -> Self {
        Self::default()
    }

    /// Gives a clean environment what the modules' programs need.
    pub fn apply(&self, _environment: &mut Environment) {}
}
