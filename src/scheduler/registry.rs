//! The list of supported schedulers.

use super::interface::{DirectLauncher, Scheduler};
use super::{pbs, sge, slurm};
use crate::base::text;
use crate::config::SchedulerName;
use crate::host::host_list;
use crate::host::host_name::HostName;

/// In the order of the names in `config/scheduler_name.rs`.
static SCHEDULERS: [&dyn Scheduler; SchedulerName::COUNT] = [&slurm::Slurm, &pbs::Pbs, &sge::Sge];

pub fn named(name: SchedulerName) -> &'static dyn Scheduler {
    SCHEDULERS[name.index()]
}

pub(super) fn all() -> impl Iterator<Item = &'static dyn Scheduler> {
    SCHEDULERS.into_iter()
}

pub fn direct_launchers() -> impl Iterator<Item = &'static DirectLauncher> {
    all().filter_map(Scheduler::direct_launcher)
}

/// What keeps jobs off `nodes`. With no scheduler, it is only their list.
pub fn exclusion(scheduler: Option<SchedulerName>, nodes: &[HostName]) -> String {
    match scheduler {
        Some(name) => named(name).exclusion(nodes),
        None => text::quote(&host_list::compress(nodes)),
    }
}
