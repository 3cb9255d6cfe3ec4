//! Slurm. `sbatch --wait` exits 0 for a job cancelled while it waits, and `sacct` needs accounting,
//! so a job's fate is read from `scontrol`.

use super::{Dialect, Resources, State, ask, no_answer};
use crate::base::error::Result;
use crate::base::text;

pub(super) const DIALECT: Dialect = Dialect {
    title: "Slurm",
    mark: "#SBATCH",
    options,
    preamble: "# After --export=NONE, mpirun would find no srun, and srun would pass on nothing.\n\
               export PATH SLURM_EXPORT_ENV=ALL\n",
    submit: &["sbatch", "--parsable"],
    followed: &["--export=ALL", "--no-requeue"],
    log_flag: "--output=",
    id_pattern: r"(?m)^(\d+)(?:;\S+)?\s*$",
    state,
    cancel: "scancel",
};

/// Slurm accepts such a job, and leaves it waiting until the cluster is changed.
const NEVER: &str = r"^(Partition(?:Config|NodeLimit|TimeLimit)|BadConstraints|DependencyNeverSatisfied|Invalid(?:Account|QOS)|(?:Account|QOS)NotAllowed|\w*Max\w*Per(?:Job|Node)\w*|QOSMin\w+|launch.failed.*)$";
/// What it records as the signal when it could not open the job's log.
const NO_LOG: i32 = 53;

fn options(resources: &Resources) -> Vec<String> {
    let Resources { nodes, gpus, ranks_per_node, cpus, .. } = resources;
    let mut options =
        vec![format!("--nodes={nodes}"), format!("--ntasks-per-node={ranks_per_node}")];
    options.extend((*cpus > 1).then(|| format!("--cpus-per-task={cpus}")));
    options.extend((*gpus > 0).then(|| format!("--gres=gpu:{gpus}")));
    options.extend(resources.common_options(["--time=", "--partition=", "--account="]));
    options
}

fn state(job: &str) -> Result<State> {
    let reply = ask(&["scontrol", "-o", "show", "job", job])?;
    let field = |name: &str| text::capture(&format!(r"\s{name}=(\S+)"), &reply.text);
    if let Some(state) = field("JobState") {
        return Ok(read(state, field("Reason").unwrap_or("None"), field("ExitCode").unwrap_or("")));
    }
    if !reply.text.contains("Invalid job id") {
        return Err(no_answer("scontrol", &reply));
    }
    // The controller forgets a job some minutes after its end.
    let account = ask(&["sacct", "-n", "-X", "-P", "-o", "State,ExitCode", "-j", job]);
    let account = account.map(|reply| reply.text).unwrap_or_default();
    let record = account.lines().find_map(|line| line.split_once('|'));
    Ok(record.map_or(State::Forgotten, |(state, code)| {
        read(state.split(' ').next().unwrap_or_default(), "None", code)
    }))
}

pub(super) fn read(state: &str, reason: &str, exit: &str) -> State {
    let (code, signal) = exit.trim().split_once(':').unwrap_or_default();
    let (code, signal) = (code.parse().unwrap_or(1), signal.parse().unwrap_or(0));
    match state {
        "PENDING" if text::capture(NEVER, reason).is_some() => State::Stuck(reason.into()),
        "PENDING" if reason == "None" => State::Waiting(String::new()),
        "PENDING" => State::Waiting(reason.trim_end_matches(',').into()),
        "CANCELLED" => State::Cancelled,
        "TIMEOUT" | "DEADLINE" => State::TimedOut,
        "FAILED" if signal == NO_LOG => State::NeverRan("its node could not open its log".into()),
        "FAILED" if signal != 0 => State::Killed(format!("signal {signal}")),
        "FAILED" | "COMPLETED" => State::Exited(code),
        "OUT_OF_MEMORY" => State::Killed("it ran out of memory".into()),
        "NODE_FAIL" | "BOOT_FAIL" => State::Killed("one of its nodes failed".into()),
        "PREEMPTED" => State::Killed("another job preempted it".into()),
        _ => State::Running,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reason_that_time_cannot_cure_is_final() {
        let is_stuck = |reason| matches!(read("PENDING", reason, "0:0"), State::Stuck(_));
        assert!(["QOSMaxGRESPerJob", "AssocMaxWallDurationPerJobLimit"].into_iter().all(is_stuck));
        assert!(!["Resources", "QOSMaxJobsPerUserLimit", "JobHeldUser"].into_iter().any(is_stuck));
    }
}
