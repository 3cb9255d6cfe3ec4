//! `cache push`: signs installs, with all that they need, into a cache's folder.

use std::path::Path;

use super::{Context, select};
use crate::base::error::Result;
use crate::store::PADDED_LENGTH;
use crate::store::cache::{self, Pushed, SigningKey};

pub fn run(
    context: &Context,
    folder: &Path,
    selectors: &[String],
    key: &Path,
) -> Result<Vec<Pushed>> {
    let key = SigningKey::read(key)?;
    let entries = select::sound(context, selectors)?;
    let waiting = |holder| {
        context.observer.note(format!("waiting for {holder}, which is pushing to this cache"))
    };
    let pushed = cache::push(folder, &entries, &key, context.jobs(), waiting)?;
    let tightest = pushed.iter().filter_map(|pushed| pushed.description.room).min();
    if let Some(room) = tightest.filter(|room| *room < PADDED_LENGTH) {
        context.observer.note(format!(
            "these fit store paths of up to {room} bytes; a stack built with `--relocatable` fits {PADDED_LENGTH}"
        ));
    }
    Ok(pushed)
}
