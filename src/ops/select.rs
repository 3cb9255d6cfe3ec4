//! Finds the install that the user means. It reads the store, and never plans.

use super::Context;
use crate::base::error::{Error, Result};
use crate::base::{files, text};
use crate::config::Wanted;
use crate::store::Installed;

/// The builds that `PKG`, `PKG@VERSION` or an entry's full name matches, newest first. Never empty.
pub fn matching(context: &Context, selector: &str) -> Result<Vec<Installed>> {
    let store = &context.store;
    if let Some(prefix) =
        store.prefixes().into_iter().find(|prefix| files::file_name(prefix) == selector)
    {
        return Ok(vec![Installed::open(prefix)?]);
    }
    let absent =
        Error::refused(format!("{selector} is not installed in {}", store.root().display()));
    let Ok(wanted) = selector.parse::<Wanted>() else {
        return Err(absent.hint("`buildhpc list` shows what is"));
    };
    let all = store.builds_of(&wanted.name)?;
    let is_wanted = |build: &&Installed| {
        wanted.version.as_ref().is_none_or(|range| range.contains(&build.manifest.version))
    };
    let matches: Vec<Installed> = all.iter().filter(is_wanted).cloned().collect();
    match (&matches[..], &all[..]) {
        ([], []) => {
            Err(absent
                .hint(format!("run `buildhpc install {selector}`, or name another `--store`")))
        }
        ([], _) => Err(absent.hint(format!(
            "installed: {}",
            text::list(all.iter().map(|build| &build.manifest.entry))
        ))),
        _ => Ok(matches),
    }
}

/// The current build, else the newest whose proof has not failed.
fn best(context: &Context, builds: &[Installed]) -> Option<Installed> {
    let has_failed = |build: &&Installed| context.records().has_failed(&build.manifest);
    let current = builds.iter().find(|build| context.store.is_current(build));
    current.or_else(|| builds.iter().find(|build| !has_failed(build))).cloned()
}

/// For use. A build that failed its proof is given only to one who asks for it by its full name.
pub fn to_use(context: &Context, selector: &str) -> Result<Installed> {
    let builds = matching(context, selector)?;
    let named = builds.iter().find(|build| build.manifest.entry.as_str() == selector).cloned();
    named.or_else(|| best(context, &builds)).ok_or_else(|| {
        let entry = &builds[0].manifest.entry;
        Error::failed(format!("{entry} is installed, but its proof failed")).hint(format!(
            "`buildhpc verify {selector}` tries again; to use it anyway, give its full name"
        ))
    })
}

/// For a proof, which a failed build deserves too.
pub fn to_verify(context: &Context, selector: &str) -> Result<Installed> {
    let mut builds = matching(context, selector)?;
    Ok(best(context, &builds).unwrap_or_else(|| builds.swap_remove(0)))
}

/// An install, then the entries that it needs.
pub fn with_needs(context: &Context, installed: Installed) -> Result<Vec<Installed>> {
    installed.check_unmoved()?;
    let dependant = installed.manifest.entry.clone();
    let entries: Vec<_> =
        installed.manifest.needs.iter().filter_map(|need| need.entry.clone()).collect();
    let open = |entry| match context.store.has(entry) {
        true => context.store.open(entry),
        false => {
            Err(Error::failed(format!("{dependant} needs {entry}, which is gone from the store"))
                .hint("run its `install` command again"))
        }
    };
    [Ok(installed)].into_iter().chain(entries.iter().map(open)).collect()
}

/// Every entry that can be read. The others are warned of.
pub fn all(context: &Context) -> Vec<Installed> {
    let readable = |entry: Result<Installed>| {
        entry.inspect_err(|error| context.observer.warn(error.to_string())).ok()
    };
    context.store.entries().into_iter().filter_map(readable).collect()
}
