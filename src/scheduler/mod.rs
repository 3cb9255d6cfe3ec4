//! Job scripts and the schedulers' commands. Each scheduler's file holds all that is special to it.

mod allocation;
pub mod detect;
mod follow;
mod pbs;
mod resources;
mod script;
mod sge;
mod slurm;

pub use allocation::{Allocation, leave_job};
pub use follow::{Ended, Job};
pub use resources::{Directive, Label, Resources, TimeLimit};
pub use script::{Script, export, word};

use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::base::process::{Captured, Command};
use crate::base::text;
use crate::config::SchedulerName;

/// A busy controller can take most of a minute to answer.
const REPLY_TIME: Duration = Duration::from_secs(120);

struct Dialect {
    title: &'static str,
    /// What starts a line of options in a script.
    mark: &'static str,
    options: fn(&Resources) -> Vec<String>,
    /// Lines that take a job to where it was submitted, and let any `mpirun` find its nodes.
    preamble: &'static str,
    /// Submits the script that follows.
    submit: &'static [&'static str],
    /// Further options for a job that we follow: it gets our environment, and runs once.
    followed: &'static [&'static str],
    /// What goes before the name of the file for the job's output.
    log_flag: &'static str,
    /// Its first group is the job's id in the reply to a submission.
    id_pattern: &'static str,
    state: fn(&str) -> Result<State>,
    cancel: &'static str,
}

fn dialect(scheduler: SchedulerName) -> &'static Dialect {
    match scheduler {
        SchedulerName::Slurm => &slurm::DIALECT,
        SchedulerName::Pbs => &pbs::DIALECT,
        SchedulerName::Sge => &sge::DIALECT,
    }
}

/// What the scheduler's own record says of a job.
#[derive(Debug, Clone, PartialEq)]
enum State {
    /// With the reason, if it gives one.
    Waiting(String),
    /// It waits for something that will never come.
    Stuck(String),
    Running,
    Exited(i32),
    Cancelled,
    TimedOut,
    /// Ended by a signal, or by the scheduler for another reason than time.
    Killed(String),
    NeverRan(String),
    /// There is no record, or none yet.
    Forgotten,
}

fn ask(words: &[&str]) -> Result<Captured> {
    let command = Command::from_argv(words, std::env::vars_os().collect());
    command.env("LC_ALL", "C").time_limit(REPLY_TIME).capture()
}

fn no_answer(program: &str, reply: &Captured) -> Error {
    Error::failed(format!("{program} {}", reply.status)).details(text::last_lines(&reply.text, 4))
}

#[cfg(any(test, feature = "fuzzing"))]
pub fn fuzz_replies(reply: &str) {
    let _ = (pbs::read(reply), sge::account(reply), slurm::read("FAILED", reply, reply));
}

/// What keeps jobs off these nodes, or the nearest that the scheduler has.
pub fn exclusion(
    scheduler: Option<SchedulerName>,
    nodes: &[crate::host::host_name::HostName],
) -> String {
    let names: Vec<&str> = nodes.iter().map(|node| node.as_str()).collect();
    let list = text::quote(&crate::host::host_list::compress(nodes));
    match scheduler {
        Some(SchedulerName::Slurm) => format!("--exclude={list}"),
        Some(SchedulerName::Sge) => format!("-l 'h=!({})'", names.join("|")),
        Some(SchedulerName::Pbs) => format!("pbsnodes -o {}", names.join(" ")),
        None => list,
    }
}
