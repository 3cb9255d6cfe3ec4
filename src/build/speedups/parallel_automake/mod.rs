//! Builds all the directories of an automake package at once.
//!
//! Automake walks `SUBDIRS` one at a time, and most directories hold too few files to fill a machine.
//! Objects depend on nothing but sources, so every package has them compiled up front, and its own
//! `make` then finishes the job. A release marked `shortcuts` is also linked and installed directory
//! by directory, each as soon as those whose libraries it uses are done.

mod directories;
mod tasks;

use std::path::PathBuf;

use tracing::debug;

use crate::base::error::Result;
use crate::base::process::{Command, Environment, ExitStatus};
use crate::build::job::{Job, step_failure};
use crate::build::workspace::Workspace;
use crate::plan::Phase;
use crate::recipe::schema::System;
use directories::Dir;
use tasks::Task;

const RULES: &str = include_str!("../../../../data/flat.mk");
const QUICK_LIBTOOL: &str = include_str!("../../../../data/quick-libtool.sh");

pub(in crate::build) fn is_automake(job: &Job, workspace: &Workspace) -> bool {
    job.build.procedure.system == System::Autotools && workspace.tree().join("Makefile.am").exists()
}

pub(in crate::build) struct ParallelAutomake<'a> {
    job: &'a Job<'a>,
    environment: Environment,
    rules: PathBuf,
    quick_libtool: PathBuf,
    /// In the order in which plain make would finish them.
    dirs: Vec<Dir>,
}

impl<'a> ParallelAutomake<'a> {
    /// Makes every directory's generated sources, and learns what it builds. `None` if make cannot say.
    pub fn scan(
        job: &'a Job<'a>,
        workspace: &Workspace,
        environment: &Environment,
    ) -> Result<Option<Self>> {
        let (rules, quick_libtool) =
            (workspace.root().join("flat.mk"), workspace.root().join("quick-libtool.sh"));
        fs_err::write(&rules, RULES)?;
        fs_err::write(&quick_libtool, QUICK_LIBTOOL)?;
        let mut automake =
            Self { job, environment: environment.clone(), rules, quick_libtool, dirs: Vec::new() };
        let scan = automake.make_with_rules("buildhpc-survey").in_dir(workspace.tree());
        // Without all generated headers, a compiler might take a system header of the same name.
        let scanned = scan.run_logged(&automake.log())?.succeeded();
        let Some(dirs) = scanned.then(|| directories::read(&workspace.tree())).flatten() else {
            debug!(
                "{}: leaving it to plain make, as its directories cannot be listed",
                job.package
            );
            return Ok(None);
        };
        automake.dirs = dirs;
        Ok(Some(automake))
    }

    /// Not the compile step's log: errors here are often harmless, and would hide the real one.
    fn log(&self) -> PathBuf {
        self.job.log("flat-pass")
    }

    fn make(&self) -> Command {
        Command::from_argv(["make"], self.environment.clone())
    }

    fn make_with_rules(&self, goal: &str) -> Command {
        let command = self.make().args(["-f", "Makefile", "-f"]).arg(&self.rules).arg(goal);
        command.args(self.job.make_args()).job_slots(self.job.run.slots.pool())
    }

    fn objects_task(&self, dir: &Dir) -> Task {
        let command = (dir.objects > 0).then(|| {
            let mut command = self.make_with_rules("buildhpc-objects").arg("-k");
            if let Some(flags) = dir.pic_flags.as_ref().filter(|_| self.job.build.speedups) {
                command = command.arg(format!(
                    "BUILDHPC_LIBTOOL=/bin/sh {} '{flags}'",
                    self.quick_libtool.display()
                ));
            }
            if let Some(cache) = &self.job.run.options.compiler_cache {
                command = command.arg(format!("BUILDHPC_CACHE={}", cache.program.display()));
            }
            command
        });
        // An object may need a file that a later rule makes. The directory's own make gets to it.
        Task {
            dir: dir.path.clone(),
            command,
            after: Vec::new(),
            weight: dir.compile_weight,
            may_fail: true,
        }
    }

    /// One directory's share of a recursive goal.
    fn dir_task(&self, dir: &Dir, make: Command, after: Vec<usize>) -> Task {
        let command = if dir.is_automake { make.arg("SUBDIRS=") } else { make };
        Task {
            dir: dir.path.clone(),
            command: Some(command),
            after,
            weight: dir.link_weight(),
            may_fail: false,
        }
    }

    /// Returns whether everything was built, so that plain `make` has nothing left to do.
    pub fn compile(&self) -> Result<bool> {
        let mut tasks: Vec<Task> = self.dirs.iter().map(|dir| self.objects_task(dir)).collect();
        let count = self.dirs.len();
        if self.job.build.speedups {
            for (index, dir) in self.dirs.iter().enumerate() {
                let after =
                    dir.after.iter().map(|earlier| count + earlier).chain([index]).collect();
                let make = self.make().arg("all").args(self.job.make_args());
                tasks.push(self.dir_task(dir, make.job_slots(self.job.run.slots.pool()), after));
            }
        }
        Ok(tasks::run(self.job, &tasks, &self.log())?.succeeded() && self.job.build.speedups)
    }

    /// Runs make with `args` in every directory. libtool relinks against the libraries already staged.
    pub fn install(&self, args: &[String]) -> Result<()> {
        let step = Phase::Install.name();
        self.job.begin(step)?;
        let task = |dir: &Dir| self.dir_task(dir, self.make().args(args), dir.after.clone());
        let log = self.job.log(step);
        match tasks::run(self.job, &self.dirs.iter().map(task).collect::<Vec<_>>(), &log)? {
            ExitStatus::Exited(0) => Ok(()),
            status => Err(step_failure(step, status, &log)),
        }
    }
}
