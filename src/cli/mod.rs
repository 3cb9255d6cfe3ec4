//! The command line: parse, call `ops`, print. Data goes to standard output, all else to standard error.

mod args;
mod building;
mod inspecting;
mod proving;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

use crate::base::error::Result;
use crate::base::event::{Event, Observer};
use crate::base::interrupt;
use crate::config::Folders;
use crate::ops::Context;
use crate::report::progress::Progress;
use crate::report::timings::Recorder;
use crate::report::{self, json_document};
use args::{Cli, Command};

/// Where a command's results and events go.
struct Console {
    json: bool,
    progress: Progress,
    recorder: Recorder,
}

impl Observer for Console {
    fn event(&self, event: Event) {
        self.recorder.event(event.clone());
        self.progress.event(event);
    }
}

impl Console {
    /// Prints a command's result in the form that was asked for.
    fn answer(
        &self,
        text: impl FnOnce() -> String,
        json: impl FnOnce() -> serde_json::Value,
    ) -> Result<()> {
        self.progress.close();
        let output = if self.json { json_document(json()) } else { text() };
        match anstream::stdout().write_all(output.as_bytes()) {
            // The reader has seen all that it wants.
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        }
    }
}

/// Runs the command in this process's arguments, and gives its exit code.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let console = Console { json: cli.json, progress: Progress::new(), recorder: Recorder::new() };
    run(cli, &console).unwrap_or_else(|error| {
        let error = interrupt::check().err().unwrap_or(error);
        console.progress.close();
        console.progress.print(&report::error::render(&error));
        error.kind.exit_code().into()
    })
}

fn run(cli: Cli, console: &Console) -> Result<ExitCode> {
    let context = || -> Result<Context> {
        interrupt::watch()?;
        let folders = Folders::new(cli.store.clone(), &cli.recipes, cli.build_dir.as_deref())?;
        Ok(Context::new(folders, cli.jobs.map(usize::from), console))
    };
    match &cli.command {
        Command::Install(args) => return building::install(&context()?, console, args),
        Command::Proving(command) => return proving::run(command, context, console),
        Command::Inspecting(command) => return inspecting::run(command, &context()?, console),
        Command::Plan(args) => building::plan(&context()?, console, args)?,
        Command::Mirror { dir, stack } => building::mirror(&context()?, console, dir, stack)?,
        Command::Remove { packages, all } => {
            building::remove(&context()?, console, packages, *all)?
        }
    }
    Ok(ExitCode::SUCCESS)
}
