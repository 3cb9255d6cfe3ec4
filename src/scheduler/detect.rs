//! Which batch scheduler runs this cluster. Its daemons are never asked: they can be slow.

use crate::config::SchedulerName;
use crate::host::{Host, installation};

pub struct Scheduler {
    pub name: &'static str,
    /// The job that this process is in.
    pub job: Option<String>,
}

struct Signs {
    name: &'static str,
    known: Option<SchedulerName>,
    job_variable: &'static str,
    site_variable: &'static str,
    /// One that only this scheduler has. PBS, Grid Engine and Slurm's wrappers all have a `qsub`.
    program: &'static str,
}

/// Slurm is first, as its wrappers imitate the others' programs and variables.
const KNOWN: [Signs; 4] = [
    Signs {
        name: "Slurm",
        known: Some(SchedulerName::Slurm),
        job_variable: "SLURM_JOB_ID",
        site_variable: "SLURM_CONF",
        program: "sbatch",
    },
    Signs {
        name: "PBS",
        known: Some(SchedulerName::Pbs),
        job_variable: "PBS_JOBID",
        site_variable: "PBS_EXEC",
        program: "pbsnodes",
    },
    Signs {
        name: "LSF",
        known: None,
        job_variable: "LSB_JOBID",
        site_variable: "LSF_ENVDIR",
        program: "lsid",
    },
    Signs {
        name: "Grid Engine",
        known: Some(SchedulerName::Sge),
        job_variable: "JOB_ID",
        site_variable: "SGE_ROOT",
        program: "qconf",
    },
];

/// The scheduler whose job we are in, else the one that is installed.
pub fn detect(host: &Host) -> Option<Scheduler> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let is_installed =
        |signs: &Signs| variable(signs.site_variable).is_some() || has_program(host, signs.program);
    let in_job = KNOWN.iter().find_map(|signs| {
        // Many other programs set a JOB_ID.
        let job = variable(signs.job_variable)
            .filter(|_| signs.job_variable != "JOB_ID" || is_installed(signs))?;
        Some(Scheduler { name: signs.name, job: Some(job) })
    });
    let installed = || KNOWN.iter().find(|signs| is_installed(signs));
    in_job.or_else(|| installed().map(|signs| Scheduler { name: signs.name, job: None }))
}

pub fn has_program(host: &Host, name: &str) -> bool {
    !installation::programs_named(host, name).is_empty()
}

/// The scheduler of this cluster, if it is one that can be built for and submitted to.
pub fn found(host: &Host) -> Option<SchedulerName> {
    let name = detect(host)?.name;
    KNOWN.iter().find(|signs| signs.name == name)?.known
}
