//! Writes job scripts.

use super::interface::LauncherVariables;
use super::registry;
use super::resources::Resources;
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
    pub fn around(&self, launcher: &LauncherVariables, body: &str) -> Result<String> {
        let preamble = registry::named(self.scheduler).preamble(launcher);
        self.text(&[], &format!("set -e\n{preamble}{}{body}", self.path_to_scheduler()))
    }

    /// The site's own directives come last, so that they win.
    pub(super) fn text(&self, more_options: &[&str], body: &str) -> Result<String> {
        let scheduler = registry::named(self.scheduler);
        let prefix = scheduler.syntax().directive_prefix;
        // Grid Engine looks for directives in the whole file, even between quotes.
        if let Some(line) = body.lines().find(|line| line.trim_start().starts_with(prefix)) {
            return Err(Error::refused(format!(
                "a path or variable holds the line `{line}`, which {} would obey",
                scheduler.signs().title
            ))
            .hint("take the line break out of it"));
        }
        let mut options = vec![format!("{}{}", scheduler.syntax().name_flag, job_name(self.name))];
        options.extend(scheduler.directives(self.resources));
        options.extend(more_options.iter().map(|option| option.to_string()));
        options.extend(self.resources.directives.iter().map(|directive| directive.0.clone()));
        let header: String = options.iter().map(|option| format!("{prefix} {option}\n")).collect();
        Ok(format!("#!/bin/bash\n{header}\n{body}"))
    }

    /// An MPI's launcher calls the scheduler's programs, and a job may start with a bare `PATH`.
    fn path_to_scheduler(&self) -> String {
        let program = host::find_program(registry::named(self.scheduler).syntax().submit_program);
        match program.as_deref().and_then(|program| program.parent()) {
            Some(dir) if !is_system_dir(dir) => {
                format!("export PATH=\"$PATH\":{}\n", word(&dir.to_string_lossy()))
            }
            _ => String::new(),
        }
    }
}

/// A name that every scheduler accepts: at most 15 plain characters, starting with a letter.
fn job_name(program: &str) -> String {
    let plain = program.chars().filter(|c| c.is_ascii_alphanumeric() || "-_.".contains(*c));
    let name: String = plain.skip_while(|c| !c.is_ascii_alphabetic()).take(15).collect();
    if name.is_empty() { "job".into() } else { name }
}

/// One word for the shell, written so that no line of it can be taken for a directive.
pub fn word(text: &str) -> String {
    text.split('\n').map(text::quote).collect::<Vec<_>>().join("'\n'")
}

/// The line that sets a variable, or `None` if a shell cannot assign that name.
pub fn export(name: &str, value: &str) -> Option<String> {
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| format!("export {name}={}\n", word(value)))
}
