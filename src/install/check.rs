//! `check`: compares entries with their records, or with a fresh build, and restores them.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Mutex;

use super::{Context, realise, rebuild, select};
use crate::base::error::{Error, Kind, Result};
use crate::base::fs::files;
use crate::base::parallel::lock;
use crate::build::{Rebuild, audit, checks};
use crate::config::PartialConfig;
use crate::output::check::Examined;
use crate::store::cache::Caches;
use crate::store::{BuildOrigin, Differences, Installed, Selection};

pub fn run(context: &Context, selectors: &[String]) -> Result<Vec<Examined>> {
    each(context, selectors, |installed| examine(context, installed))
}

/// With no selector, what cannot be opened is a finding too.
fn each(
    context: &Context,
    selectors: &[String],
    work: impl Fn(&Installed) -> Result<Examined>,
) -> Result<Vec<Examined>> {
    let store = &context.store;
    let mut found: Vec<Examined> =
        select::several(context, selectors)?.iter().map(work).collect::<Result<_>>()?;
    if selectors.is_empty() && store.stack().is_default() {
        let current = store.selections()?.into_values().flat_map(Selection::into_values);
        let mut entries: BTreeSet<String> = current.map(|entry| entry.to_string()).collect();
        entries.extend(store.prefixes()?.iter().map(|prefix| files::file_name(prefix)));
        for entry in entries {
            let faults = match store.has(&entry) {
                Ok(false) => vec![
                    "it is current, but gone from the store; run its `install` command again"
                        .into(),
                ],
                _ => as_faults(Installed::open(store.root().join(&entry)).map(drop))?,
            };
            found.extend((!faults.is_empty()).then(|| Examined {
                entry,
                faults,
                ..Examined::default()
            }));
        }
    }
    Ok(found)
}

/// An interruption is no finding.
fn as_faults(result: Result<()>) -> Result<Vec<String>> {
    match result {
        Ok(()) => Ok(Vec::new()),
        Err(error) if error.kind == Kind::Interrupted => Err(error),
        Err(error) => Ok(error
            .problems
            .into_iter()
            .flat_map(|p| [vec![p.message], p.details, p.hints].concat())
            .collect()),
    }
}

fn examine(context: &Context, installed: &Installed) -> Result<Examined> {
    let Installed { manifest, prefix, .. } = installed;
    let (mut files, mut differences) = (0, Differences::default());
    let mut faults = as_faults(installed.recorded_contents().and_then(|recorded| {
        files = recorded.count();
        differences = recorded.compare(&installed.contents_of(
            prefix,
            recorded.build_origin,
            context.jobs(),
        )?);
        Ok(())
    }))?;
    let links = select::with_dependencies(context, installed.clone())
        .and_then(|_| audit::linkage(prefix, manifest));
    faults.extend(as_faults(links.map(drop))?);
    Ok(Examined { entry: manifest.entry.to_string(), files, differences, faults, repaired: false })
}

/// Needs come first, so each entry is mended on sound ones.
pub fn repair(
    context: &Context,
    selectors: &[String],
    layer: &PartialConfig,
) -> Result<Vec<Examined>> {
    let caches = realise::open_caches(context, layer)?;
    let repair = |installed: &Installed| {
        let mut found = examine(context, installed)?;
        if !found.is_sound() {
            let blockers = as_faults(mend(context, installed, &found, layer, &caches))?;
            found.repaired = blockers.is_empty() && examine(context, installed)?.is_sound();
            found.faults.extend(blockers);
        }
        Ok(found)
    };
    let found = each(context, selectors, repair)?;
    if found.iter().any(|entry| entry.repaired) {
        super::modules::refresh(context);
    }
    Ok(found)
}

fn mend(
    context: &Context,
    installed: &Installed,
    found: &Examined,
    layer: &PartialConfig,
    caches: &Caches,
) -> Result<()> {
    let (store, jobs, entry) = (&context.store, context.jobs(), &installed.manifest.entry);
    installed.check_unmoved()?;
    installed.check_is_inside_store()?;
    let aside = store.place_to_set_aside(installed);
    let Differences { changed, missing, extra } = &found.differences;
    if !changed.is_empty() || !missing.is_empty() || installed.recorded_contents().is_err() {
        let take = |fresh: &Path, build_origin: BuildOrigin| {
            store.restore(installed, fresh, build_origin, &aside, jobs)
        };
        rebuild::run(context, installed, layer, caches, Some(Rebuild { entry, take: &take }))?;
    } else {
        store.set_aside(installed, extra, &aside)?;
        if select::with_dependencies(context, installed.clone()).is_err() {
            rebuild::run(context, installed, layer, caches, None)?;
        }
    }
    if aside.exists() {
        context
            .observer
            .note(format!("what was changed in or added to {entry} is now in {}", aside.display()));
    }
    checks::run_all(&installed.prefix, &installed.manifest, None)
}

/// Builds each again beside itself, and says how the installed files differ from the new ones.
pub fn rebuild(
    context: &Context,
    selectors: &[String],
    layer: &PartialConfig,
) -> Result<Vec<Examined>> {
    let jobs = context.jobs();
    let rebuild = |installed: &Installed| {
        let entry = &installed.manifest.entry;
        installed.check_unmoved()?;
        if installed.recorded_contents()?.build_origin.unpacked {
            context.observer.note(format!(
                "{entry} came from a cache, so its files may spell the store's path otherwise"
            ));
        }
        let found = Mutex::new(None);
        let take = |fresh: &Path, build_origin: BuildOrigin| {
            let fresh = installed.contents_of(fresh, build_origin, jobs)?;
            let differences =
                fresh.compare(&installed.contents_of(&installed.prefix, build_origin, jobs)?);
            *lock(&found) = Some((fresh.count(), differences));
            Ok(())
        };
        rebuild::run(
            context,
            installed,
            layer,
            &Caches::default(),
            Some(Rebuild { entry, take: &take }),
        )?;
        let (files, differences) = lock(&found)
            .take()
            .ok_or_else(|| Error::failed(format!("{entry} was not built again")))?;
        Ok(Examined {
            entry: entry.to_string(),
            files,
            differences,
            faults: Vec::new(),
            repaired: false,
        })
    };
    let entries: Vec<Installed> = selectors
        .iter()
        .map(|selector| select::to_examine(context, selector))
        .collect::<Result<_>>()?;
    entries.iter().map(rebuild).collect()
}
