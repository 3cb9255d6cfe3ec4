//! Starts a configure script before its needs are installed.
//!
//! Most of a configure's time goes on the compiler and the C library. Where the recipe names the
//! line at which a need is first looked at, the script is made to pause there until the need is
//! at its final path. Every test still runs, in the same order, against the real thing.

use std::path::PathBuf;

use crate::base::error::Result;
use crate::base::text::quote;
use crate::base::types::name::PackageName;
use crate::build::package::Job;
use crate::build::workspace::Workspace;

pub struct ConfigureOverlap<'a> {
    job: &'a Job<'a>,
    /// Holds the files through which the script and we signal to each other.
    signals: PathBuf,
    pending: Vec<&'a PackageName>,
}

impl<'a> ConfigureOverlap<'a> {
    /// Edits the tree's configure. `None` if there is nothing to gain.
    pub fn insert(job: &'a Job<'a>, workspace: &Workspace) -> Result<Option<Self>> {
        let mut overlap = Self { job, signals: workspace.temporary(), pending: Vec::new() };
        let path = workspace.tree().join("configure");
        let mut script = fs_err::read(&path)?;
        let unbuilt = job
            .package
            .dependencies
            .iter()
            .filter(|dependency| !job.run.states.is_installed(&dependency.name));
        let mut places: Vec<(usize, &PackageName)> = unbuilt
            .filter_map(|dependency| {
                Some((only_line(&script, dependency.first_used.as_deref()?)?, &dependency.name))
            })
            .collect();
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

    pub fn needed_from_the_start(&self) -> Vec<&'a PackageName> {
        self.job
            .package
            .dependencies
            .iter()
            .map(|dependency| &dependency.name)
            .filter(|name| !self.pending.contains(name))
            .collect()
    }

    /// Serves a script that has paused. It holds no job slot while it waits.
    pub fn attend(&mut self) -> Result<()> {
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

/// Where `line` starts, if exactly one line of the script reads so.
fn only_line(script: &[u8], line: &str) -> Option<usize> {
    let mut start = 0;
    let mut matches = script.split_inclusive(|byte| *byte == b'\n').filter_map(|candidate| {
        start += candidate.len();
        (candidate.trim_ascii() == line.trim().as_bytes()).then_some(start - candidate.len())
    });
    matches.next().filter(|_| matches.next().is_none())
}
