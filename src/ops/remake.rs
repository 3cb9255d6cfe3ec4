//! Makes an installed entry once more, from the lock that it keeps.

use super::making::{self, Maker};
use super::planning::{Guidance, IfAbsent, Planner};
use super::{Context, locking, preflight};
use crate::base::error::{Error, Result};
use crate::base::toml_file::TomlFile;
use crate::build::{self, Again};
use crate::config::project::Project;
use crate::config::{Folders, Layer, Request, StackName};
use crate::report::difference;
use crate::store::Installed;
use crate::store::cache::Caches;

/// Also makes those of its needs and build tools that are gone. With no `again`, only those.
/// Of `layer`, only where things come from and how they are built counts.
pub fn run(
    context: &Context,
    installed: &Installed,
    layer: &Layer,
    caches: &Caches,
    again: Option<Again>,
) -> Result<()> {
    let (entry, path) = (&installed.manifest.entry, installed.provenance());
    let otherwise = "`buildhpc remove` it, and install it again";
    let locked = locking::read(&path)?.get(&StackName::default()).ok_or_else(|| {
        Error::failed(format!("{entry} does not record how it was made")).hint(otherwise)
    })?;
    let asked = TomlFile::new(path.display().to_string(), &locked.stack.request.to_string());
    let request = Request {
        network: layer.network(),
        ..Project::parse(&asked, "/".as_ref())?.common.request()
    };
    super::modules::enter(context, &request)?;

    // The user's recipes may have changed since.
    let mut folders = Folders { recipes: Vec::new(), ..context.folders.clone() };
    // The files hold the store's path as it was spelled then, perhaps through a link.
    if let Some(store) = installed.manifest.prefix.parent() {
        folders.store = store.to_owned();
    }
    let context = &Context::new(folders, None, Some(context.jobs()), context.observer);
    let pins = locked.pins(&locked.stack.request);
    let absent = again.as_ref().map(|again| again.entry);
    let guidance = Guidance {
        recipes: locked.recipes,
        pins,
        cuda: None,
        is_binding: true,
        caches: Some(caches),
        absent,
    };
    let planner = Planner::new(context, &request, IfAbsent::Refuse, guidance)?;
    let plan = planner.plan()?;
    let identity = plan
        .get(&installed.manifest.name)
        .and_then(|package| package.build())
        .map_or("", |build| &build.identity);
    if let Some((_, why)) =
        difference::nearest(identity, [((), installed.manifest.identity.as_str())])
    {
        return Err(Error::failed(format!(
            "{entry} cannot be made again on this machine: it has {why}"
        ))
        .hint(otherwise));
    }
    if build::to_make(&plan).next().is_none() {
        return Ok(());
    }
    let making = installed.recorded_contents().map(|contents| contents.making).unwrap_or_default();
    if making.ignores_destdir && plan.to_build().any(|(_, build)| build.entry == *entry) {
        return Err(Error::failed(format!(
            "{entry} ignores DESTDIR, so building it again would overwrite it"
        ))
        .hint(otherwise));
    }
    let settings =
        build::Settings { relocatable: making.padded, ..making::build_settings(context, layer)? };
    preflight::refuse(making::obstacles(context, &plan, layer, &settings.build_root)?)?;
    let _hold = context.store.hold(making::entries_of(&plan), context.observer)?;
    Maker { context, planner: &planner, caches, settings: &settings }
        .make(plan, again, &|_| {})
        .map(drop)
}
