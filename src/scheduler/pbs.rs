//! PBS Professional and OpenPBS, by the manual pages of qsub, qstat and the job attributes.

use super::{Dialect, Resources, State, TimeLimit, ask, no_answer};
use crate::base::error::Result;
use crate::base::text;

pub(super) const DIALECT: Dialect = Dialect {
    title: "PBS",
    mark: "#PBS",
    options,
    preamble: r#"cd "$PBS_O_WORKDIR"
# An Open MPI built without PBS would put every rank on this host.
export PRTE_MCA_prte_default_hostfile="$PBS_NODEFILE" OMPI_MCA_orte_default_hostfile="$PBS_NODEFILE"
"#,
    submit: &["qsub"],
    followed: &["-V", "-r n"],
    log_flag: "-o ",
    id_pattern: r"(?m)^(\d+(?:\.[\w.-]+)?)\s*$",
    state,
    cancel: "qdel",
};

const OUT_OF_WALLTIME: i32 = -29;
/// An exit status past this is a signal's number added to it.
const SIGNALLED: i32 = 256;
const TERM: i32 = 15;

fn options(resources: &Resources) -> Vec<String> {
    let Resources { nodes, gpus, ranks_per_node, .. } = resources;
    let mut options: Vec<String> = ["-S /bin/bash", "-j oe"].map(String::from).into();
    let is_given = |resource: &str| {
        let pattern = format!(r"(?:^|\s)-l\s*(?:\S*,)?({resource})");
        resources.directives.iter().any(|directive| text::capture(&pattern, &directive.0).is_some())
    };
    // The older `nodes=` cannot be mixed with `select=` or `place=`.
    if !is_given("select=") && !is_given("nodes=") {
        let gpus = if *gpus > 0 { format!(":ngpus={gpus}") } else { String::new() };
        let cpus = resources.cpus_per_node();
        options.push(format!("-l select={nodes}:ncpus={cpus}:mpiprocs={ranks_per_node}{gpus}"));
        options.extend((*nodes > 1 && !is_given("place=")).then(|| "-l place=scatter".into()));
    }
    options.extend(resources.common_options(["-l walltime=", "-q ", "-A "]));
    options
}

fn state(job: &str) -> Result<State> {
    let mut reply = ask(&["qstat", "-x", "-f", job])?;
    if !reply.text.contains("job_state") {
        // A server that keeps no history refuses `-x`.
        reply = ask(&["qstat", "-f", job])?;
    }
    let is_gone =
        ["Unknown Job Id", "Job has finished"].iter().any(|words| reply.text.contains(words));
    read(&reply.text)
        .or(is_gone.then_some(State::Forgotten))
        .ok_or_else(|| no_answer("qstat", &reply))
}

pub(super) fn read(reply: &str) -> Option<State> {
    // A long value goes on after a line break and a tab.
    let record = reply.replace("\n\t", "");
    let field = |name: &str| text::capture(&format!(r"(?m)^\s*{name} = (.*)"), &record);
    let seconds = |name: &str| Some(field(name)?.parse::<TimeLimit>().ok()?.seconds());
    let comment = field("comment").unwrap_or_default();
    let times = seconds("resources_used.walltime").zip(seconds("Resource_List.walltime"));
    let status = field("Exit_status").and_then(|status| status.parse::<i32>().ok());
    Some(match (field("job_state")?, status) {
        ("F", None) => State::Cancelled,
        ("F", Some(OUT_OF_WALLTIME)) => State::TimedOut,
        ("F", Some(-28..=-24)) => State::Killed("it went over its memory or CPUs".into()),
        ("F", Some(status @ ..0)) => {
            State::NeverRan(format!("exit status {status}. {comment}").trim().into())
        }
        ("F", Some(SIGNALLED..)) if times.is_some_and(|(used, limit)| used >= limit) => {
            State::TimedOut
        }
        ("F", Some(status)) if status == SIGNALLED + TERM => State::Cancelled,
        ("F", Some(status @ SIGNALLED..)) => {
            State::Killed(format!("signal {}", status - SIGNALLED))
        }
        ("F", Some(status)) => State::Exited(status),
        ("Q" | "H", _)
            if comment.starts_with("Can Never Run")
                || comment.contains("too many failed attempts") =>
        {
            State::Stuck(comment.into())
        }
        ("Q" | "H" | "W" | "T" | "M", _) => State::Waiting(comment.into()),
        _ => State::Running,
    })
}
