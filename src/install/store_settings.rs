//! The settings that a store remembers for all its users: group, permissions and default stack.

use super::{Context, fetch_cuda, withholding};
use crate::base::error::{Error, Result};
use crate::base::process::Command;
use crate::base::text;
use crate::config::{StackName, StoreChanges};
use crate::environment::modulefile::Tree;
use crate::host;
use crate::store::StoreSettings;

/// The store's settings, with the changes that were asked for.
pub fn wanted(context: &Context, changes: &StoreChanges) -> Result<StoreSettings> {
    let mut settings = context.store.settings()?;
    settings.group = changes.group.as_deref().map(group_id).transpose()?.or(settings.group);
    settings.permissions = changes.permissions.or(settings.permissions);
    settings.ld_library_path = changes.ld_library_path.unwrap_or(settings.ld_library_path);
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

/// Refuses a name that is neither a stack of the store nor one of those about to be installed.
pub fn check_stack_name(context: &Context, name: &StackName, to_come: &[&StackName]) -> Result<()> {
    if name.is_default() || to_come.contains(&name) {
        return Ok(());
    }
    let stacks = context.store.stack_names()?;
    if stacks.contains(name) {
        return Ok(());
    }
    Err(Error::refused(format!("there is no stack `{name}` in {}", context.store.root().display()))
        .hint(text::suggestion(
            name.as_str(),
            stacks.iter().chain(to_come.iter().copied()).map(StackName::as_str),
        )))
}
