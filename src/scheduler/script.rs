//! Writes job scripts.

use super::{Resources, dialect};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::config::SchedulerName;
use crate::host;
use crate::host::installation::is_system_dir;

pub struct Script<'a> {
    pub scheduler: SchedulerName,
    pub name: &'a str,
    pub resources: &'a Resources,
}

impl Script<'_> {
    /// A script that runs `body` in the directory from which it is submitted.
    pub fn around(&self, body: &str) -> Result<String> {
        let preamble = dialect(self.scheduler).preamble;
        self.text(&[], &format!("set -e\n{preamble}{}{body}", self.path_to_scheduler()))
    }

    /// The site's own directives come last, so that they win.
    pub(super) fn text(&self, more_options: &[&str], body: &str) -> Result<String> {
        let dialect = dialect(self.scheduler);
        let mark = dialect.mark;
        // Grid Engine looks for directives in the whole file, even between quotes.
        if let Some(line) = body.lines().find(|line| line.trim_start().starts_with(mark)) {
            return Err(Error::refused(format!(
                "a path or variable holds the line `{line}`, which {} would obey",
                dialect.title
            ))
            .hint("take the line break out of it"));
        }
        let name_flag = if self.scheduler == SchedulerName::Slurm { "--job-name=" } else { "-N " };
        let options = [format!("{name_flag}{}", job_name(self.name))]
            .into_iter()
            .chain((dialect.options)(self.resources))
            .chain(more_options.iter().map(|option| option.to_string()))
            .chain(self.resources.directives.iter().map(|directive| directive.0.clone()));
        let header: String = options.map(|option| format!("{mark} {option}\n")).collect();
        Ok(format!("#!/bin/bash\n{header}\n{body}"))
    }

    /// mpirun calls the scheduler's programs, and a job may start with a bare `PATH`.
    fn path_to_scheduler(&self) -> String {
        let program = host::find_program(dialect(self.scheduler).submit[0]);
        let dir = program.as_deref().and_then(|program| program.parent());
        let own = dir.filter(|dir| !is_system_dir(dir));
        own.map(|dir| format!("export PATH=\"$PATH\":{}\n", word(&dir.to_string_lossy())))
            .unwrap_or_default()
    }

    /// The `mpirun` that starts the ranks that were asked for, with a space after it.
    pub fn mpirun(&self) -> String {
        // Its default would bind all of a rank's threads to one core, and fill one node's slots first.
        let spread = if self.resources.cpus > 1 { " --map-by node --bind-to none" } else { "" };
        format!("mpirun -n {}{spread} ", self.resources.ranks())
    }
}

/// Every scheduler takes 15 of these characters, if a letter is first.
fn job_name(program: &str) -> String {
    let plain = program.chars().filter(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c));
    let name: String = plain.skip_while(|c| !c.is_ascii_alphabetic()).take(15).collect();
    if name.is_empty() { "job".into() } else { name }
}

/// One word for the shell, written so that no line of it can be taken for a directive.
pub fn word(text: &str) -> String {
    text.split('\n').map(text::quote).collect::<Vec<_>>().join("'\n'")
}

/// The line that sets a variable, unless no shell could name it.
pub fn export(name: &str, value: &str) -> Option<String> {
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| format!("export {name}={}\n", word(value)))
}
