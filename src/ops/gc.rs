//! `gc`: removes what nobody asked for and nothing needs, and what killed runs left.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Context, remove};
use crate::base::error::Result;
use crate::base::files;
use crate::plan::EntryName;
use crate::store::Installed;

#[derive(Default, serde::Serialize)]
pub struct Collected {
    pub removed: Vec<EntryName>,
    pub leftovers: Vec<PathBuf>,
    pub bytes: u64,
}

/// With `old`, a build that was asked for goes too, unless a stack has it now or could roll back to it.
pub fn run(context: &Context, old: bool, dry_run: bool) -> Result<Collected> {
    let store = &context.store;
    if !store.root().exists() {
        return Ok(Collected::default());
    }
    let waiting = |holder| context.observer.note(format!("waiting for {holder}"));
    let start_collecting = || {
        store.use_reserve_if_full();
        let lease = store.lease_for_collecting(waiting)?;
        store.clear_abandoned_leases().map(|()| lease)
    };
    let _lease = (!dry_run).then(start_collecting).transpose()?;
    let held = store.held()?;
    let mut entries: Vec<Installed> =
        store.entries().into_iter().collect::<Result<_>>().map_err(|error| {
            error.context("nothing is collected, as what this entry needs is not known")
        })?;
    let mut kept: BTreeSet<String> = held.clone();
    for stack in store.stack_names() {
        kept.extend(
            store
                .selection(&stack)
                .into_values()
                .chain(store.previous_selection(&stack).into_values()),
        );
    }
    // Dependants first: so they keep their needs, and an interruption leaves nothing broken.
    entries.sort_by_key(|installed| std::cmp::Reverse(installed.manifest.needs.len()));
    entries.retain(|Installed { manifest, .. }| {
        let stays = kept.contains(manifest.entry.as_str())
            || (!old && store.was_asked_for(&manifest.entry));
        if stays {
            kept.extend(
                manifest.needs.iter().filter_map(|need| Some(need.entry.as_ref()?.to_string())),
            );
        }
        !stays
    });
    let leftovers = store.leftovers(&held);
    let bytes = entries
        .iter()
        .map(|installed| &installed.prefix)
        .chain(&leftovers)
        .map(|path| size_of_tree(path))
        .sum();
    if !dry_run {
        remove::in_order(context, &entries)?;
        for path in &leftovers {
            if path.is_dir() { files::remove_tree(path)? } else { files::remove_file(path)? }
        }
    }
    Ok(Collected {
        removed: entries.into_iter().map(|installed| installed.manifest.entry).collect(),
        leftovers,
        bytes,
    })
}

fn size_of_tree(path: &Path) -> u64 {
    walkdir::WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok())
        .map(|data| data.len())
        .sum()
}
