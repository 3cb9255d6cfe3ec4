//! Turns a request into a `Plan`: exact versions, options, sources, commands and names.
//!
//! Nothing here does I/O. What must be looked up is asked of a `Survey`.

mod expand;
mod identity;
pub mod lock;
mod release;
mod resolve;
mod settings;
mod steps;
pub mod toolchain;
mod types;
mod unsolvable;

pub use settings::check_setting;
pub use types::*;

use std::path::Path;

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::name::PackageName;
use crate::base::version::Version;
use crate::config::{Request, SchedulerName};
use crate::recipe::{Recipe, RecipeSet};

/// The planner's questions about the machine, the store and the network.
pub trait Survey {
    /// The site's own copies of a package, best first.
    fn site_copies(&self, recipe: &Recipe) -> Result<Vec<SiteCopy>>;
    fn access(&self, source: &Source) -> Access;
    /// The sources that installed builds of a release were made from, newest first.
    fn installed_sources(&self, name: &PackageName, version: &Version) -> Vec<Digest>;
    fn is_installed(&self, entry: &EntryName) -> bool;
    /// Whether a binary cache offers the entry.
    fn is_cached(&self, entry: &EntryName) -> bool;
    fn pin(&self, name: &PackageName) -> Option<&Pin>;
}

/// What a lock chose for a package. It is tried first, and gives way only to the request.
#[derive(Debug, Clone)]
pub struct Pin {
    pub version: Option<Version>,
    /// Absent for the site's own copy.
    pub source: Option<Digest>,
    /// What each option left on `auto` came to.
    pub options: std::collections::BTreeMap<String, crate::recipe::OptionValue>,
}

/// Whether a source can be had. Better sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Mirrored,
    Possible,
    Impossible,
}

/// What recipes may know of the machine's hardware.
#[derive(Debug, Clone, Default, serde::Serialize)]
pub struct Hardware {
    pub arch: String,
    pub infiniband: bool,
    pub mlx5: bool,
    pub driver: Option<Version>,
    pub scheduler: Option<SchedulerName>,
}

pub struct Inputs<'a> {
    pub request: &'a Request,
    pub recipes: &'a RecipeSet,
    pub toolchain: &'a Toolchain,
    pub hardware: &'a Hardware,
    pub store: &'a Path,
    pub survey: &'a dyn Survey,
}

pub fn make(inputs: &Inputs) -> Result<Plan> {
    settings::check_before_resolving(inputs)?;
    let resolution = resolve::resolve(inputs)?;
    let plan = expand::expand(inputs, resolution)?;
    settings::check_all_took_effect(inputs.request, &plan)?;
    Ok(plan)
}
