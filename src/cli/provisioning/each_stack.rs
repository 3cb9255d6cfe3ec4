//! Runs this very command once for each of a project's stacks.
//!
//! Each has a process of its own, as each may load other modules.

use std::io::{Read, Seek};
use std::process::{Child, Command, ExitCode, ExitStatus};

use serde_json::{Map, Value, json};

use crate::base::error::{Kind, Result};
use crate::base::interrupt;
use crate::cli::args::STACK_VARIABLE;
use crate::cli::{Console, Session};
use crate::report::style::{STRONG, paint};

/// `None` if there is only one stack to work on. One stack's failure does not stop the rest.
pub fn run(session: &Session, console: &Console) -> Result<Option<ExitCode>> {
    if session.names_a_stack || session.project.stacks.is_empty() {
        return Ok(None);
    }
    let (mut codes, mut documents) = (Vec::new(), Map::new());
    for stack in session.project.stacks.keys() {
        console.progress.print(&format!("{}\n", paint(STRONG, format!("stack {stack}"))));
        let mut command = Command::new(std::env::current_exe()?);
        command.args(std::env::args_os().skip(1)).env(STACK_VARIABLE, stack.as_str());
        let mut output = tempfile::tempfile()?;
        if console.json {
            command.stdout(output.try_clone()?);
        }
        let code = wait(command.spawn()?)?.code();
        codes.push(
            code.and_then(|code| u8::try_from(code).ok()).unwrap_or(Kind::Failed.exit_code()),
        );
        let mut text = Vec::new();
        output.rewind()?;
        output.read_to_end(&mut text)?;
        documents.insert(stack.to_string(), serde_json::from_slice(&text).unwrap_or(Value::Null));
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
