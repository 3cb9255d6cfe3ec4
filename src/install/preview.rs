//! `plan` and `lock`: the plan, with what the user should know of it, and nothing built.

use std::path::PathBuf;

use super::lock::Locking;
use super::order::Order;
use super::planner::IfAbsent;
use super::{Context, preflight, realise};
use crate::base::error::Result;
use crate::base::types::name::PackageName;
use crate::build;
use crate::plan::{Diagnostic, Plan, difference};
use crate::store::cache::Caches;

/// The plan, with what would stop it here among its obstacles. A script takes nothing from caches.
pub fn plan(context: &Context, order: &Order, with_caches: bool) -> Result<Plan> {
    let if_absent = if order.layer.fetch_cuda == Some(true) {
        IfAbsent::PretendToFetch
    } else {
        IfAbsent::Refuse
    };
    let locking = Locking::open(context, order)?;
    let caches =
        if with_caches { realise::open_caches(context, &order.layer)? } else { Caches::default() };
    let (mut plan, drift) = locking.plan(&locking.planner(if_absent, Some(&caches))?)?;
    explain(context, &mut plan, &caches, drift)?;
    if build::to_install(&plan).next().is_some() {
        plan.blockers.extend(preflight::store_fault(context.store.root(), 0));
        for problem in
            context.store.check_can_be_store().err().into_iter().flat_map(|error| error.problems)
        {
            plan.blockers
                .push(Diagnostic { text: problem.message, fix: problem.hints.into_iter().next() });
        }
    }
    Ok(plan)
}

/// Notes how the plan leaves its lock, and why no installed or cached build will do.
pub(super) fn explain(
    context: &Context,
    plan: &mut Plan,
    caches: &Caches,
    drift: Vec<String>,
) -> Result<()> {
    let mut notes: Vec<String> =
        drift.iter().map(|line| format!("the lock is out of date: {line}")).collect();
    for (package, build) in plan.to_build() {
        let installed = context.store.readable_builds_of(&package.name)?;
        let installed =
            installed.iter().map(|other| (&other.manifest.entry, other.manifest.identity.as_str()));
        notes.extend(difference::nearest(&build.identity, installed).map(|(entry, why)| {
            format!("{package} is rebuilt, as the installed {entry} has {why}")
        }));
        let cached =
            caches.builds_of(&package.name).map(|other| (&other.entry, other.identity.as_str()));
        notes.extend(match difference::nearest(&build.identity, cached) {
            Some((entry, why)) => Some(format!("the cached {entry} is not used, as it has {why}")),
            None => (!caches.is_empty()).then(|| format!("no cache holds {package}")),
        });
    }
    plan.notes.extend(notes);
    Ok(())
}

pub struct Locked {
    pub plan: Plan,
    pub changes: Vec<String>,
    /// Absent if the lock was up to date.
    pub written: Option<PathBuf>,
}

/// `update` names the packages to choose afresh; empty, it means all.
pub fn lock(context: &Context, order: &Order, update: Option<&[PackageName]>) -> Result<Locked> {
    let mut locking = Locking::open(context, order)?;
    update.map(|packages| locking.release(packages)).transpose()?;
    let caches = realise::open_caches(context, &order.layer)?;
    // Its version and path are part of the lock, so it must be the real one.
    let if_absent =
        if order.layer.fetch_cuda == Some(true) { IfAbsent::Fetch } else { IfAbsent::Refuse };
    let planner = locking.planner(if_absent, Some(&caches))?;
    let (plan, changes) = locking.plan(&planner)?;
    Ok(Locked { written: locking.save(&planner, &plan)?, plan, changes })
}
