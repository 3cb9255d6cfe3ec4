//! One try at a package: unpack, run its steps, check the result and publish it.

use std::path::Path;

use super::flat::FlatBuild;
use super::package::{Job, step_failure};
use super::pauses::Pauses;
use super::workspace::Workspace;
use super::{dates, environment, finish};
use crate::base::error::{Error, Kind, Result};
use crate::base::lease::Lease;
use crate::base::process::{Command, Ending, Environment};
use crate::base::text;
use crate::plan::{DESTDIR, Phase, Step};
use crate::recipe::schema::System;
use crate::source;
use crate::store::{Making, Staging};

pub(super) struct Attempt<'a> {
    job: &'a Job<'a>,
    workspace: &'a mut Workspace,
    environment: Environment,
    with_tricks: bool,
    /// Whether a failure could be the fault of a speed-up.
    pub used_a_trick: bool,
    flat: Option<FlatBuild<'a>>,
}

impl<'a> Attempt<'a> {
    pub fn new(job: &'a Job<'a>, workspace: &'a mut Workspace, with_tricks: bool) -> Self {
        let environment =
            environment::for_build(job.run.plan, job.package, job.build, workspace.root());
        let environment = job.run.spelling.environment(environment);
        // A resumed tree has already failed without them.
        let with_tricks = with_tricks && workspace.steps_done == 0;
        Self { job, workspace, environment, with_tricks, used_a_trick: false, flat: None }
    }

    pub fn run(&mut self, lease: &Lease) -> Result<()> {
        let job = self.job;
        if !self.with_tricks {
            self.wait_for_all_needs()?;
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

    fn wait_for_all_needs(&self) -> Result<()> {
        self.job.wait_for(self.job.package.needs.iter().map(|need| &need.name))
    }

    fn unpack(&self) -> Result<()> {
        let (job, tree) = (self.job, self.workspace.tree());
        let source = &job.build.source;
        job.begin("unpack")?;
        let archive = job
            .run
            .materials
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
        let words = self.job.run.spelling.words(words);
        Command::from_words(words, self.environment.clone()).in_folder(self.workspace.tree())
    }

    fn run_step(&self, phase: Phase, command: &Command) -> Result<()> {
        self.job.begin(phase.name())?;
        let log = self.job.log(phase.name());
        judge(phase, command.run_logged(&log), &log)
    }

    fn prepare(&self, step: &Step) -> Result<()> {
        self.wait_for_all_needs()?;
        self.run_step(step.phase, &self.command(&step.words))
    }

    fn configure(&mut self, step: &Step) -> Result<()> {
        let (job, command) = (self.job, self.command(&step.words));
        let may_start_early = self.with_tricks && job.build.shortcuts && self.is_automake();
        let pauses =
            may_start_early.then(|| Pauses::insert(job, self.workspace)).transpose()?.flatten();
        let Some(mut pauses) = pauses else {
            self.wait_for_all_needs()?;
            return self.run_step(step.phase, &command);
        };
        self.used_a_trick = true;
        job.wait_for(pauses.needed_from_the_start())?;
        job.begin(step.phase.name())?;
        let log = job.log(step.phase.name());
        judge(step.phase, command.run_attended(&log, &mut || pauses.attend()), &log)
    }

    fn compile(&mut self, step: &Step) -> Result<()> {
        let job = self.job;
        self.wait_for_all_needs()?;
        if self.with_tricks && self.is_automake() {
            self.used_a_trick = true;
            job.begin(step.phase.name())?;
            let flat = FlatBuild::survey(job, self.workspace, &self.environment)?;
            if let Some(flat) = flat
                && flat.compile()?
            {
                self.flat = Some(flat);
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
        match self.flat.as_ref().filter(|_| words.starts_with(&["make".into(), "install".into()])) {
            Some(flat) => flat.install(&job.run.spelling.words(&words[1..]))?,
            // With no job slots: few install rules are safe to run at once.
            None => self.run_step(step.phase, &self.command(&words))?,
        }
        let making = Making { padded: job.run.spelling.is_padded(), ..Making::default() };
        job.admit(staging, making, |folder| {
            finish::tidy(folder, self.workspace.root(), &destdir, job.run.settings.jobs)
        })
    }
}

fn judge(phase: Phase, ending: Result<Ending>, log: &Path) -> Result<()> {
    match ending.map_err(|error| error.context(format!("{} failed", phase.name())))? {
        ending if ending.succeeded() => Ok(()),
        ending => Err(step_failure(phase.name(), ending, log)),
    }
}
