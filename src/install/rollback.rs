//! `rollback`: undoes a stack's last switch, and the modules' defaults with it.

use super::{Context, modules};
use crate::base::error::Result;
use crate::store::Selection;

/// What was current before, and what is now.
pub fn run(context: &Context) -> Result<[Selection; 2]> {
    let store = &context.store;
    let before = store.current()?;
    store.roll_back(context.observer)?;
    let now = store.current()?;
    for entry in now.values() {
        if context.records().standing_failure(&store.open(entry)?.manifest)?.is_some() {
            context.observer.warn(format!("the proof of {entry} has failed since it was current"));
        }
    }
    modules::refresh_after_rollback(context, &before);
    modules::explain_defaults(context, &before)?;
    Ok([before, now])
}
