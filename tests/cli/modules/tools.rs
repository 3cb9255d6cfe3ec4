//! The two module tools, as a user's shell has them.

use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tool {
    EnvironmentModules,
    Lmod,
}

impl Tool {
    /// Debian installs only one of the two at a time, so scripts/test unpacks the other in target/.
    pub fn program(self) -> PathBuf {
        if self == Self::Lmod {
            return "/usr/share/lmod/lmod/libexec/lmod".into();
        }
        let file = format!("usr/lib/{}-linux-gnu/modulecmd.tcl", std::env::consts::ARCH);
        let unpacked = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/environment-modules");
        Some(unpacked.join(&file)).filter(|path| path.exists()).unwrap_or(Path::new("/").join(file))
    }

    /// Lines for bash that define `module`, `loaded`, and `state`: the environment without the
    /// tools' own records.
    pub fn prelude(self, store: &Path, site_modules: &Path) -> String {
        let (variable, language) = match self {
            Self::EnvironmentModules => ("MODULES_CMD", "tcl"),
            Self::Lmod => ("LMOD_CMD", "lua"),
        };
        format!(
            r#"set -e
export {variable}={} MODULEPATH={}/modules/{language}:{}
module() {{ local code; code=$(${variable} bash "$@") && eval "$code"; }}
loaded() {{ echo "${{LOADEDMODULES:-}}"; }}
state() {{ env | grep -v -E '^(_ModuleTable|__LMOD_|__MODULES_|_=|(LOADEDMODULES|_LMFILES_)=$)' | sort; }}
"#,
            self.program().display(),
            store.display(),
            site_modules.display()
        )
    }
}
