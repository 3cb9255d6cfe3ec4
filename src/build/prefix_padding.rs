//! Pads the store's path in a build's commands, so that the result can move to a longer path.

use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::base::process::Environment;
use crate::plan::Plan;
use crate::store::Store;

#[derive(Default)]
pub(super) struct PrefixPadding {
    /// Each of the plan's directories in the store, and its padded path.
    pairs: Vec<(String, String)>,
}

impl PrefixPadding {
    pub fn padded(plan: &Plan, store: &Store) -> Result<Self> {
        let padded = store.padded_root()?;
        let toolkit = plan.toolchain.cuda.iter().map(|cuda| &cuda.toolkit.root);
        let built = plan.packages.iter().filter(|package| package.build().is_some());
        let pair = |dir: &PathBuf| {
            let below = dir.strip_prefix(store.root()).ok()?;
            Some((dir.to_str()?.to_owned(), padded.join(below).to_str()?.to_owned()))
        };
        Ok(Self {
            pairs: built.map(|package| &package.prefix).chain(toolkit).filter_map(pair).collect(),
        })
    }

    pub fn is_padded(&self) -> bool {
        !self.pairs.is_empty()
    }

    pub fn text(&self, text: &str) -> String {
        self.pairs.iter().fold(text.to_owned(), |text, (plain, padded)| text.replace(plain, padded))
    }

    pub fn argv(&self, argv: &[String]) -> Vec<String> {
        argv.iter().map(|word| self.text(word)).collect()
    }

    pub fn path(&self, path: &Path) -> PathBuf {
        self.text(&path.to_string_lossy()).into()
    }

    pub fn environment(&self, environment: Environment) -> Environment {
        let pad = |value: std::ffi::OsString| {
            value.to_str().map(|text| self.text(text).into()).unwrap_or(value)
        };
        environment.into_iter().map(|(name, value)| (name, pad(value))).collect()
    }
}
