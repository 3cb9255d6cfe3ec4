//! Collects the checks of one proof, and grants levels on their evidence alone.

use std::collections::BTreeMap;

use super::{Check, DataPath, FORMAT, Machine, Proof, Status, Trial, tables::Table};
use crate::base::name::PackageName;
use crate::config::Level;
use crate::host;

#[derive(Default)]
pub(super) struct Ledger {
    pub checks: Vec<Check>,
    pub warnings: Vec<String>,
    pub paths: Vec<DataPath>,
    pub benchmarks: Vec<Table>,
    pub libraries: BTreeMap<String, String>,
    /// Levels whose deciding check has passed. Any failure at that level still withholds it.
    pub shown: Vec<Level>,
    /// The package that the checks from here on are about.
    pub on_trial: Option<PackageName>,
}

impl Ledger {
    pub fn pass(&mut self, name: &str, level: impl Into<Option<Level>>, detail: impl Into<String>) {
        self.checks.push(Check::new(name, level.into(), Status::Passed, detail));
    }

    pub fn skip(&mut self, name: &str, level: impl Into<Option<Level>>, why: impl Into<String>) {
        self.checks.push(Check::new(name, level.into(), Status::Skipped, why));
    }

    pub fn fail(&mut self, name: &str, level: impl Into<Option<Level>>, failure: Failure) {
        let check = Check::new(name, level.into(), Status::Failed, failure.detail);
        self.checks.push(Check {
            fix: failure.fix,
            evidence: failure.evidence,
            package: self.on_trial.clone(),
            ..check
        });
    }

    /// A failure that says nothing against the install itself.
    pub fn fail_blameless(&mut self, name: &str, failure: Failure) {
        let on_trial = self.on_trial.take();
        self.fail(name, None, failure);
        self.on_trial = on_trial;
    }

    pub fn close(mut self, trial: &Trial) -> Proof {
        let required = trial.settings.required.clone();
        for level in required.iter().copied() {
            if self.checks.iter().all(|check| check.level != Some(level)) {
                let why = match level {
                    Level::MultiNode | Level::GpuDirect => "only this host was used",
                    _ => "there is no MPI to run",
                };
                self.skip(level.name(), level, why);
            }
        }
        let has_failed = |level: Level| {
            self.checks
                .iter()
                .any(|check| check.status == Status::Failed && check.level == Some(level))
        };
        // Each rests on the one before.
        let ladder = [Level::Built, Level::Host, Level::Gpu].into_iter();
        let levels: Vec<Level> =
            ladder.take_while(|level| self.shown.contains(level) && !has_failed(*level)).collect();
        let gpus = trial.host.gpus();
        Proof {
            format: FORMAT,
            subject: trial.subject.title.clone(),
            prefix: trial.subject.prefix.clone(),
            date: jiff::Timestamp::now(),
            level: levels.last().copied(),
            levels,
            required,
            checks: self.checks,
            warnings: self.warnings,
            paths: self.paths,
            benchmarks: self.benchmarks,
            machine: Machine {
                name: host::name(),
                kernel: host::kernel(),
                driver: gpus.driver.as_ref().map(ToString::to_string),
                gpus: gpus.devices.iter().map(|gpu| gpu.name.clone()).collect(),
            },
            libraries: self.libraries,
            changes: Vec::new(),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Failure {
    pub detail: String,
    pub fix: Option<String>,
    pub evidence: Vec<String>,
}

impl Failure {
    pub fn new(detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { detail: detail.into(), fix: Some(fix.into()), evidence: Vec::new() }
    }
}

impl From<crate::base::error::Error> for Failure {
    fn from(error: crate::base::error::Error) -> Self {
        let detail = error.to_string();
        let fix = error.problems.iter().flat_map(|problem| problem.hints.first()).next().cloned();
        Self {
            detail,
            fix,
            evidence: error.problems.into_iter().flat_map(|problem| problem.details).collect(),
        }
    }
}
