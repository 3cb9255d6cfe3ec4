//! `rollback`: undoes a stack's last switch.

use super::Context;
use crate::base::error::Result;
use crate::store::{Installed, Selection};

/// What was current before, and what is now.
pub fn run(context: &Context) -> Result<[Selection; 2]> {
    let store = &context.store;
    let before = store.selection(store.stack());
    store.roll_back(context.observer)?;
    let now = store.selection(store.stack());
    for installed in now.values().filter_map(|entry| Installed::open(store.root().join(entry)).ok())
    {
        if context.records().has_failed(&installed.manifest) {
            context.observer.warn(format!(
                "the proof of {} has failed since it was current",
                installed.manifest.entry
            ));
        }
    }
    super::modules::refresh(context);
    Ok([before, now])
}
