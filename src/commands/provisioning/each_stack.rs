//! Runs a command once for each of a project's stacks.
//!
//! A stack that may load modules has a process of its own. The others share this one, and with it
//! one reading of the project and its lock.

use std::io::{Read, Seek};
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::Mutex;

use serde_json::{Map, Value, json};

use crate::base::error::{Kind, Result};
use crate::base::parallel;
use crate::base::process::interrupt;
use crate::commands::args::STACK_VARIABLE;
use crate::commands::{Console, Session};
use crate::config::{PartialConfig, StackName};
use crate::install::{Context, modules};
use crate::output::style::{STRONG, paint};

/// `None` if there is only one stack to work on. One stack's failure does not stop the rest.
pub fn run(
    session: &Session,
    console: &Console,
    flags: &PartialConfig,
    work: impl Fn(&Context, &Console) -> Result<u8>,
) -> Result<Option<ExitCode>> {
    if session.names_a_stack || session.project.stacks.is_empty() {
        return Ok(None);
    }
    let (mut codes, mut documents) = (Vec::new(), Map::new());
    for stack in session.project.stacks.keys() {
        console.progress.print(&format!("{}\n", paint(STRONG, format!("stack {stack}"))));
        let (code, document) =
            if modules::may_reexec(&flags.clone().over(&session.project.layer_of(stack)?)) {
                in_a_child(stack, console)?
            } else {
                let console =
                    Console { kept: Some(Mutex::default()), ..Console::new(console.json) };
                let outcome = work(&session.context.for_stack(stack.clone(), &console), &console);
                console.progress.close();
                interrupt::check()?;
                let code = outcome.unwrap_or_else(|error| console.report(&error));
                (
                    code,
                    console
                        .kept
                        .as_ref()
                        .map(|kept| parallel::lock(kept).take())
                        .unwrap_or_default(),
                )
            };
        codes.push(code);
        documents.insert(stack.to_string(), document);
    }
    let mut packages = Vec::new();
    for (stack, document) in &documents {
        for mut package in document["packages"].as_array().cloned().unwrap_or_default() {
            package["stack"] = json!(stack);
            packages.push(package);
        }
    }
    console.answer(String::new, || json!({ "packages": packages, "stacks": documents }))?;
    // A failure outranks a refusal, and that a skipped check.
    Ok(Some(codes.into_iter().filter(|code| *code != 0).min().unwrap_or(0).into()))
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
