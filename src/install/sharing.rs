//! Works out the store's settings: those that must hold for all its users.

use super::{Context, fetch_cuda, withholding};
use crate::base::error::{Error, Result};
use crate::base::process::Command;
use crate::config::PartialConfig;
use crate::environment::modulefile::Tree;
use crate::host;
use crate::store::StoreSettings;

/// The store's settings, with the changes that `layer` asks for.
pub fn wanted(context: &Context, layer: &PartialConfig) -> Result<StoreSettings> {
    let mut settings = context.store.settings()?;
    settings.group = layer.group.as_deref().map(group_id).transpose()?.or(settings.group);
    settings.permissions = layer.permissions.or(settings.permissions);
    settings.ld_library_path = layer.ld_library_path.unwrap_or(settings.ld_library_path);
    Ok(settings)
}

/// Marks the store, and gives it these settings.
pub fn apply(context: &Context, settings: &StoreSettings) -> Result<()> {
    let store = &context.store;
    withholding::mark_store(store)?;
    let modulefiles_and_toolkits = || {
        let mut paths = Tree::of(store).own_paths()?;
        paths.extend(fetch_cuda::own_files(store)?);
        Ok(paths)
    };
    let settings = StoreSettings { default_stack: store.default_stack()?, ..settings.clone() };
    store.change_settings(&settings, modulefiles_and_toolkits, context.observer)
}

/// Through getent, which also knows the groups of LDAP and its kin.
fn group_id(name: &str) -> Result<u32> {
    let by_name = || {
        let line =
            Command::new(host::find_program("getent")?).args(["group", "--", name]).output()?;
        line.split(':').nth(2)?.parse().ok()
    };
    name.parse().ok().or_else(by_name).ok_or_else(|| {
        Error::refused(format!("there is no group `{name}`"))
            .hint("`id -Gn` lists the groups that you are in")
    })
}
