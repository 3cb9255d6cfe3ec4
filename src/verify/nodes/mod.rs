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

use super::cuda::Gpus;
use super::expected::SUM;
use super::mpi::OnHost;
use super::results::Results;
use super::{Requirement, Verification, VerifyContext};
use crate::base::error::Result;
use crate::base::event::Event;
use crate::checks::{Check, Failure};
use crate::config::Level;
use crate::host::host_name::HostName;
use crate::launch::{Launcher, Remote};
use crate::scheduler::{Allocation, DirectLauncher};
use inventory::Reference;
use launches::Launches;
use probe_bundle::ProbeBundle;
use roll::Roll;
use search::Search;

/// How many launches or remote shells run at once. Each is a few processes on this node.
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

pub(super) struct AcrossNodes;

impl Check<Verification<'_>> for AcrossNodes {
    fn id(&self) -> &'static str {
        "nodes"
    }

    fn requires(&self) -> &'static [Requirement] {
        &[Requirement::Mpi, Requirement::OtherNodes]
    }

    fn run(&self, run: &mut Verification) -> Result<()> {
        let (Some(request), Some(on_host)) = (run.nodes, &run.on_host) else { return Ok(()) };
        check(run.context, request, on_host, &run.gpus, &mut run.results)
    }
}

fn check(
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
        launcher: Launcher::Mpirun,
        memory: Memory::Host,
        program: &bundle.host_probe,
        ranks_per_node: 1,
        unset: &[],
    };
    let healthy = roll.cluster.healthy();
    if let Some(direct) = remote.scheduler().and_then(|scheduler| scheduler.direct_launcher())
        && !healthy.is_empty()
    {
        launches.launcher = choose_launcher(&launches, direct, &healthy, results)?;
    }
    roll.cluster.launcher = launches.launcher.name().into();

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
        Ok(launches) => {
            run(&launches, &mut roll, results)?;
        }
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

/// The scheduler's launcher if it works, else the MPI's. Only a launch tells: `srun --mpi=list`,
/// for one, offers pmix even where it cannot work, and every rank then runs alone and exits 0.
fn choose_launcher(
    launches: &Launches,
    direct: &'static DirectLauncher,
    healthy: &[usize],
    results: &mut Results,
) -> Result<Launcher> {
    let group = &healthy[..healthy.len().min(2)];
    let directly = Launches { launcher: Launcher::Direct(direct), ..*launches };
    let trial = || directly.run(group, 2 / group.len(), &[SUM], &[]);
    let mut result = trial()?;
    if let Err(failure) = &result {
        // One step can fail on a busy controller.
        tracing::debug!("{} is tried once more, as it {}", direct.name, failure.detail);
        result = trial()?;
    }
    let (launcher, why) = match result {
        Ok(_) => (directly.launcher, "a trial launch made one job of 2 ranks".into()),
        Err(failure) => {
            (Launcher::Mpirun, format!("{} did not pass a trial: {}", direct.name, failure.detail))
        }
    };
    results.pass("nodes: launcher", None, format!("{}: {why}", launcher.name()));
    Ok(launcher)
}
