//! Jobs and proofs on many nodes.

mod job;
mod nodes;
mod submit;

pub use job::script;
pub use nodes::Nodes;
pub use submit::{BASELINE, PROOFS, Submission, enclosing_job};

use super::Context;
use crate::base::error::{Error, Result};
use crate::config::SchedulerName;

/// The one that was asked for, else the one that is here.
pub fn scheduler(context: &Context, asked: Option<SchedulerName>) -> Result<SchedulerName> {
    asked.or_else(|| crate::scheduler::detect::found(&context.host)).ok_or_else(|| {
        Error::refused("found no Slurm, PBS or Grid Engine here")
            .hint("load the scheduler's module, or name it: `--scheduler slurm`, `pbs` or `sge`")
    })
}
