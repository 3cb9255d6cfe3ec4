//! Keeps the store's modulefiles in step with its entries and their proofs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::{files, text};
use crate::config::StackName;
use crate::ops::Context;
use crate::site::modulefile::{self, Offer, Standing, Tree};
use crate::store::Installed;

/// Another run may change the store while we write, so we look again afterwards.
const ROUNDS: usize = 4;

/// It never fails the command that calls it: the installs work without their modulefiles.
pub fn refresh(context: &Context) {
    refresh_without(context, &[]);
}

/// As if the `leaving` entries were gone already.
pub fn refresh_without(context: &Context, leaving: &[Installed]) {
    let tree = Tree::of(&context.store);
    if !tree.can_be_changed() {
        return;
    }
    if let Err(error) = bring_up_to_date(context, &tree, leaving) {
        context.observer.warn(format!("the modulefiles were not brought up to date: {error}"));
    }
}

fn bring_up_to_date(context: &Context, tree: &Tree, leaving: &[Installed]) -> Result<()> {
    let store = Digest::of(context.store.root().as_os_str().as_encoded_bytes());
    let memo = context.folders.cache.join("modules").join(store.short());
    let state = format!(
        "{} without {}",
        fingerprint(context, tree)?,
        text::list(leaving.iter().map(|build| &build.manifest.entry))
    );
    if std::fs::read_to_string(&memo).is_ok_and(|last| last == state) {
        return Ok(());
    }
    if changes(context, tree, leaving)?.is_empty() {
        let _ = files::write_atomically(&memo, state);
        return Ok(());
    }
    let _lease = context.store.lease("modules", |holder| {
        context.observer.note(format!("modulefiles: waiting for {holder}"))
    })?;
    for _ in 0..ROUNDS {
        let changes = changes(context, tree, leaving)?;
        if changes.is_empty() {
            break;
        }
        tree.apply(changes, context.observer)?;
    }
    Ok(())
}

/// Changes whenever the modulefiles might have to, and takes no reading of manifests or proofs.
fn fingerprint(context: &Context, tree: &Tree) -> Result<String> {
    let store = &context.store;
    let mut paths = files::matching(store.root(), "*/.buildhpc/manifest.json");
    paths.extend(tree.files().into_iter().chain(std::env::current_exe()));
    let modified = |path: &PathBuf| path.metadata().and_then(|data| data.modified()).ok();
    let times: Vec<_> = paths.iter().map(modified).collect();
    let proofs = files::matching(store.root(), "proofs/*/*.json");
    let (selection, settings) = (store.selection(&StackName::default()), store.settings()?);
    Ok(Digest::of(format!("{paths:?} {times:?} {proofs:?} {selection:?} {settings:?}")).to_string())
}

fn changes(context: &Context, tree: &Tree, leaving: &[Installed]) -> Result<modulefile::Changes> {
    let (mut readable, mut unreadable) = (BTreeMap::new(), Vec::new());
    for prefix in context.store.prefixes() {
        match Installed::open(prefix.clone()) {
            Ok(installed) => drop(readable.insert(installed.manifest.entry.clone(), installed)),
            Err(_) => unreadable.push(files::file_name(&prefix)),
        }
    }
    readable.retain(|entry, _| leaving.iter().all(|build| build.manifest.entry != *entry));
    // Not this command's stack: all the users of a store see the same modules.
    let selection = context.store.selection(&StackName::default());
    let is_current = |installed: &&Installed| {
        let manifest = &installed.manifest;
        selection.get(manifest.name.as_str()).is_some_and(|entry| entry == manifest.entry.as_str())
    };
    let current: Vec<&Installed> = readable.values().filter(is_current).collect();
    let standing = |installed: &Installed| {
        if is_current(&installed) {
            Standing::Current
        } else if current.iter().any(|root| root.manifest.needs_entry(&installed.manifest.entry)) {
            Standing::NeededByCurrent
        } else {
            Standing::Other
        }
    };
    let records = context.records();
    let offer = |installed: &Installed| {
        installed.check_unmoved().ok().filter(|()| !records.has_failed(&installed.manifest))?;
        let needs = installed.manifest.needs.iter().filter_map(|need| need.entry.as_ref());
        let stack = [Some(installed)].into_iter().chain(needs.map(|entry| readable.get(entry)));
        Some(Offer {
            stack: stack.map(Option::<&Installed>::cloned).collect::<Option<_>>()?,
            standing: standing(installed),
        })
    };
    let wanted =
        modulefile::files_for(&context.store, readable.values().filter_map(offer).collect())?;
    Ok(tree.changes(wanted, &unreadable))
}
