//! Works out which other nodes a proof is to use.

use std::collections::HashSet;

use crate::base::error::{Error, Result};
use crate::host::host_list::compress;
use crate::host::host_name::HostName;
use crate::install::Context;
use crate::scheduler::Allocation;
use crate::verify::nodes::Request;

/// Half a million links, in over a thousand rounds.
const MOST_FOR_ALL_PAIRS: usize = 1024;

/// What the user said about nodes.
#[derive(Default)]
pub struct Nodes {
    pub hosts: Option<Vec<HostName>>,
    pub all_pairs: bool,
    /// In GB/s.
    pub floor: Option<f64>,
    /// Whether the job asked for several, which the scheduler may not have given.
    pub must_be_many: bool,
}

impl Nodes {
    /// The hosts that were named, else those of the job that we are in. None if that is only this one.
    pub fn request(&self, context: &Context) -> Result<Option<Request>> {
        let allocation = Allocation::current()?;
        let of_job = allocation.as_ref().map(|allocation| &allocation.nodes);
        let nodes = self.hosts.as_ref().or(of_job).cloned().unwrap_or_default();
        if let Some(of_job) = of_job {
            let inside: HashSet<&HostName> = of_job.iter().collect();
            let is_outside = |node: &&HostName| !inside.contains(node) && !node.is_this_host();
            let outside: Vec<&HostName> = nodes.iter().filter(is_outside).collect();
            if !outside.is_empty() {
                return Err(Error::refused(format!("this job has {}, but not {}", compress(of_job), compress(outside)))
                    .hint("name only the job's nodes, as the scheduler spells them, or run this outside the job"));
            }
        }
        let flag = [(self.all_pairs, "--all-pairs"), (self.floor.is_some(), "--min-link-bw")];
        if let Some((_, flag)) = flag.iter().find(|(is_given, _)| *is_given && nodes.len() < 2) {
            return Err(Error::refused(format!("`{flag}` needs two nodes or more"))
                .hint("name them with `--hosts` or `--hostfile`, or add `--submit --nodes N`"));
        }
        if self.all_pairs && nodes.len() > MOST_FOR_ALL_PAIRS {
            return Err(Error::refused(format!(
                "`--all-pairs` takes at most {MOST_FOR_ALL_PAIRS} nodes, not {}",
                nodes.len()
            ))
            .hint("leave it out, or try one part of the cluster at a time"));
        }
        let is_only_here = nodes.len() < 2 && nodes.iter().all(|node| node.is_this_host());
        Ok((!is_only_here).then(|| Request {
            nodes,
            allocation,
            all_pairs: self.all_pairs,
            floor: self.floor,
            dir: context.dirs.state.join("nodes"),
        }))
    }
}
