//! Runs a recipe's checks against an install at its final path.

pub mod gpu_code;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use super::environment::base_environment;
use crate::base::error::{Error, Result};
use crate::base::process::{Captured, Command};
use crate::base::text;
use crate::plan::Check;
use crate::store::Manifest;

pub use gpu_code::targets as gpu_targets;

const TIME_LIMIT: Duration = Duration::from_secs(300);

/// Fails with every check that fails. Checks that share a command share one run of it.
pub fn run_all(prefix: &Path, manifest: &Manifest, log: Option<&Path>) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let bins = [prefix]
        .into_iter()
        .chain(manifest.dependencies.iter().map(|dependency| dependency.prefix.as_path()));
    let environment = base_environment(bins.map(|prefix| prefix.join("bin")));
    let mut outputs: BTreeMap<&[String], Result<Captured>> = BTreeMap::new();
    let mut failures = Vec::new();
    for check in &manifest.checks {
        let output = outputs.entry(&check.run).or_insert_with(|| {
            let command =
                Command::from_argv(&check.run, environment.clone()).env("HOME", scratch.path());
            command.in_dir(scratch.path()).time_limit(TIME_LIMIT).capture()
        });
        let verdict = output.as_ref().map_err(Error::clone).and_then(|output| judge(check, output));
        if let Err(error) = verdict {
            let title = match &check.shows {
                Some(shows) => format!("check failed ({shows})"),
                None => "check failed".into(),
            };
            failures.push(
                error.context(title).details(log.map(|log| format!("log: {}", log.display()))),
            );
        }
    }
    failures.extend(gpu_code::faults(prefix, manifest));
    if let Some(log) = log {
        let mut file = fs_err::File::create(log)?;
        for (argv, output) in outputs {
            writeln!(
                file,
                "$ {}\n{}",
                text::command_line(argv),
                output.map_or_else(|error| error.to_string(), |output| output.text)
            )?;
        }
    }
    Error::gather(failures)
}

fn judge(check: &Check, output: &Captured) -> Result<()> {
    let first_match = |pattern: &str| {
        let pattern = regex::bytes::RegexBuilder::new(pattern).multi_line(true).build();
        let pattern = pattern.map_err(|error| Error::failed(error.to_string()))?;
        Ok::<_, Error>(
            pattern
                .find(output.text.as_bytes())
                .map(|found| String::from_utf8_lossy(found.as_bytes()).into_owned()),
        )
    };
    let fault = if !output.status.succeeded() {
        output.status.to_string()
    } else if let Some(expected) = &check.expect
        && first_match(expected)?.is_none()
    {
        format!("printed nothing that matches `{expected}`")
    } else if let Some(found) = check.reject.as_deref().map(first_match).transpose()?.flatten() {
        format!("printed `{found}`")
    } else {
        return Ok(());
    };
    Err(Error::failed(format!("`{}` {fault}", text::command_line(&check.run)))
        .details(text::last_lines(&output.text, 4).iter().map(|line| format!("| {line}")))
        .hint(
            "the install lacks something that was asked for; its configure log says what was found",
        ))
}
