//! Collects the checks of one proof, and grants levels on their evidence alone.

use std::collections::BTreeMap;

use super::nodes::Cluster;
use super::tables::Table;
use super::{Check, DataPath, FORMAT, Machine, Proof, Status, Transport, Trial, path};
use crate::base::name::PackageName;
use crate::base::text;
use crate::config::Level;
use crate::host;
use crate::site::launcher::Mpi;

#[derive(Default)]
pub(super) struct Ledger {
    pub checks: Vec<Check>,
    pub warnings: Vec<String>,
    pub paths: Vec<DataPath>,
    pub benchmarks: Vec<Table>,
    pub libraries: BTreeMap<String, String>,
    pub cluster: Option<Cluster>,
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

    /// A slower path than is `offered` is a warning, and under `strict` a failure.
    pub fn record_path(&mut self, path: DataPath, offered: Transport, mpi: &Mpi, strict: bool) {
        let name = format!("{}, path", path.name);
        match path::shortfall(&path, offered, &mpi.environment) {
            Some(slow) if strict => {
                let failure = Failure::new(slow, "remove that setting, or leave `--strict` out");
                self.fail_blameless(
                    &name,
                    Failure { evidence: vec![text::list(&path.lanes)], ..failure },
                );
            }
            None if strict && path.transport.is_none() => {
                self.skip(&name, None, "this MPI does not report its transport");
            }
            slow => self.warnings.extend(slow),
        }
        self.paths.push(path);
    }

    pub fn has_failed(&self, level: Level) -> bool {
        self.checks.iter().any(|check| check.status == Status::Failed && check.level == Some(level))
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
        // On each ladder a level rests on the one before. A login node can climb the second alone.
        let ladders =
            [&[Level::Built, Level::Host, Level::Gpu][..], &[Level::MultiNode, Level::GpuDirect]];
        let is_reached = |level: &&Level| self.shown.contains(level) && !self.has_failed(**level);
        let levels: Vec<Level> = ladders
            .iter()
            .flat_map(|ladder| ladder.iter().take_while(is_reached))
            .copied()
            .collect();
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
            cluster: self.cluster,
        }
    }
}

#[derive(Debug, Clone, Default)]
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
