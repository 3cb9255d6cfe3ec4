//! Job scripts, `--submit`, and the choice of nodes to verify.

mod job;
mod nodes;
mod submit;

pub use job::{Launch, job_script};
pub use nodes::Nodes;
pub use submit::{BASELINE, PROOFS, Submission, enclosing_job};

use super::Context;
use crate::base::error::Result;
use crate::config::SchedulerName;

/// The scheduler that the user asked for, else the one that is found.
pub fn scheduler(context: &Context, asked: Option<SchedulerName>) -> Result<SchedulerName> {
    crate::scheduler::detect::require(&context.host, asked)
}
