//! Turns a request into a `Plan`: exact versions, options, sources, commands and names.
//!
//! Nothing here does I/O. What must be looked up is asked of a `PlanProvider`.

pub mod difference;
mod entry_name;
mod expand;
mod identity;
pub mod lock;
mod own_source;
mod release;
mod resolve;
mod scopes;
mod settings;
mod steps;
#[cfg(test)]
mod tests;
pub mod toolchain;
mod types;
mod unsolvable;

pub use entry_name::EntryName;
pub use settings::check_setting;
pub use types::*;

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::types::digest::Digest;
use crate::base::types::name::PackageName;
use crate::base::types::range::VersionRange;
use crate::base::types::version::Version;
use crate::config::{Request, SchedulerName, SourceChoice};
use crate::recipe::schema::Release;
use crate::recipe::{Recipe, RecipeSet};

/// The planner's questions about the machine, the store and the network. The default answers are
/// those of a made-up machine, which can fetch anything and has nothing.
pub trait PlanProvider {
    /// The site's own copies of a package, best first.
    fn externals(&self, recipe: &Recipe) -> Result<Vec<External>>;
    /// An archive or directory that the user brought, as a download with its digest.
    fn own_source(&self, choice: &SourceChoice) -> Result<Source> {
        Err(Error::refused(format!("{} cannot be read here", choice.path.display())))
    }
    fn access(&self, _source: &Source) -> Access {
        Access::Possible
    }
    /// The sources that installed builds of a release were made from, newest first.
    fn installed_sources<'s>(
        &'s self,
        _name: &'s PackageName,
        _version: &'s Version,
    ) -> Box<dyn Iterator<Item = Digest> + 's> {
        Box::new(std::iter::empty())
    }
    fn is_installed(&self, _entry: &EntryName) -> bool {
        false
    }
    /// Whether a binary cache offers the entry.
    fn is_cached(&self, _entry: &EntryName) -> bool {
        false
    }
    fn pin(&self, _name: &PackageName) -> Option<&Pin> {
        None
    }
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
    /// The model of an Arm CPU.
    pub cpu: Option<String>,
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
    pub provider: &'a dyn PlanProvider,
}

pub fn make(inputs: &Inputs) -> Result<Plan> {
    settings::check_before_resolving(inputs)?;
    let own = own_source::gather(inputs)?;
    let resolution = resolve::resolve(inputs, &own)?;
    let mut plan = expand::expand(inputs, resolution)?;
    settings::check_all_took_effect(inputs, &plan)?;
    own_source::announce(&own, &mut plan);
    Ok(plan)
}

/// The conflict that rules a release out on this machine, else the versions that it needs of others.
pub fn terms_of(
    inputs: &Inputs,
    recipe: &Recipe,
    release: &Release,
) -> Result<Result<Vec<(PackageName, VersionRange)>, Diagnostic>> {
    let (source, _) = release::pin_source(inputs, recipe.name(), release);
    let evaluated = release::evaluate(inputs, recipe, release, source)?;
    let dependencies =
        evaluated.requirements.into_iter().map(|one| (one.dependency.name, one.range));
    Ok(evaluated.conflict.map_or_else(|| Ok(dependencies.collect()), Err))
}
