//! Starts a configure script before its dependencies are installed.
//!
//! Most of a configure's time goes on the compiler and the C library. Where the recipe names the
//! line that first uses a dependency, the script pauses there until that dependency is installed.
//! Every test still runs, in the same order, against the real files.

use std::path::PathBuf;

use tracing::debug;

use crate::base::error::Result;
use crate::base::process::Command;
use crate::base::text::quote;
use crate::base::types::name::PackageName;
use crate::build::job::{Job, check_step};
use crate::build::workspace::Workspace;
use crate::plan::Phase;

pub(in crate::build) struct ConfigureOverlap<'a> {
    job: &'a Job<'a>,
    /// Holds the files through which the script and we signal to each other.
    signals: PathBuf,
    pending: Vec<&'a PackageName>,
}

impl<'a> ConfigureOverlap<'a> {
    /// Edits the tree's configure. `None` if there is nothing to gain.
    pub fn insert(job: &'a Job<'a>, workspace: &Workspace) -> Result<Option<Self>> {
        if !job.build.speedups {
            return Ok(None);
        }
        let mut overlap = Self { job, signals: workspace.temporary(), pending: Vec::new() };
        let path = workspace.tree().join("configure");
        let mut script = fs_err::read(&path)?;
        let mut places: Vec<(usize, &PackageName)> = Vec::new();
        for dependency in &job.package.dependencies {
            let name = &dependency.name;
            if let Some(line) = &dependency.first_used
                && !job.run.states.is_installed(name)
            {
                match only_line(&script, line) {
                    Some(start) => places.push((start, name)),
                    None => debug!(
                        "{}: configure waits for {name}: its `first-used` does not match exactly one line",
                        job.package
                    ),
                }
            }
        }
        places.sort_unstable();
        for (start, dependency) in places.into_iter().rev() {
            // On the same line, so that the line numbers in config.log stay true.
            script.splice(start..start, overlap.shell_code(dependency).into_bytes());
            overlap.pending.push(dependency);
        }
        // A link could lead out of the tree.
        if overlap.pending.is_empty() || path.is_symlink() {
            return Ok(None);
        }
        let modified = fs_err::metadata(&path)?.modified()?;
        fs_err::write(&path, script)?;
        std::fs::File::open(&path)?.set_modified(modified)?;
        Ok(Some(overlap))
    }

    fn signal(&self, dependency: &PackageName, what: &str) -> PathBuf {
        self.signals.join(format!("{dependency}.{what}"))
    }

    /// The wait also ends if we are killed.
    fn shell_code(&self, dependency: &PackageName) -> String {
        let [wanted, ready] =
            ["wanted", "ready"].map(|what| quote(&self.signal(dependency, what).to_string_lossy()));
        let us = std::process::id();
        format!(": >{wanted}; until test -f {ready}; do kill -0 {us} || exit 1; sleep 0.05; done; ")
    }

    /// Runs the edited script, as soon as the dependencies without a pause are installed.
    pub fn run(mut self, configure: &Command) -> Result<()> {
        let (job, phase) = (self.job, Phase::Configure);
        let names = job.package.dependencies.iter().map(|dependency| &dependency.name);
        job.wait_for(names.filter(|name| !self.pending.contains(name)))?;
        job.begin(phase.name())?;
        let log = job.log(phase.name());
        check_step(phase, configure.run_attended(&log, &mut || self.attend()), &log)
    }

    /// If the script has paused, waits for that dependency, without a job slot, and lets it go on.
    fn attend(&mut self) -> Result<()> {
        while let Some(index) =
            self.pending.iter().position(|dependency| self.signal(dependency, "wanted").exists())
        {
            let dependency = self.pending.remove(index);
            if !self.job.run.states.is_installed(dependency) {
                self.job.wait_for([dependency])?;
                self.job.begin("configure")?;
            }
            fs_err::write(self.signal(dependency, "ready"), "")?;
        }
        Ok(())
    }
}

/// Where `line` starts, if it matches exactly one line of the script.
fn only_line(script: &[u8], line: &str) -> Option<usize> {
    let mut start = 0;
    let mut matches = script.split_inclusive(|byte| *byte == b'\n').filter_map(|candidate| {
        start += candidate.len();
        (candidate.trim_ascii() == line.trim().as_bytes()).then_some(start - candidate.len())
    });
    matches.next().filter(|_| matches.next().is_none())
}
