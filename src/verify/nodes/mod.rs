//! The `multi-node` and `gpudirect` levels, and which nodes are down, different, wrong or slow.
//!
//! The nodes are compared, then tried alone, in pairs and together. One that is named is left out
//! of what follows. No failure here blames the package: it is the nodes', or the user's settings'.

mod compare;
mod inventory;
mod launches;
mod node_facts;
mod probe_bundle;
mod record;
mod reference;
mod roll;
mod search;
mod stages;

pub use record::*;
#[cfg(test)]
pub use search::simulation;

use std::path::PathBuf;

use super::VerifyContext;
use super::cuda::Gpus;
use super::mpi::{OnHost, SUM};
use super::results::{Failure, Results};
use crate::base::error::Result;
use crate::base::event::Event;
use crate::config::{Level, SchedulerName};
use crate::host::host_name::HostName;
use crate::launch::{Launcher, Remote};
use crate::scheduler::Allocation;
use inventory::Reference;
use launches::Launches;
use probe_bundle::ProbeBundle;
use roll::Roll;
use search::Search;

/// Each is a few processes on this host.
const AT_ONCE: usize = 64;

type Finding = (Condition, Failure);

pub struct Request {
    pub nodes: Vec<HostName>,
    /// The job that they belong to.
    pub allocation: Option<Allocation>,
    pub all_pairs: bool,
    /// What every link must reach, in GB/s.
    pub floor: Option<f64>,
    /// Where to put the probes: a directory that the nodes are likely to see.
    pub dir: PathBuf,
}

pub(super) fn check(
    context: &VerifyContext,
    request: &Request,
    on_host: &OnHost,
    gpus: &Gpus,
    results: &mut Results,
) -> Result<()> {
    let Some(probe) = &on_host.program else {
        results.skip("multi-node", Level::MultiNode, "the probe did not compile");
        return Ok(());
    };
    let bundle = ProbeBundle::pack(context, on_host, probe, gpus, &request.dir)?;
    let remote = Remote {
        allocation: request.allocation.clone(),
        dir: bundle.dir().into(),
        scratch: context.probes.dir().into(),
        time_limit: context.settings.time_limit,
    };
    context.observer.event(Event::Proving(format!("comparing {} node(s)", request.nodes.len())));
    let reference = Reference::of(context.subject, on_host.library.as_deref())?;
    let mut roll = Roll::call(&request.nodes, &remote, &bundle, &reference, results)?;
    let in_job = request.allocation.as_ref().map(|allocation| allocation.scheduler);
    roll.cluster.scheduler = in_job.or_else(|| crate::scheduler::detect::found(context.host));

    let names = roll.names();
    let mut launches = Launches {
        context,
        mpi: on_host.mpi,
        remote: &remote,
        bundle: &bundle,
        nodes: &names,
        starter: Launcher::Mpirun,
        memory: Memory::Host,
        program: &bundle.host_probe,
        ranks_per_node: 1,
        unset: &[],
    };
    let healthy = roll.cluster.healthy();
    if in_job == Some(SchedulerName::Slurm) && !healthy.is_empty() {
        launches.starter = try_srun(&launches, &healthy, results)?;
    }
    roll.cluster.launcher = launches.starter.name().into();

    let run = |launches: &Launches, roll: &mut Roll, results: &mut Results| {
        let Roll { cluster, causes, .. } = roll;
        let Request { all_pairs, floor, .. } = *request;
        let mut search =
            Search { bench: launches, memory: launches.memory, all_pairs, floor, cluster, causes };
        stages::run(&mut search, launches, results)
    };
    let has_passed = !healthy.is_empty() && run(&launches, &mut roll, results)?;
    let on_device = match (&bundle.for_gpus, roll.gpus_on_each()) {
        (None, _) => {
            Err(gpus.usable.as_ref().err().map_or("the CUDA probe did not compile", String::as_str))
        }
        (_, 0) => Err("not every node has a GPU that may be used"),
        _ if !has_passed && roll.cluster.healthy().len() > 1 => {
            Err("the nodes failed on host memory")
        }
        (Some(probes), ranks_per_node) => Ok(Launches {
            memory: Memory::Device,
            program: &probes.with_mpi,
            ranks_per_node,
            ..launches
        }),
    };
    match on_device {
        Ok(launches) => drop(run(&launches, &mut roll, results)?),
        Err(why) => results.skip("multi-node: device memory", Level::GpuDirect, why),
    }
    for level in [Level::MultiNode, Level::GpuDirect] {
        let is_open = results.checks.iter().all(|check| check.level != Some(level));
        if is_open && context.settings.required.contains(&level) {
            results.skip(level.name(), level, "no two nodes passed the stages before it");
        }
    }
    roll.close(&remote, &bundle, results)
}

/// `srun --mpi=list` offers pmix even where it cannot work, and without it every rank runs alone
/// and exits 0. Only a launch tells.
fn try_srun(launches: &Launches, healthy: &[usize], results: &mut Results) -> Result<Launcher> {
    let group = &healthy[..healthy.len().min(2)];
    let with_srun = Launches { starter: Launcher::Srun, ..*launches };
    let context = || with_srun.run(group, 2 / group.len(), &[SUM], &[]);
    // Twice, as one step can fail on a busy controller.
    let (starter, why) = match context()?.map_or_else(|_| context(), |output| Ok(Ok(output)))? {
        Ok(_) => (Launcher::Srun, "a trial launch made one job of 2 ranks".into()),
        Err(failure) => {
            (Launcher::Mpirun, format!("srun --mpi=pmix did not pass a trial: {}", failure.detail))
        }
    };
    results.pass("nodes: launcher", None, format!("{}: {why}", starter.name()));
    Ok(starter)
}
