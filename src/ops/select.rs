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
    let mut all = store.builds_of(&wanted.name)?;
    if !store.stack().is_default() {
        let stack = of_stack(context)?;
        all.retain(|build| stack.iter().any(|member| member.prefix == build.prefix));
        if all.is_empty() {
            return Err(Error::refused(format!(
                "{selector} is not in the stack `{}`",
                store.stack()
            ))
            .hint(format!(
                "it holds {}",
                text::list(stack.iter().map(|member| &member.manifest.name))
            )));
        }
    }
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
    let chosen =
        named.map_or_else(|| in_named_stacks(context, &builds), |named| Ok(Some(named)))?;
    chosen.or_else(|| best(context, &builds)).ok_or_else(|| {
        let entry = &builds[0].manifest.entry;
        Error::failed(format!("{entry} is installed, but its proof failed")).hint(format!(
            "`buildhpc verify {selector}` tries again; to use it anyway, give its full name"
        ))
    })
}

/// Where no build is current, the named stacks' choice stands if they agree.
fn in_named_stacks(context: &Context, builds: &[Installed]) -> Result<Option<Installed>> {
    let store = &context.store;
    if builds.iter().any(|build| store.is_current(build)) || !store.stack().is_default() {
        return Ok(None);
    }
    let choice = |stack| {
        let selection = store.selection(&stack);
        let build = builds
            .iter()
            .find(|build| selection.values().any(|entry| entry == build.manifest.entry.as_str()))?;
        Some((stack, build))
    };
    let choices: Vec<_> = store.stack_names().into_iter().filter_map(choice).collect();
    if choices.windows(2).any(|pair| pair[0].1.prefix != pair[1].1.prefix) {
        return Err(Error::refused(format!(
            "the stacks have different builds of {}",
            builds[0].manifest.name
        ))
        .details(choices.iter().map(|(stack, build)| format!("{stack}: {}", build.manifest.entry)))
        .hint("name one with `--stack`"));
    }
    Ok(choices.first().map(|(_, build)| (*build).clone()))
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

/// The builds that are current in the stack, and all that they need.
fn of_stack(context: &Context) -> Result<Vec<Installed>> {
    let store = &context.store;
    let entries = store.selection(store.stack()).into_values();
    let roots: Vec<Installed> =
        entries.map(|entry| Installed::open(store.root().join(entry))).collect::<Result<_>>()?;
    if roots.is_empty() {
        let names = store.stack_names();
        return Err(Error::refused(format!(
            "there is no stack `{}` in {}",
            store.stack(),
            store.root().display()
        ))
        .hint(text::suggestion(store.stack().as_str(), names.iter().map(|name| name.as_str()))));
    }
    Ok(and_their_needs(context, roots))
}

/// Each once, after what it needs. A need that is gone is left out.
fn and_their_needs(context: &Context, roots: Vec<Installed>) -> Vec<Installed> {
    let needs =
        roots.iter().flat_map(|root| &root.manifest.needs).filter_map(|need| need.entry.as_ref());
    let mut all: Vec<Installed> =
        needs.filter_map(|entry| context.store.open(entry).ok()).collect();
    all.extend(roots);
    all.sort_by_key(|installed| (installed.manifest.needs.len(), installed.manifest.entry.clone()));
    all.dedup_by(|a, b| a.prefix == b.prefix);
    all
}

/// What the selectors match, with all that it needs. With none: the named stack, else the whole store.
pub fn several(context: &Context, selectors: &[String]) -> Result<Vec<Installed>> {
    if selectors.is_empty() && !context.store.stack().is_default() {
        return of_stack(context);
    }
    let roots: Vec<Installed> = match selectors {
        [] => all(context),
        _ => selectors
            .iter()
            .map(|selector| matching(context, selector))
            .collect::<Result<Vec<_>>>()?
            .concat(),
    };
    Ok(and_their_needs(context, roots))
}

/// As `several`, for handing on: never empty, and without the builds whose proof has failed.
pub fn sound(context: &Context, selectors: &[String]) -> Result<Vec<Installed>> {
    let mut entries = several(context, selectors)?;
    entries.iter().try_for_each(Installed::check_unmoved)?;
    let failed: Vec<_> =
        entries.extract_if(.., |entry| context.records().has_failed(&entry.manifest)).collect();
    let names = text::list(failed.iter().map(|entry| &entry.manifest.entry));
    if !failed.is_empty() && (entries.is_empty() || !selectors.is_empty()) {
        return Err(Error::failed(format!("the proof of {names} has failed"))
            .hint("`buildhpc verify` tries again; to leave it out, name the others in full"));
    } else if !failed.is_empty() {
        context.observer.warn(format!("left out, as their proof has failed: {names}"));
    }
    if entries.is_empty() {
        return Err(Error::refused(format!(
            "nothing is installed in {}",
            context.store.root().display()
        ))
        .hint("run `buildhpc install`, or name another `--store`"));
    }
    Ok(entries)
}
