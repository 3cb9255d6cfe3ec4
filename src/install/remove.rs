//! `remove`: takes entries out of the store, unless one that stays still needs them.

use std::collections::BTreeSet;

use super::{Context, select};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::plan::EntryName;
use crate::store::Installed;

pub fn run(context: &Context, selectors: &[String], all_matches: bool) -> Result<Vec<EntryName>> {
    let mut doomed: Vec<Installed> = Vec::new();
    for selector in selectors {
        let matches = select::matching(context, selector)?;
        if matches.len() > 1 && !all_matches {
            return Err(Error::refused(format!("{selector} matches {} installs", matches.len()))
                .details(matches.iter().map(|build| build.manifest.entry.to_string()))
                .hint("give one's full name, or add `--all`"));
        }
        doomed.extend(matches);
    }
    // Dependants first, so that an interruption leaves nothing broken.
    doomed.sort_by_key(|build| {
        (std::cmp::Reverse(build.manifest.dependencies.len()), build.manifest.entry.clone())
    });
    doomed.dedup_by(|a, b| a.prefix == b.prefix);
    let staying: Result<Vec<Installed>> = context.store.entries()?.into_iter().collect();
    let mut staying = staying.map_err(|error| {
        error.context("nothing is removed, as what this entry needs is not known")
    })?;
    let leaving: BTreeSet<&EntryName> = doomed.iter().map(|build| &build.manifest.entry).collect();
    staying.retain(|other| !leaving.contains(&other.manifest.entry));
    doomed.iter().try_for_each(Installed::check_is_inside_store)?;
    Error::gather(doomed.iter().filter_map(|build| still_needed(&build.manifest.entry, &staying)))?;
    context.store.with_room_to_remove(|| in_order(context, &doomed, || Ok(())))?;
    Ok(doomed.into_iter().map(|build| build.manifest.entry).collect())
}

/// Their modulefiles go first, so that none ever leads to an entry that is gone.
pub(super) fn in_order(
    context: &Context,
    builds: &[Installed],
    may_go_on: impl Fn() -> Result<()>,
) -> Result<()> {
    super::modules::refresh_without(context, builds);
    let removed =
        builds.iter().try_for_each(|build| may_go_on().and_then(|()| one(context, build)));
    super::modules::refresh(context);
    removed?;
    context.store.forget_empty_stacks(context.observer)
}

fn one(context: &Context, build: &Installed) -> Result<()> {
    let entry = &build.manifest.entry;
    let _lease = context.store.lease(entry.as_str(), |holder| {
        context.observer.note(format!("{entry}: waiting for {holder}"))
    })?;
    if context.store.has(entry)? { context.store.remove(build, context.observer) } else { Ok(()) }
}

fn still_needed(entry: &EntryName, staying: &[Installed]) -> Option<Error> {
    let dependants: Vec<&EntryName> = staying
        .iter()
        .filter(|other| other.manifest.depends_on(entry))
        .map(|other| &other.manifest.entry)
        .collect();
    (!dependants.is_empty()).then(|| {
        Error::refused(format!("{entry} is still needed by {}", text::list(dependants)))
            .hint("remove those first, or in the same command")
    })
}
