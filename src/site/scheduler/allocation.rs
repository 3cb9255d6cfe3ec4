//! The nodes of the job that this process is in.

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::process::Environment;
use crate::config::SchedulerName;
use crate::site::remote::{HostList, HostName, compress};

/// They say where Slurm is, whichever job one is in.
const SLURM_SITE: [&str; 4] = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT"];
/// They say which job, and nothing of its tasks or of a step.
const SLURM_JOB: [&str; 7] = [
    "SLURM_JOB_ID",
    "SLURM_JOBID",
    "SLURM_CLUSTER_NAME",
    "SLURM_WORKING_CLUSTER",
    "SLURM_NODE_ALIASES",
    "SLURM_MEM_PER_NODE",
    "SLURM_NETWORK",
];
/// By these a launcher knows that it is in a job of PBS, Grid Engine or LSF.
const OTHER_JOBS: [&str; 7] = [
    "PBS_JOBID",
    "PBS_NODEFILE",
    "PBS_ENVIRONMENT",
    "JOB_ID",
    "PE_HOSTFILE",
    "LSB_JOBID",
    "LSB_MCPU_HOSTS",
];

#[derive(Clone)]
pub struct Allocation {
    pub scheduler: SchedulerName,
    pub nodes: Vec<HostName>,
}

impl Allocation {
    pub fn current() -> Result<Option<Self>> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let of_job = |job: &str, nodes: &str| variable(job).and(variable(nodes));
        let (scheduler, list) = if let Some(list) = of_job("SLURM_JOB_ID", "SLURM_JOB_NODELIST") {
            let bad = |why| Error::refused(format!("cannot use SLURM_JOB_NODELIST: {why}"));
            (SchedulerName::Slurm, list.parse().map_err(bad))
        } else if let Some(file) = of_job("PBS_JOBID", "PBS_NODEFILE") {
            (SchedulerName::Pbs, HostList::read(Path::new(&file)))
        } else if let Some(file) = of_job("JOB_ID", "PE_HOSTFILE") {
            (SchedulerName::Sge, HostList::read(Path::new(&file)))
        } else {
            return Ok(None);
        };
        let list =
            list.map_err(|error| error.hint("if this shell is in no job, unset that variable"));
        Ok(Some(Self { scheduler, nodes: list?.0 }))
    }

    /// Leaves a launcher the job's nodes, but not the task count of the job or of a step that we
    /// were started in: Slurm would refuse any other.
    pub fn confine(&self, environment: &mut Environment) {
        environment.retain(|name, _| !is_of_a_step(&name.to_string_lossy()));
        if self.scheduler == SchedulerName::Slurm {
            let settings = [
                ("SLURM_NODELIST", compress(&self.nodes)),
                ("SLURM_NNODES", self.nodes.len().to_string()),
                ("SLURM_TASKS_PER_NODE", format!("1(x{})", self.nodes.len())),
                ("SLURM_OVERLAP", "1".into()),
                ("SLURM_EXPORT_ENV", "ALL".into()),
            ];
            environment.extend(settings.map(|(name, value)| (name.into(), value.into())));
        }
    }
}

fn is_of_a_step(name: &str) -> bool {
    let is_setting = name.starts_with("PMIX_MCA_") || name == "PMIX_INSTALL_PREFIX";
    let is_kept = is_setting || SLURM_SITE.contains(&name) || SLURM_JOB.contains(&name);
    !is_kept && ["SLURM_", "PMI_", "PMIX_"].iter().any(|start| name.starts_with(start))
}

/// Takes out all that tells a launcher or a new job of the job that we are in.
pub fn leave_job(environment: &mut Environment) {
    environment.retain(|name, _| {
        let name = &*name.to_string_lossy();
        !is_of_a_step(name) && !SLURM_JOB.contains(&name) && !OTHER_JOBS.contains(&name)
    });
}
