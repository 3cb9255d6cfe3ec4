//! `gc`: removes what nobody asked for and nothing needs, and what killed runs left.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Context, remove};
use crate::base::error::{Error, Result};
use crate::build::workspace;
use crate::plan::EntryName;
use crate::store::{Installed, Leftover, Store};

#[derive(Default, serde::Serialize)]
pub struct Collected {
    pub removed: Vec<EntryName>,
    pub leftovers: Vec<PathBuf>,
    pub bytes: u64,
}

/// With `old`, a build that was asked for goes too, unless a stack has it now or could roll back to it.
pub fn run(context: &Context, old: bool, dry_run: bool) -> Result<Collected> {
    let store = &context.store;
    if !store.exists()? {
        return Ok(Collected::default());
    }
    if dry_run {
        let (entries, leftovers) = find(context, old)?;
        return Ok(describe(&entries, &leftovers));
    }
    context.build_root().iter().for_each(|root| workspace::sweep(root));
    store.with_room_to_remove(|| collect(context, old))
}

fn collect(context: &Context, old: bool) -> Result<Collected> {
    let lease = context.store.lease_for_collecting(context.observer)?;
    context.store.clear_abandoned_leases()?;
    let (entries, leftovers) = find(context, old)?;
    let mut collected = describe(&entries, &leftovers);
    remove::in_order(context, &entries, || lease.check())?;
    for leftover in &leftovers {
        lease.check()?;
        if let Err(error) = context.store.clear(leftover) {
            collected.leftovers.retain(|path| *path != leftover.path);
            context.observer.warn(format!("{error}; it may be for its owner's `gc` to remove"));
        }
    }
    let kept = entries
        .iter()
        .map(|installed| &installed.prefix)
        .chain(leftovers.iter().map(|left| &left.path));
    collected.bytes = collected.bytes.saturating_sub(kept.map(|path| size_of_tree(path)).sum());
    Ok(collected)
}

fn describe(entries: &[Installed], leftovers: &[Leftover]) -> Collected {
    let leftovers: Vec<PathBuf> = leftovers.iter().map(|leftover| leftover.path.clone()).collect();
    let trees = entries.iter().map(|installed| &installed.prefix).chain(&leftovers);
    Collected {
        removed: entries.iter().map(|installed| installed.manifest.entry.clone()).collect(),
        bytes: trees.map(|path| size_of_tree(path)).sum(),
        leftovers,
    }
}

/// The entries that can go, dependants first, and the leftovers.
fn find(context: &Context, old: bool) -> Result<(Vec<Installed>, Vec<Leftover>)> {
    let store = &context.store;
    let unknown =
        |error: Error| error.context("nothing is collected, as what must be kept is not known");
    let held = store.held().map_err(unknown)?;
    let mut entries: Vec<Installed> =
        store.entries()?.into_iter().collect::<Result<_>>().map_err(unknown)?;
    let mut kept = in_stacks(store).map_err(unknown)?;
    // Dependants first: so they keep their needs, and an interruption leaves nothing broken.
    entries.sort_by_key(|installed| std::cmp::Reverse(installed.manifest.dependencies.len()));
    let mut going = Vec::new();
    for installed in entries {
        let entry = &installed.manifest.entry;
        let stays = kept.contains(entry)
            || held.contains(entry.as_str())
            || (!old && store.is_explicit(entry)?)
            || installed.check_is_inside_store().is_err();
        if stays {
            kept.extend(installed.manifest.dependency_entries().cloned());
        } else {
            going.push(installed);
        }
    }
    let leftovers = store.leftovers(&held)?;
    for stray in store.strays(&held)? {
        if leftovers.iter().all(|leftover| leftover.path != stray) {
            context.observer.note(format!(
                "{} has no manifest; delete it, unless it is your own work",
                stray.display()
            ));
        }
    }
    Ok((going, leftovers))
}

/// What each stack has now, or can roll back to.
fn in_stacks(store: &Store) -> Result<BTreeSet<EntryName>> {
    let mut entries = BTreeSet::new();
    for (stack, selection) in store.selections()? {
        entries
            .extend(selection.into_values().chain(store.previous_selection(&stack)?.into_values()));
    }
    Ok(entries)
}

fn size_of_tree(path: &Path) -> u64 {
    walkdir::WalkDir::new(path)
        .follow_root_links(false)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.metadata().ok())
        .map(|data| data.len())
        .sum()
}
