//! Starts a configure script before its needs are installed.
//!
//! Most of a configure's time goes on the compiler and the C library. Where the recipe names the
//! line at which a need is first looked at, the script is made to pause there until the need is
//! at its final path. Every test still runs, in the same order, against the real thing.

use std::path::PathBuf;

use super::package::Job;
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::base::name::PackageName;
use crate::base::text::quote;

pub(super) struct Pauses<'a> {
    job: &'a Job<'a>,
    /// Holds the files through which the script and we signal to each other.
    signals: PathBuf,
    pending: Vec<&'a PackageName>,
}

impl<'a> Pauses<'a> {
    /// Edits the tree's configure. `None` if there is nothing to gain.
    pub fn insert(job: &'a Job<'a>, workspace: &Workspace) -> Result<Option<Self>> {
        let mut pauses = Self { job, signals: workspace.temporary(), pending: Vec::new() };
        let path = workspace.tree().join("configure");
        let mut script = fs_err::read(&path)?;
        let unbuilt =
            job.package.needs.iter().filter(|need| !job.run.board.is_installed(&need.name));
        let mut places: Vec<(usize, &PackageName)> = unbuilt
            .filter_map(|need| Some((only_line(&script, need.first_used.as_deref()?)?, &need.name)))
            .collect();
        places.sort_unstable();
        for (start, need) in places.into_iter().rev() {
            // On the same line, so that the line numbers in config.log stay true.
            script.splice(start..start, pauses.shell_code(need).into_bytes());
            pauses.pending.push(need);
        }
        // A link could lead out of the tree.
        if pauses.pending.is_empty() || path.is_symlink() {
            return Ok(None);
        }
        let modified = fs_err::metadata(&path)?.modified()?;
        fs_err::write(&path, script)?;
        std::fs::File::open(&path)?.set_modified(modified)?;
        Ok(Some(pauses))
    }

    fn signal(&self, need: &PackageName, what: &str) -> PathBuf {
        self.signals.join(format!("{need}.{what}"))
    }

    /// The wait also ends if we are killed.
    fn shell_code(&self, need: &PackageName) -> String {
        let [wanted, ready] =
            ["wanted", "ready"].map(|what| quote(&self.signal(need, what).to_string_lossy()));
        let us = std::process::id();
        format!(": >{wanted}; until test -f {ready}; do kill -0 {us} || exit 1; sleep 0.05; done; ")
    }

    pub fn needed_from_the_start(&self) -> Vec<&'a PackageName> {
        self.job
            .package
            .needs
            .iter()
            .map(|need| &need.name)
            .filter(|name| !self.pending.contains(name))
            .collect()
    }

    /// Serves a script that has paused. It holds no job slot while it waits.
    pub fn attend(&mut self) -> Result<()> {
        while let Some(index) =
            self.pending.iter().position(|need| self.signal(need, "wanted").exists())
        {
            let need = self.pending.remove(index);
            if !self.job.run.board.is_installed(need) {
                self.job.wait_for([need])?;
                self.job.begin("configure")?;
            }
            fs_err::write(self.signal(need, "ready"), "")?;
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
