//! `mirror`: gathers a lock's sources; with no lock, a plan's and those of the build tools that
//! another host may lack.

use std::path::Path;

use super::Context;
use super::lock::Locking;
use super::order::Order;
use super::planner::IfAbsent;
use crate::base::error::{Error, Result};
use crate::base::fs::output_file::Overwrite;
use crate::base::types::name::PackageName;
use crate::base::types::version::Version;
use crate::plan::Source;
use crate::plan::lock::LockedStack;
use crate::recipe::Catalog;
use crate::source::{Fetcher, mirror};

pub struct Mirrored {
    pub name: PackageName,
    pub version: Version,
    pub source: Source,
}

pub fn run(
    context: &Context,
    order: &Order,
    dir: &Path,
    overwrite: Overwrite,
) -> Result<Vec<Mirrored>> {
    mirror::index_file(dir, overwrite)?;
    let locking = Locking::open(context, order)?;
    let mirrored = match locking.if_current() {
        Some(locked) => of_lock(context, order, locked)?,
        None => of_plan(context, &locking)?,
    };
    let fetcher = Fetcher::new(&context.dirs.cache, &order.request.network, context.observer);
    let downloads: Vec<_> = mirrored.iter().map(|package| fetcher.fetch(&package.source)).collect();
    Error::gather(downloads.iter().filter_map(|download| download.clone().err()))?;
    let sources = mirrored.iter().map(|package| &package.source);
    mirror::add(
        dir,
        overwrite,
        sources.zip(downloads.iter().flatten().map(|path| path.as_path())),
    )?;
    Ok(mirrored)
}

/// Nothing is planned, so this machine need not be like the lock's.
fn of_lock(context: &Context, order: &Order, locked: &LockedStack) -> Result<Vec<Mirrored>> {
    let catalog = Catalog::new(&context.dirs.recipes)?.with_locked(locked.recipes.clone());
    let mut mirrored = Vec::new();
    for (name, package) in locked.stack.package.iter().filter(|(_, package)| package.site.is_none())
    {
        if let Some(own) = order.request.sources.iter().rfind(|choice| choice.package == *name) {
            context
                .observer
                .note(format!("{name} is built from {}: take that along too", own.path.display()));
            continue;
        }
        let (source, version) = package
            .source_in(&catalog.load(name)?)
            .zip(package.version.clone())
            .ok_or_else(|| {
                Error::refused(format!("the recipe of {name} no longer has its locked source"))
                    .hint("undo that change, or accept it with `buildhpc lock`")
            })?;
        mirrored.push(Mirrored { name: name.clone(), version, source });
    }
    Ok(mirrored)
}

fn of_plan(context: &Context, locking: &Locking) -> Result<Vec<Mirrored>> {
    let planner = locking.planner(IfAbsent::Assume, None)?;
    let (plan, drift) = locking.plan(&planner)?;
    if !drift.is_empty() {
        context.observer.warn(
            "the lock is out of date, so this may not be what it needs; run `buildhpc lock` first"
                .into(),
        );
    }
    plan.notes.iter().for_each(|note| context.observer.note(note.clone()));
    let (plan, _) = planner.fetch(plan)?;
    let mirrored = plan.to_build().map(|(package, build)| Mirrored {
        name: package.name.clone(),
        version: build.version.clone(),
        source: build.source.clone(),
    });
    Ok(mirrored.collect())
}
