//! Where each package of a run stands, for those that wait on it.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::base::error::{Error, Result};
use crate::base::event::BuildOutcome;
use crate::base::parallel::lock;
use crate::base::types::name::PackageName;
use crate::plan::Plan;

pub struct BuildStates {
    /// Packages that the run does not build are not listed.
    outcomes: Mutex<BTreeMap<PackageName, Option<BuildOutcome>>>,
    changed: Condvar,
    urgency: BTreeMap<PackageName, usize>,
}

impl BuildStates {
    pub fn new(plan: &Plan) -> Self {
        let mut urgency = BTreeMap::new();
        for package in plan.packages.iter().rev() {
            let own = *urgency.entry(package.name.clone()).or_insert(0);
            for dependency in &package.dependencies {
                let theirs = urgency.entry(dependency.name.clone()).or_insert(0);
                *theirs = (own + 1).max(*theirs);
            }
        }
        let outcomes = plan.to_install().map(|(package, _)| (package.name.clone(), None)).collect();
        Self { outcomes: Mutex::new(outcomes), changed: Condvar::new(), urgency }
    }

    /// The length of the longest chain of packages that wait on this one.
    pub fn urgency(&self, name: &PackageName) -> usize {
        self.urgency.get(name).copied().unwrap_or(0)
    }

    pub fn post(&self, name: &PackageName, outcome: BuildOutcome) {
        lock(&self.outcomes).insert(name.clone(), Some(outcome));
        self.changed.notify_all();
    }

    pub fn is_installed(&self, name: &PackageName) -> bool {
        matches!(lock(&self.outcomes).get(name), None | Some(Some(BuildOutcome::Installed)))
    }

    /// Whether the package ended without being installed.
    pub fn is_lost(&self, name: &PackageName) -> bool {
        matches!(
            lock(&self.outcomes).get(name),
            Some(Some(BuildOutcome::Failed | BuildOutcome::Abandoned))
        )
    }

    pub fn wait_for(&self, name: &PackageName) -> Result<()> {
        let waited = self
            .changed
            .wait_while(lock(&self.outcomes), |outcomes| outcomes.get(name) == Some(&None));
        drop(waited.unwrap_or_else(PoisonError::into_inner));
        if self.is_lost(name) {
            Err(Error::failed(format!("{name} was not built")))
        } else {
            Ok(())
        }
    }
}
