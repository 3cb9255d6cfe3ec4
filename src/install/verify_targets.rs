//! Which installs `verify` proves, when it is given a package's name or none.
//!
//! A proof is about one MPI. Where a name could mean several builds, each gets a proof of its own.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, select};
use crate::base::error::{Error, Result};
use crate::config::Wanted;
use crate::plan::EntryName;
use crate::recipe::schema::Role;
use crate::store::{Installed, Selection};

/// The builds that users get, best claim first.
struct InUse {
    current: BTreeSet<EntryName>,
    needed_by_current: BTreeSet<EntryName>,
    in_other_stacks: BTreeSet<EntryName>,
}

impl InUse {
    fn of(context: &Context) -> Result<Self> {
        let store = &context.store;
        let current: BTreeSet<EntryName> = store.current()?.into_values().collect();
        // An entry that cannot be opened is reported where it is selected.
        let roots: Vec<Installed> =
            current.iter().filter_map(|entry| store.open(entry).ok()).collect();
        Ok(Self {
            needed_by_current: roots
                .iter()
                .flat_map(|root| root.manifest.dependency_entries())
                .cloned()
                .collect(),
            in_other_stacks: store
                .selections()?
                .into_values()
                .flat_map(Selection::into_values)
                .collect(),
            current,
        })
    }

    /// `builds` are one package's, newest first, and not empty.
    fn choose(&self, context: &Context, builds: &[Installed]) -> Result<Vec<Installed>> {
        for claim in [&self.current, &self.needed_by_current, &self.in_other_stacks] {
            let chosen: Vec<Installed> = builds
                .iter()
                .filter(|build| claim.contains(&build.manifest.entry))
                .cloned()
                .collect();
            if !chosen.is_empty() {
                return Ok(chosen);
            }
        }
        Ok(vec![select::newest_usable(context, builds)?.unwrap_or(&builds[0]).clone()])
    }
}

/// The roots of each proof.
pub fn named(context: &Context, selector: &str) -> Result<Vec<Vec<Installed>>> {
    let builds = InUse::of(context)?.choose(context, &select::matching(context, selector)?)?;
    Ok(builds.into_iter().map(|build| vec![build]).collect())
}

/// The MPIs of the project's `packages`, else of the stack, else of the store. With no MPI, every package.
pub fn by_default(context: &Context, packages: &[Wanted]) -> Result<Vec<Vec<Installed>>> {
    let mut all = select::several(context, &[])?;
    if all.is_empty() {
        return Err(Error::refused(format!(
            "nothing is installed in {}",
            context.store.root().display()
        ))
        .hint("run `buildhpc install openmpi`, or name another MPI with `--mpi PREFIX`"));
    }
    all.sort_by_key(|build| std::cmp::Reverse(build.since));
    let in_use = InUse::of(context)?;

    let mut of_project = BTreeSet::new();
    for selector in packages.iter().map(Wanted::to_string) {
        let builds: Vec<Installed> = all
            .iter()
            .filter(|build| select::is_match(&selector, &build.manifest))
            .cloned()
            .collect();
        if !builds.is_empty() {
            for Installed { manifest, .. } in in_use.choose(context, &builds)? {
                of_project.extend(manifest.dependency_entries().chain([&manifest.entry]).cloned());
            }
        }
    }
    let is_mpi = |build: &Installed| build.manifest.role == Some(Role::Mpi);
    let of_stack = in_use.current.union(&in_use.needed_by_current).cloned().collect();
    for entries in [of_project, of_stack] {
        let mpis =
            all.iter().filter(|build| is_mpi(build) && entries.contains(&build.manifest.entry));
        let groups: Vec<Vec<Installed>> = mpis.map(|mpi| vec![mpi.clone()]).collect();
        if !groups.is_empty() {
            return Ok(groups);
        }
    }

    let has_mpi = all.iter().any(is_mpi);
    let mut by_name: BTreeMap<_, Vec<Installed>> = BTreeMap::new();
    for build in all.into_iter().filter(|build| is_mpi(build) || !has_mpi) {
        by_name.entry(build.manifest.name.clone()).or_default().push(build);
    }
    let mut chosen = Vec::new();
    for builds in by_name.values() {
        chosen.extend(in_use.choose(context, builds)?);
    }
    Ok(into_groups(chosen))
}

/// Sorts installs into as few proofs as possible: each has at most one MPI, and one build of a package.
pub fn into_groups(roots: Vec<Installed>) -> Vec<Vec<Installed>> {
    #[derive(Default)]
    struct Group {
        roots: Vec<Installed>,
        names: BTreeSet<String>,
        mpi: Option<std::ffi::OsString>,
    }
    let mut groups: Vec<Group> = Vec::new();
    for root in roots {
        let name = root.manifest.name.to_string();
        let mpi =
            root.manifest.mpi_prefix().and_then(|prefix| prefix.file_name()).map(ToOwned::to_owned);
        let fits = |group: &Group| {
            !group.names.contains(&name)
                && (mpi.is_none() || group.mpi.is_none() || group.mpi == mpi)
        };
        let index = groups.iter().position(fits).unwrap_or(groups.len());
        if index == groups.len() {
            groups.push(Group::default());
        }
        let group = &mut groups[index];
        group.mpi = group.mpi.take().or(mpi);
        group.names.insert(name);
        group.roots.push(root);
    }
    groups.into_iter().map(|group| group.roots).collect()
}
