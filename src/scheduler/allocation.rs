//! The nodes of the job that this process is in.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::process::{Command, Environment};
use crate::config::SchedulerName;
use crate::host::host_list::{HostList, compress};
use crate::host::host_name::HostName;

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

    /// Says which part of the job that we are in lies outside `used` and this host, if any does.
    pub fn unused_part(used: &[HostName]) -> Option<String> {
        let nodes = match every_node_of_the_job() {
            Ok(nodes) => nodes,
            Err(error) => return Some(format!("the job's nodes are not known: {error}")),
        };
        if nodes.is_empty() {
            let count = flux_node_count().filter(|count| *count > used.len().max(1))?;
            return Some(format!(
                "it ran on {} of the Flux job's {count} nodes",
                used.len().max(1)
            ));
        }
        let used: HashSet<&HostName> = used.iter().collect();
        // Slurm's name for a node need not be its host name.
        let own_name = variable("SLURMD_NODENAME");
        let is_here =
            |node: &HostName| node.is_this_host() || own_name.as_deref() == Some(node.as_str());
        let unused: Vec<&HostName> =
            nodes.iter().filter(|node| !used.contains(node) && !is_here(node)).collect();
        if unused.is_empty() {
            return None;
        }
        Some(format!("nothing ran on {}", compress(unused)))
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

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Also those that a proof does not find by itself: an LSF job's, and the other components' of a
/// heterogeneous Slurm job.
fn every_node_of_the_job() -> Result<BTreeSet<HostName>> {
    let mut nodes = BTreeSet::new();
    if let Some(allocation) = Allocation::current()? {
        nodes.extend(allocation.nodes);
    }
    // Before 20.02, Slurm called the components packs.
    for stem in ["SLURM_JOB_NODELIST_HET_GROUP_", "SLURM_JOB_NODELIST_PACK_GROUP_"] {
        for list in (0..).map_while(|component| variable(&format!("{stem}{component}"))) {
            nodes.extend(list.parse::<HostList>().map_err(Error::refused)?.0);
        }
    }
    if let Some(hosts) = variable("LSB_JOBID").and(variable("LSB_MCPU_HOSTS")) {
        // Each name is followed by its number of slots.
        for name in hosts.split_whitespace().step_by(2) {
            nodes.insert(name.parse().map_err(Error::refused)?);
        }
    }
    Ok(nodes)
}

fn flux_node_count() -> Option<usize> {
    if let Some(count) = variable("FLUX_JOB_NNODES") {
        return count.parse().ok();
    }
    // `flux batch` and `flux alloc` start an instance with a broker on each node, and set no count.
    variable("FLUX_URI")?;
    let attribute = |name: &str| Command::new("flux").args(["getattr", name]).output();
    attribute("jobid")?;
    attribute("size")?.trim().parse().ok()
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
