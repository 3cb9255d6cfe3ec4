//! `default-stack`: names the stack that modules, `current` and bare package names follow.

use super::{Context, modules, withholding};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::config::StackName;

/// Refuses a name that is neither a stack of the store nor one of those about to be installed.
pub fn check_name(context: &Context, name: &StackName, to_come: &[&StackName]) -> Result<()> {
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

pub fn set(context: &Context, name: &StackName) -> Result<()> {
    if context.store.default_stack()? == *name {
        return Ok(());
    }
    check_name(context, name, &[])?;
    withholding::mark_store(&context.store)?;
    context.store.set_default_stack(name, context.observer)?;
    modules::update(context)
}
