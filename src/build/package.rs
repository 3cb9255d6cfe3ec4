//! One package's life in a run: lease, attempt, a plain second try, and the word to its dependants.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::attempt::Attempt;
use super::slots::{Slot, Urgency};
use super::workspace::Workspace;
use super::{Rebuild, Run};
use crate::base::error::{Error, Kind, Result};
use crate::base::event::{BuildOutcome, Event};
use crate::base::fs::files;
use crate::base::parallel::lock;
use crate::base::process::{ExitStatus, interrupt};
use crate::base::types::name::PackageName;
use crate::diagnose;
use crate::plan::{Build, Package, Phase};

/// A package being built, and the job slot that it holds while it is not waiting.
pub struct Job<'a> {
    pub run: &'a Run<'a>,
    pub package: &'a Package,
    pub build: &'a Build,
    slot: Mutex<Option<Slot>>,
}

/// Installs one package. Its error, if it has one of its own.
pub(super) fn install(run: &Run, package: &Package, build: &Build) -> Option<Error> {
    let job = Job { run, package, build, slot: Mutex::new(None) };
    // Dependants must hear of it even if this thread panics.
    let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.install()));
    let result = result.unwrap_or_else(|_| {
        Err(Error::failed("buildhpc itself failed").hint("please report this"))
    });
    job.give_up_slot();
    let outcome = match &result {
        Ok(()) => BuildOutcome::Installed,
        Err(_) if job.is_cancelled() => BuildOutcome::Abandoned,
        Err(_) => BuildOutcome::Failed,
    };
    run.observer.event(Event::Finished { package: package.name.clone(), outcome });
    run.states.post(&package.name, outcome);
    result.err().filter(|_| outcome == BuildOutcome::Failed).map(|error| error.context(package))
}

impl Job<'_> {
    fn install(&self) -> Result<()> {
        let Run { store, settings, observer, .. } = self.run;
        let (package, entry) = (self.package, &self.build.entry);
        let lease = store.lease(entry.as_str(), |holder| {
            observer.note(format!("{package}: waiting for {holder}, which is building it"))
        })?;
        if store.has(entry)? && self.rebuild().is_none() {
            return Ok(());
        }
        if let Some(archive) = self.run.inputs.archives.get(entry) {
            fs_err::create_dir_all(self.logs())?;
            return self.unpack_from_cache(archive, &lease);
        }
        let mut workspace = self.workspace()?;
        let mut with_speedups = !settings.plain;
        loop {
            let mut attempt = Attempt::new(self, &mut workspace, with_speedups);
            let Err(error) = attempt.run(&lease) else { return self.hand_over(workspace) };
            if error.kind == Kind::Interrupted || self.is_cancelled() {
                return Err(error);
            }
            lease.check()?;
            if !attempt.used_speedups {
                return Err(self.leave_for_next_run(workspace, error));
            }
            let logs = self.logs().with_file_name(format!("{entry}.first-try"));
            files::remove_tree(&logs)?;
            fs_err::rename(self.logs(), &logs)?;
            fs_err::create_dir_all(self.logs())?;
            observer.note(format!(
                "{package}: {error}; trying again without speed-ups (first logs: {})",
                logs.display()
            ));
            workspace = Workspace::fresh(&settings.build_root, &self.prefix())?;
            with_speedups = false;
        }
    }

    pub fn rebuild(&self) -> Option<&Rebuild<'_>> {
        self.run.inputs.rebuild.as_ref().filter(|rebuild| *rebuild.entry == self.build.entry)
    }

    /// As the build is told it.
    pub fn prefix(&self) -> PathBuf {
        self.run.padding.path(&self.package.prefix)
    }

    pub fn make_args(&self) -> Vec<String> {
        self.run.padding.words(&self.build.procedure.make_args)
    }

    /// Dependants need not wait while a large tree is deleted.
    fn hand_over(&self, workspace: Workspace) -> Result<()> {
        self.give_up_slot();
        self.run.states.post(&self.package.name, BuildOutcome::Installed);
        drop(workspace);
        Ok(())
    }

    fn workspace(&self) -> Result<Workspace> {
        let (root, prefix) = (&self.run.settings.build_root, &self.prefix());
        let resumed = Workspace::resume(root, prefix);
        match resumed
            .as_ref()
            .and_then(|workspace| self.build.procedure.steps.get(workspace.steps_done))
        {
            Some(step) => self.run.observer.note(format!(
                "{}: resuming at {}",
                self.package,
                step.phase.name()
            )),
            None => files::remove_tree(&self.logs())?,
        }
        fs_err::create_dir_all(self.logs())?;
        resumed.map_or_else(|| Workspace::fresh(root, prefix), Ok)
    }

    /// A tree is worth resuming once it is configured. Before that, a fresh start is cheap and safer.
    fn leave_for_next_run(&self, workspace: Workspace, error: Error) -> Error {
        if !workspace.tree().exists() {
            return error;
        }
        let next = self.build.procedure.steps.get(workspace.steps_done).map(|step| step.phase);
        let resumable =
            workspace.steps_done > 0 && matches!(next, Some(Phase::Compile | Phase::Install));
        let dir = workspace.keep(resumable);
        let kept = format!("build directory: {}", dir.display());
        error.details([if resumable {
            format!("{kept} (the next run resumes here; delete it to start afresh)")
        } else {
            kept
        }])
    }

    fn is_cancelled(&self) -> bool {
        interrupt::check().is_err()
            || self
                .package
                .dependencies
                .iter()
                .any(|dependency| self.run.states.is_lost(&dependency.name))
    }

    fn logs(&self) -> PathBuf {
        self.run.settings.logs.join(&self.build.entry)
    }

    pub fn log(&self, step: &str) -> PathBuf {
        self.logs().join(format!("{step}.log"))
    }

    pub fn urgency(&self) -> usize {
        self.run.states.urgency(&self.package.name)
    }

    /// Takes a job slot, unless one is held, and announces the step.
    pub fn begin(&self, step: &str) -> Result<()> {
        let mut slot = lock(&self.slot);
        if slot.is_none() {
            self.run
                .observer
                .event(Event::Waiting { package: self.package.name.clone(), on: None });
            *slot = Some(self.run.slots.acquire(Urgency::Step(self.urgency()))?);
        }
        self.announce(step);
        Ok(())
    }

    pub fn announce(&self, step: &str) {
        self.run
            .observer
            .event(Event::Step { package: self.package.name.clone(), step: step.into() });
    }

    pub fn give_up_slot(&self) {
        lock(&self.slot).take();
    }

    /// Holds a slot again, within the step that gave it up.
    pub fn retake_slot(&self) -> Result<()> {
        let mut slot = lock(&self.slot);
        if slot.is_none() {
            *slot = Some(self.run.slots.acquire(Urgency::Step(self.urgency()))?);
        }
        Ok(())
    }

    pub fn wait_for<'n>(
        &self,
        dependencies: impl IntoIterator<Item = &'n PackageName>,
    ) -> Result<()> {
        for dependency in
            dependencies.into_iter().filter(|dependency| !self.run.states.is_installed(dependency))
        {
            self.give_up_slot();
            self.run.observer.event(Event::Waiting {
                package: self.package.name.clone(),
                on: Some(dependency.clone()),
            });
            self.run.states.wait_for(dependency)?;
        }
        Ok(())
    }
}

/// The step, the lines that matter, the cause if it is a known one, and the log's path.
pub(super) fn step_failure(step: &str, ending: ExitStatus, log: &Path) -> Error {
    let open = || std::fs::File::open(log);
    let lines = open().and_then(diagnose::excerpt).unwrap_or_default();
    let mut error = Error::failed(format!("{step} failed: it {ending}"))
        .details(lines.iter().map(|line| format!("| {line}")));
    if let Some(diagnosis) =
        open().and_then(diagnose::diagnose).unwrap_or_default().into_iter().next()
    {
        error = error.details([format!("cause: {}", diagnosis.cause)]).hint(diagnosis.fix);
    }
    error.details([format!("log: {}", log.display())])
}
