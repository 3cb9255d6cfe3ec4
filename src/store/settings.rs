//! What holds for a whole store, whoever runs the command. This is a stored format.

use serde::{Deserialize, Serialize};

use super::Store;
use crate::base::error::Result;
use crate::base::files;

const FORMAT: u32 = 1;
const FILE: &str = "store.json";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Whether modulefiles and `env` also set `LD_LIBRARY_PATH`.
    pub ld_library_path: bool,
}

impl Store {
    pub fn settings(&self) -> Result<Settings> {
        let path = self.root.join(FILE);
        if path.exists() { files::read_json(&path, FORMAT) } else { Ok(Settings::default()) }
    }
}
