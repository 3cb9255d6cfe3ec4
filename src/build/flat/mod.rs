//! The flat pass: builds all the folders of an automake package at once.
//!
//! Automake walks `SUBDIRS` one at a time, and most folders hold too few files to fill a machine.
//! Objects depend on nothing but sources, so every package has them compiled up front, and its own
//! `make` then finishes the job. A release marked `shortcuts` is also linked and installed folder
//! by folder, each as soon as those whose libraries it uses are done.

mod folders;
mod tasks;

use std::path::PathBuf;

use super::package::{Job, step_failure};
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::base::process::{Command, Ending, Environment};
use crate::plan::Phase;
use folders::Folder;
use tasks::Task;

const RULES: &str = include_str!("../../../data/flat.mk");
const QUICK_LIBTOOL: &str = include_str!("../../../data/quick-libtool.sh");

pub(super) struct FlatBuild<'a> {
    job: &'a Job<'a>,
    environment: Environment,
    rules: PathBuf,
    quick_libtool: PathBuf,
    /// In the order in which plain make would finish them.
    folders: Vec<Folder>,
}

impl<'a> FlatBuild<'a> {
    /// Makes every folder's generated sources, and learns what it builds. `None` if make cannot say.
    pub fn survey(
        job: &'a Job<'a>,
        workspace: &Workspace,
        environment: &Environment,
    ) -> Result<Option<Self>> {
        let (rules, quick_libtool) =
            (workspace.root().join("flat.mk"), workspace.root().join("quick-libtool.sh"));
        fs_err::write(&rules, RULES)?;
        fs_err::write(&quick_libtool, QUICK_LIBTOOL)?;
        let mut flat = Self {
            job,
            environment: environment.clone(),
            rules,
            quick_libtool,
            folders: Vec::new(),
        };
        let survey = flat.make_with_rules("buildhpc-survey").in_folder(workspace.tree());
        // Without all generated headers, a compiler might take a system header of the same name.
        if !survey.run_logged(&flat.log())?.succeeded() {
            return Ok(None);
        }
        Ok(folders::read(&workspace.tree()).map(|folders| {
            flat.folders = folders;
            flat
        }))
    }

    /// Not the compile step's log: errors here are often harmless, and would hide the real one.
    fn log(&self) -> PathBuf {
        self.job.log("flat-pass")
    }

    fn make(&self) -> Command {
        Command::from_words(["make"], self.environment.clone())
    }

    fn make_with_rules(&self, goal: &str) -> Command {
        let command = self.make().args(["-f", "Makefile", "-f"]).arg(&self.rules).arg(goal);
        command.args(self.job.make_args()).job_slots(self.job.run.slots.pool())
    }

    fn objects_task(&self, folder: &Folder) -> Task {
        let command = (folder.objects > 0).then(|| {
            let mut command = self.make_with_rules("buildhpc-objects").arg("-k");
            if let Some(flags) = folder.pic_flags.as_ref().filter(|_| self.job.build.shortcuts) {
                command = command.arg(format!(
                    "BUILDHPC_LIBTOOL=/bin/sh {} '{flags}'",
                    self.quick_libtool.display()
                ));
            }
            command.args(
                self.job
                    .run
                    .settings
                    .compiler_cache
                    .iter()
                    .map(|cache| format!("BUILDHPC_CACHE={}", cache.program.display())),
            )
        });
        // An object may need a file that a later rule makes. The folder's own make gets to it.
        Task {
            folder: folder.path.clone(),
            command,
            after: Vec::new(),
            weight: folder.compile_weight,
            may_fail: true,
        }
    }

    /// One folder's share of a recursive goal.
    fn folder_task(&self, folder: &Folder, make: Command, after: Vec<usize>) -> Task {
        let command = make.args(folder.is_automake.then_some("SUBDIRS="));
        Task {
            folder: folder.path.clone(),
            command: Some(command),
            after,
            weight: folder.link_weight(),
            may_fail: false,
        }
    }

    /// Whether that has built everything, so that plain `make` has nothing left to do.
    pub fn compile(&self) -> Result<bool> {
        let mut tasks: Vec<Task> =
            self.folders.iter().map(|folder| self.objects_task(folder)).collect();
        let count = self.folders.len();
        if self.job.build.shortcuts {
            for (index, folder) in self.folders.iter().enumerate() {
                let after =
                    folder.after.iter().map(|earlier| count + earlier).chain([index]).collect();
                let make = self.make().arg("all").args(self.job.make_args());
                tasks.push(self.folder_task(
                    folder,
                    make.job_slots(self.job.run.slots.pool()),
                    after,
                ));
            }
        }
        Ok(tasks::run(self.job, &tasks, &self.log())?.succeeded() && self.job.build.shortcuts)
    }

    /// Runs make with `args` in every folder. libtool relinks against the libraries already staged.
    pub fn install(&self, args: &[String]) -> Result<()> {
        let step = Phase::Install.name();
        self.job.begin(step)?;
        let task = |folder: &Folder| {
            self.folder_task(folder, self.make().args(args), folder.after.clone())
        };
        let log = self.job.log(step);
        match tasks::run(self.job, &self.folders.iter().map(task).collect::<Vec<_>>(), &log)? {
            Ending::Exited(0) => Ok(()),
            ending => Err(step_failure(step, ending, &log)),
        }
    }
}
