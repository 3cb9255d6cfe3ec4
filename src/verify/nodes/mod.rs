//! The `multi-node` and `gpudirect` levels, and which nodes are down, different, wrong or slow.
//!
//! The nodes are compared, then tried alone, in pairs and together. One that is named is left out
//! of what follows. No failure here blames the package: it is the nodes', or the user's settings'.

mod compare;
pub(super) mod gpudirect;
mod inventory;
mod kit;
mod launches;
mod record;
mod roll;
mod search;
mod stages;

pub use record::*;
#[cfg(test)]
pub use search::simulation;

use std::path::PathBuf;

use super::Trial;
use super::cuda::Gpus;
use super::ledger::{Failure, Ledger};
use super::mpi::{OnHost, SUM};
use crate::base::error::Result;
use crate::base::event::Event;
use crate::config::{Level, SchedulerName};
use crate::host;
use crate::site::remote::{HostName, Remote, Starter};
use crate::site::scheduler::Allocation;
use inventory::Reference;
use kit::Kit;
use launches::Launches;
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
    /// Where to put the probes: a folder that the nodes are likely to see.
    pub folder: PathBuf,
}

pub(super) fn check(
    trial: &Trial,
    request: &Request,
    on_host: &OnHost,
    gpus: &Gpus,
    ledger: &mut Ledger,
) -> Result<()> {
    let Some(probe) = &on_host.program else {
        ledger.skip("multi-node", Level::MultiNode, "the probe did not compile");
        return Ok(());
    };
    let kit = Kit::pack(trial, on_host, probe, gpus, &request.folder)?;
    let remote = Remote {
        allocation: request.allocation.clone(),
        folder: kit.folder().into(),
        scratch: trial.probes.folder().into(),
        time_limit: trial.settings.time_limit,
    };
    trial.observer.event(Event::Proving(format!("comparing {} node(s)", request.nodes.len())));
    let reference = Reference::of(trial.subject, on_host.library.as_deref())?;
    let mut roll = Roll::call(&request.nodes, &remote, &kit, &reference, ledger)?;
    let in_job = request.allocation.as_ref().map(|allocation| allocation.scheduler);
    roll.cluster.scheduler = in_job.or_else(|| host::scheduler::found(trial.host));

    let names = roll.names();
    let mut launches = Launches {
        trial,
        mpi: on_host.mpi,
        remote: &remote,
        kit: &kit,
        nodes: &names,
        starter: Starter::Mpirun,
        memory: Memory::Host,
        program: &kit.host_probe,
        ranks_per_node: 1,
        unset: &[],
    };
    let healthy = roll.cluster.healthy();
    if in_job == Some(SchedulerName::Slurm) && !healthy.is_empty() {
        launches.starter = try_srun(&launches, &healthy, ledger)?;
    }
    roll.cluster.launcher = launches.starter.name().into();

    let run = |launches: &Launches, roll: &mut Roll, ledger: &mut Ledger| {
        let Roll { cluster, causes, .. } = roll;
        let Request { all_pairs, floor, .. } = *request;
        let mut search =
            Search { bench: launches, memory: launches.memory, all_pairs, floor, cluster, causes };
        stages::run(&mut search, launches, ledger)
    };
    let has_passed = !healthy.is_empty() && run(&launches, &mut roll, ledger)?;
    let on_device = match (&kit.for_gpus, roll.gpus_on_each()) {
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
        Ok(launches) => drop(run(&launches, &mut roll, ledger)?),
        Err(why) => ledger.skip("multi-node: device memory", Level::GpuDirect, why),
    }
    for level in [Level::MultiNode, Level::GpuDirect] {
        let is_open = ledger.checks.iter().all(|check| check.level != Some(level));
        if is_open && trial.settings.required.contains(&level) {
            ledger.skip(level.name(), level, "no two nodes passed the stages before it");
        }
    }
    roll.close(&remote, &kit, ledger)
}

/// `srun --mpi=list` offers pmix even where it cannot work, and without it every rank runs alone
/// and exits 0. Only a launch tells.
fn try_srun(launches: &Launches, healthy: &[usize], ledger: &mut Ledger) -> Result<Starter> {
    let group = &healthy[..healthy.len().min(2)];
    let with_srun = Launches { starter: Starter::Srun, ..*launches };
    let trial = || with_srun.run(group, 2 / group.len(), &[SUM], &[]);
    // Twice, as one step can fail on a busy controller.
    let (starter, why) = match trial()?.map_or_else(|_| trial(), |output| Ok(Ok(output)))? {
        Ok(_) => (Starter::Srun, "a trial launch made one job of 2 ranks".into()),
        Err(failure) => {
            (Starter::Mpirun, format!("srun --mpi=pmix did not pass a trial: {}", failure.detail))
        }
    };
    ledger.pass("nodes: launcher", None, format!("{}: {why}", starter.name()));
    Ok(starter)
}
