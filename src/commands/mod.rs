//! The command line: parse, call `ops`, print. Data goes to standard output, all else to standard error.

mod args;
pub mod compat;
pub mod doctor;
mod inspecting;
mod manual;
mod proving;
mod provisioning;
pub mod recipe;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::Parser;
use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

use crate::base::error::{Error, Kind, Result};
use crate::base::event::{Event, Observer};
use crate::base::fs::temporary;
use crate::base::parallel;
use crate::base::process::interrupt;
use crate::base::process::run_id::RunId;
use crate::base::text::secrets;
use crate::config::project::{self, Project};
use crate::config::{Directories, PartialConfig};
use crate::install::{Context, lock};
use crate::output::progress::Progress;
use crate::output::timings::Recorder;
use crate::output::{self, json_document};
use args::{Cli, Command};

/// Where a command's results and events go.
pub struct Console {
    json: bool,
    progress: Progress,
    recorder: Recorder,
    /// For one stack among several, the place where its JSON document waits for the others.
    kept: Option<Mutex<serde_json::Value>>,
}

impl Observer for Console {
    fn event(&self, event: Event) {
        self.recorder.event(event.clone());
        self.progress.event(event);
    }
}

impl Console {
    fn new(json: bool) -> Self {
        Self { json, progress: Progress::new(), recorder: Recorder::new(), kept: None }
    }

    /// Shows an error, and gives the exit code that it earns.
    fn report(&self, error: &Error) -> u8 {
        self.progress.close();
        self.progress.print(&output::error::render(error));
        error.kind.exit_code()
    }

    /// Prints a command's result in the form that was asked for.
    fn answer(
        &self,
        text: impl FnOnce() -> String,
        json: impl FnOnce() -> serde_json::Value,
    ) -> Result<()> {
        match &self.kept {
            Some(kept) if self.json => {
                *parallel::lock(kept) = output::with_schema(json());
                Ok(())
            }
            _ if self.json => self.print(&json_document(json())),
            _ => self.print(&text()),
        }
    }

    /// Prints a result that is already in its form.
    fn print(&self, output: &str) -> Result<()> {
        self.progress.close();
        match anstream::stdout().write_all(output.as_bytes()) {
            // The reader has seen all that it wants.
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            Err(error) if is_lost_terminal(&error) => Ok(()),
            written => written.map_err(|error| {
                Error::failed(format!("cannot write to standard output: {error}"))
            }),
        }
    }
}

/// A terminal that has hung up answers every write with EIO, as a failing disk does.
fn is_lost_terminal(error: &std::io::Error) -> bool {
    let is_device = |stat: Stat| FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice;
    Errno::from_io_error(error) == Some(Errno::IO)
        && rustix::fs::fstat(std::io::stdout()).is_ok_and(is_device)
}

/// Runs the command in this process's arguments, and gives its exit code.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(mistake) => {
            Progress::new().print(&secrets::removed_from(&mistake.render().ansi().to_string()));
            return Kind::Refused.exit_code().into();
        }
    };
    output::log::start(cli.verbose);
    let console = Console::new(cli.json);
    run(cli, &console).unwrap_or_else(|error| {
        let error = interrupt::check().err().unwrap_or(error);
        let code = console.report(&error);
        if error.kind == Kind::Interrupted {
            // A step that had ended may have left a process behind.
            RunId::this().family().end();
        }
        code.into()
    })
}

/// What the global flags, `buildhpc.toml` and the user's settings come to.
struct Session<'a> {
    context: Context<'a>,
    project: Project,
    /// Where `init` writes.
    project_to_be: PathBuf,
    names_a_stack: bool,
}

impl<'a> Session<'a> {
    fn open(cli: &Cli, console: &'a Console) -> Result<Self> {
        interrupt::watch()?;
        temporary::pick_tmpdir().into_iter().for_each(|warning| console.warn(warning));
        let is_init = matches!(&cli.command, Command::Building(command) if matches!(**command, provisioning::Building::Init { .. }));
        let mut project = Project::find(cli.project_file.as_deref().filter(|_| !is_init))?;
        if project.file.as_deref().is_some_and(|file| lock::lock_path(file).exists()) {
            for dir in project.common.recipes.extract_if(.., |dir| !dir.exists()) {
                console
                    .note(format!("there is no {}, so the lock's recipes stand in", dir.display()));
            }
        }
        let layer = cli.layer().over(&project.common);
        Ok(Self {
            context: Context::new(
                Directories::new(&layer)?,
                cli.stack.clone(),
                layer.jobs.map(usize::from),
                console,
            ),
            project,
            project_to_be: cli.project_file.clone().unwrap_or_else(|| project::FILE_NAME.into()),
            names_a_stack: cli.stack.is_some(),
        })
    }

    /// What `buildhpc.toml` and the user's settings say for the stack that the command works on.
    fn layer(&self) -> Result<PartialConfig> {
        match self.project.stacks.is_empty() {
            true => Ok(self.project.common.clone()),
            false => self.project.layer_or_common(&self.context.store.target_stack()?),
        }
    }
}

fn run(cli: Cli, console: &Console) -> Result<ExitCode> {
    let session = || Session::open(&cli, console);
    match &cli.command {
        Command::Building(command) => command.run(&session()?, console),
        Command::Keeping(command) => command.run(&session()?, console),
        Command::Inspecting(command) => inspecting::run(command, &session()?, console),
        Command::Manual(command) => command.run(console).map(|()| ExitCode::SUCCESS),
        Command::Proving(command) => proving::run(command, &cli, console),
    }
}
