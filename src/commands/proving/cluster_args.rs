//! The flags about jobs and other nodes. Add, but never rename or remove.

use std::path::PathBuf;

use clap::builder::RangedI64ValueParser;
use clap::{Args, value_parser};

use crate::base::error::{Error, Result};
use crate::commands::args::bandwidth;
use crate::config::{self, SchedulerName};
use crate::host::host_list::HostList;
use crate::install::cluster::Nodes;
use crate::scheduler::{Directive, Label, Resources, TimeLimit};

#[derive(Args)]
pub struct JobArgs {
    /// PKG, PKG@VERSION, or an entry's full name
    pub package: String,
    /// slurm, pbs or sge [default: the one found]
    #[arg(long, value_name = "NAME")]
    pub scheduler: Option<SchedulerName>,
    /// Run the command as it is, with no mpirun in front
    #[arg(long)]
    pub no_launcher: bool,
    #[command(flatten)]
    pub resources: ResourceArgs,
    #[arg(last = true, required = true, value_name = "CMD")]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct SubmitArgs {
    /// Do this in a job, and follow it; Ctrl-C cancels the job
    #[arg(long, help_heading = "Job")]
    submit: bool,
    #[command(flatten)]
    pub resources: ResourceArgs,
}

impl SubmitArgs {
    pub fn is_wanted(&self) -> Result<bool> {
        match self.resources.first_given() {
            Some(flag) if !self.submit => Err(Error::refused(format!(
                "`--{flag}` describes a job, but none is to be submitted"
            ))
            .hint("add `--submit`")),
            _ => Ok(self.submit),
        }
    }
}

fn count_from(least: i64) -> RangedI64ValueParser<u32> {
    value_parser!(u32).range(least..=100_000)
}

#[derive(Args)]
pub struct ResourceArgs {
    /// How many nodes [default: 1]
    #[arg(long, value_name = "N", value_parser = count_from(1), help_heading = "Job")]
    pub nodes: Option<u32>,
    /// GPUs on each node [default: none, or 1 if a level that needs one is required]
    #[arg(long, alias = "gpus-per-node", value_name = "N", value_parser = count_from(0), help_heading = "Job")]
    gpus: Option<u32>,
    /// Ranks on each node [default: one for each GPU, else 1]
    #[arg(long, value_name = "N", value_parser = count_from(1), help_heading = "Job")]
    ranks_per_node: Option<u32>,
    /// CPUs for each rank [default: 1]
    #[arg(long, value_name = "N", value_parser = count_from(1), help_heading = "Job")]
    cpus: Option<u32>,
    /// The time limit, such as 30m, 2h or 1:30:00 [default: the site's]
    #[arg(long, value_name = "TIME", help_heading = "Job")]
    time: Option<TimeLimit>,
    /// The queue, or Slurm's partition
    #[arg(long, alias = "partition", value_name = "NAME", help_heading = "Job")]
    queue: Option<Label>,
    /// The account to charge
    #[arg(long, value_name = "NAME", help_heading = "Job")]
    account: Option<Label>,
    /// Grid Engine's parallel environment [default: mpi]
    #[arg(long, value_name = "NAME", help_heading = "Job")]
    pe: Option<Label>,
    /// One more line of the scheduler's own options, such as '-l rt_F=1'
    #[arg(
        long = "directive",
        value_name = "OPTIONS",
        allow_hyphen_values = true,
        help_heading = "Job"
    )]
    directives: Vec<Directive>,
}

impl ResourceArgs {
    /// `nodes` and `gpus` stand in for flags that were not given.
    pub fn or(&self, nodes: u32, gpus: u32) -> Resources {
        let gpus = self.gpus.unwrap_or(gpus);
        Resources {
            nodes: self.nodes.unwrap_or(nodes),
            gpus,
            ranks_per_node: self.ranks_per_node.unwrap_or(gpus.max(1)),
            cpus: self.cpus.unwrap_or(1),
            time: self.time,
            queue: self.queue.clone(),
            account: self.account.clone(),
            parallel_environment: self.pe.clone(),
            directives: self.directives.clone(),
        }
    }

    fn first_given(&self) -> Option<&'static str> {
        let flags = [
            ("nodes", self.nodes.is_some()),
            ("gpus", self.gpus.is_some()),
            ("ranks-per-node", self.ranks_per_node.is_some()),
            ("cpus", self.cpus.is_some()),
            ("time", self.time.is_some()),
            ("queue", self.queue.is_some()),
            ("account", self.account.is_some()),
            ("pe", self.pe.is_some()),
            ("directive", !self.directives.is_empty()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

#[derive(Args)]
pub struct NodeArgs {
    /// Prove these nodes too, such as 'gpu[01-64]' [default: those of the job that this is in]
    #[arg(long, value_name = "LIST", conflicts_with_all = ["hostfile", "submit"], help_heading = "Many nodes")]
    hosts: Option<HostList>,
    /// The same, from a file with one host on each line
    #[arg(long, value_name = "FILE", conflicts_with = "submit", help_heading = "Many nodes")]
    hostfile: Option<PathBuf>,
    /// Try every link, not only two for each node
    #[arg(long, help_heading = "Many nodes")]
    all_pairs: bool,
    /// Fail a node, or the whole cluster, whose links are under this many GB/s
    #[arg(long, value_name = "GBPS", value_parser = bandwidth, help_heading = "Many nodes")]
    min_link_bw: Option<f64>,
}

impl NodeArgs {
    pub fn nodes(&self, job: &ResourceArgs) -> Result<Nodes> {
        let listed = self.hostfile.as_deref().map(|file| HostList::read(&config::absolute(file)?));
        Ok(Nodes {
            hosts: listed.transpose()?.or_else(|| self.hosts.clone()).map(|list| list.0),
            all_pairs: self.all_pairs,
            floor: self.min_link_bw,
            must_be_many: job.nodes > Some(1),
        })
    }
}
