//! One try at a package: unpack, run its steps, check the result and publish it.

use std::path::Path;

use super::package::{Job, step_failure};
use super::speedups::configure_overlap::ConfigureOverlap;
use super::speedups::parallel_automake::ParallelAutomake;
use super::workspace::Workspace;
use super::{dates, environment, finish};
use crate::base::error::{Error, Kind, Result};
use crate::base::fs::lease::Lease;
use crate::base::process::{Command, Environment, ExitStatus};
use crate::base::text;
use crate::plan::{DESTDIR, Phase, Step};
use crate::recipe::schema::System;
use crate::source;
use crate::store::{BuildOrigin, Staging};

pub(super) struct Attempt<'a> {
    job: &'a Job<'a>,
    workspace: &'a mut Workspace,
    environment: Environment,
    with_speedups: bool,
    /// Whether a failure could be the fault of a speed-up.
    pub used_speedups: bool,
    automake: Option<ParallelAutomake<'a>>,
}

impl<'a> Attempt<'a> {
    pub fn new(job: &'a Job<'a>, workspace: &'a mut Workspace, with_speedups: bool) -> Self {
        let environment =
            environment::for_build(job.run.plan, job.package, job.build, workspace.root());
        let environment = job.run.padding.environment(environment);
        // A resumed tree has already failed without them.
        let with_speedups = with_speedups && workspace.steps_done == 0;
        Self { job, workspace, environment, with_speedups, used_speedups: false, automake: None }
    }

    pub fn run(&mut self, lease: &Lease) -> Result<()> {
        let job = self.job;
        if !self.with_speedups {
            self.wait_for_all_dependencies()?;
        }
        if self.workspace.steps_done == 0 {
            self.unpack()?;
        }
        self.set_up_compiler_cache();
        let steps = job.build.procedure.steps.iter().enumerate().skip(self.workspace.steps_done);
        for (index, step) in steps {
            match step.phase {
                Phase::Prepare => self.prepare(step)?,
                Phase::Configure => self.configure(step)?,
                Phase::Compile => self.compile(step)?,
                Phase::Install => {
                    return self.install(
                        step,
                        job.run.store.stage(
                            &job.build.entry,
                            &job.prefix(),
                            lease,
                            job.run.observer,
                        )?,
                    );
                }
            }
            self.workspace.steps_done = index + 1;
        }
        Err(Error::failed("the plan has no install step"))
    }

    fn wait_for_all_dependencies(&self) -> Result<()> {
        self.job.wait_for(self.job.package.dependencies.iter().map(|dependency| &dependency.name))
    }

    fn unpack(&self) -> Result<()> {
        let (job, tree) = (self.job, self.workspace.tree());
        let source = &job.build.source;
        job.begin("unpack")?;
        let archive = job
            .run
            .inputs
            .downloads
            .get(&source.sha256)
            .ok_or_else(|| Error::failed("its source was not fetched"))?;
        let unpacked = job.run.unpacker.unpack(archive, source.inner.as_deref(), &tree);
        unpacked.map_err(|error| error.context(format!("cannot unpack {}", source.file_name())))?;
        if let Some(latest) = dates::bring_back(&tree)? {
            job.run.observer.warn(format!(
                "{}: its source is dated {}, but the clock says {}; if that is wrong, the clock is off",
                job.package,
                text::date(latest),
                text::date(std::time::SystemTime::now())
            ));
        }
        job.build.patches.iter().try_for_each(|patch| source::apply_patch(patch, &tree))
    }

    /// Automake's configure would record the cache as part of the compiler, in `mpicc` for one.
    /// So there it is the flat pass that uses it.
    fn set_up_compiler_cache(&mut self) {
        if let Some(cache) = &self.job.run.settings.compiler_cache {
            cache.configure(&mut self.environment, self.workspace);
            if !self.is_automake() {
                cache.wrap_compilers(&mut self.environment);
            }
        }
    }

    fn is_automake(&self) -> bool {
        self.job.build.procedure.system == System::Autotools
            && self.workspace.tree().join("Makefile.am").exists()
    }

    fn command(&self, words: &[String]) -> Command {
        let words = self.job.run.padding.words(words);
        Command::from_argv(words, self.environment.clone()).in_dir(self.workspace.tree())
    }

    fn run_step(&self, phase: Phase, command: &Command) -> Result<()> {
        self.job.begin(phase.name())?;
        let log = self.job.log(phase.name());
        judge(phase, command.run_logged(&log), &log)
    }

    fn prepare(&self, step: &Step) -> Result<()> {
        self.wait_for_all_dependencies()?;
        self.run_step(step.phase, &self.command(&step.words))
    }

    fn configure(&mut self, step: &Step) -> Result<()> {
        let (job, command) = (self.job, self.command(&step.words));
        let may_start_early = self.with_speedups && job.build.speedups && self.is_automake();
        let overlap = may_start_early
            .then(|| ConfigureOverlap::insert(job, self.workspace))
            .transpose()?
            .flatten();
        let Some(mut overlap) = overlap else {
            self.wait_for_all_dependencies()?;
            return self.run_step(step.phase, &command);
        };
        self.used_speedups = true;
        job.wait_for(overlap.needed_from_the_start())?;
        job.begin(step.phase.name())?;
        let log = job.log(step.phase.name());
        judge(step.phase, command.run_attended(&log, &mut || overlap.attend()), &log)
    }

    fn compile(&mut self, step: &Step) -> Result<()> {
        let job = self.job;
        self.wait_for_all_dependencies()?;
        if self.with_speedups && self.is_automake() {
            self.used_speedups = true;
            job.begin(step.phase.name())?;
            let automake = ParallelAutomake::scan(job, self.workspace, &self.environment)?;
            if let Some(automake) = automake
                && automake.compile()?
            {
                self.automake = Some(automake);
                return Ok(());
            }
        }
        let command = self.command(&step.words);
        match self.run_step(step.phase, &command.clone().job_slots(job.run.slots.pool())) {
            // A hand-written makefile may not be safe to run in parallel. Make goes on where it stopped.
            Err(error)
                if error.kind == Kind::Failed
                    && job.run.settings.jobs > 1
                    && !self.is_automake() =>
            {
                job.run.observer.note(format!("{}: trying again one job at a time", job.package));
                fs_err::rename(job.log(step.phase.name()), job.log("compile-in-parallel"))?;
                self.run_step(step.phase, &command)
            }
            other => other,
        }
    }

    fn install(&self, step: &Step, staging: Staging) -> Result<()> {
        let job = self.job;
        let destdir = staging.destdir().to_owned();
        let words: Vec<String> = step
            .words
            .iter()
            .map(|word| word.replace(DESTDIR, &destdir.to_string_lossy()))
            .collect();
        match self
            .automake
            .as_ref()
            .filter(|_| words.starts_with(&["make".into(), "install".into()]))
        {
            Some(automake) => automake.install(&job.run.padding.words(&words[1..]))?,
            // With no job slots: few install rules are safe to run at once.
            None => self.run_step(step.phase, &self.command(&words))?,
        }
        let build_origin =
            BuildOrigin { padded: job.run.padding.is_padded(), ..BuildOrigin::default() };
        job.finalize(staging, build_origin, |dir| {
            finish::tidy(dir, self.workspace.root(), &destdir, job.run.settings.jobs)
        })
    }
}

fn judge(phase: Phase, ending: Result<ExitStatus>, log: &Path) -> Result<()> {
    match ending.map_err(|error| error.context(format!("{} failed", phase.name())))? {
        ending if ending.succeeded() => Ok(()),
        ending => Err(step_failure(phase.name(), ending, log)),
    }
}
