//! Runs a planning command for one stack, or for each stack of a project.
//!
//! A stack that may load modules has a process of its own. The others share this one, and with it
//! one reading of the project and its lock.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus};

use serde::Serialize;
use serde_json::Value;

use super::console::Console;
use super::flags::STACK_VARIABLE;
use super::session::Session;
use crate::base::error::{Kind, Result};
use crate::base::process::interrupt;
use crate::config::{PartialConfig, StackName};
use crate::install::stack_config::StackConfig;
use crate::install::{Context, modules};
use crate::output::style::{STRONG, paint};

#[derive(Default, Serialize)]
struct Document<'a> {
    /// Every stack's packages, each with its `stack`.
    packages: Vec<Value>,
    stacks: BTreeMap<&'a StackName, Value>,
}

/// `work` returns an exit code. One stack's failure does not stop the rest.
pub fn run(
    session: &Session,
    flags: &PartialConfig,
    work: impl Fn(&Context, &Console, StackConfig) -> Result<u8>,
) -> Result<u8> {
    let Session { context, console, project } = session;
    let run_one = |context: &Context, console: &Console| {
        work(
            context,
            console,
            StackConfig::new(context, project, &context.store.stack(), flags.clone())?,
        )
    };
    if flags.packages.is_some() || context.store.names_a_stack() || project.stacks.is_empty() {
        return run_one(context, console);
    }
    let (mut codes, mut all) = (Vec::new(), Document::default());
    for stack in project.stacks.keys() {
        console.progress.print(&format!("{}\n", paint(STRONG, format!("stack {stack}"))));
        let (code, document) =
            if modules::may_reexec(&flags.clone().over(&project.config_of(stack)?).request()) {
                in_a_child(stack, console)?
            } else {
                let console = console.for_one_stack();
                let outcome = run_one(&context.for_stack(stack.clone(), &console), &console);
                console.progress.close();
                interrupt::check()?;
                (
                    outcome.unwrap_or_else(|error| console.print_error(&error)),
                    console.take_document(),
                )
            };
        for package in document["packages"].as_array().into_iter().flatten() {
            let mut package = package.clone();
            package["stack"] = stack.as_str().into();
            all.packages.push(package);
        }
        codes.push(code);
        all.stacks.insert(stack, document);
    }
    console.print_result(String::new, all)?;
    // A failure outranks a refusal, and that a skipped check.
    Ok(codes.into_iter().filter(|code| *code != 0).min().unwrap_or(0))
}

/// The exit code and the JSON document of this very command, for one stack.
fn in_a_child(stack: &StackName, console: &Console) -> Result<(u8, Value)> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env(STACK_VARIABLE, stack.as_str());
    let mut output = tempfile::tempfile()?;
    if console.json {
        command.stdout(output.try_clone()?);
    }
    let code = wait(command.spawn()?)?.code().and_then(|code| u8::try_from(code).ok());
    let mut text = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut text)?;
    // A command that was refused prints no document.
    Ok((
        code.unwrap_or(Kind::Failed.exit_code()),
        serde_json::from_slice(&text).unwrap_or(Value::Null),
    ))
}

fn wait(mut child: Child) -> Result<ExitStatus> {
    loop {
        if let Some(status) = child.try_wait()? {
            return interrupt::check().map(|()| status);
        }
        if let Err(interrupted) = interrupt::sleep(interrupt::POLL) {
            // Ctrl-C reaches it by itself, but a signal to us alone does not.
            let _ = rustix::process::kill_process(
                rustix::process::Pid::from_child(&child),
                rustix::process::Signal::TERM,
            );
            child.wait()?;
            return Err(interrupted);
        }
    }
}
