//! `gc`: removes what nobody asked for and nothing needs, and what killed runs left.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Context, remove};
use crate::base::error::Result;
use crate::base::files;
use crate::build::workspace;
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
    if dry_run {
        return find(context, old).map(|(_, collected)| collected);
    }
    context.build_root().iter().for_each(|root| workspace::sweep(root));
    store.with_room_to_remove(|| collect(context, old))
}

fn collect(context: &Context, old: bool) -> Result<Collected> {
    let lease = context.store.lease_for_collecting(context.observer)?;
    context.store.clear_abandoned_leases()?;
    let (entries, mut collected) = find(context, old)?;
    remove::in_order(context, &entries, || lease.check())?;
    for path in std::mem::take(&mut collected.leftovers) {
        lease.check()?;
        match if path.is_dir() { files::remove_tree(&path) } else { files::remove_file(&path) } {
            Ok(()) => collected.leftovers.push(path),
            Err(error) => {
                collected.bytes = collected.bytes.saturating_sub(size_of_tree(&path));
                context.observer.warn(format!("{error}; it may be for its owner's `gc` to remove"))
            }
        }
    }
    Ok(collected)
}

/// The entries that can go, dependants first, and all that would.
fn find(context: &Context, old: bool) -> Result<(Vec<Installed>, Collected)> {
    let store = &context.store;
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
    for stray in store.strays(&held).iter().filter(|stray| !leftovers.contains(stray)) {
        context.observer.note(format!(
            "{} has no manifest; delete it, unless it is your own work",
            stray.display()
        ));
    }
    let removed = entries.iter().map(|installed| installed.manifest.entry.clone()).collect();
    Ok((entries, Collected { removed, leftovers, bytes }))
}

fn size_of_tree(path: &Path) -> u64 {
    walkdir::WalkDir::new(path)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok())
        .map(|data| data.len())
        .sum()
}
