//! Jobs and proofs on many nodes.

mod job;
mod nodes;
mod submit;

pub use job::script;
pub use nodes::Nodes;
pub use submit::{BASELINE, PROOFS, Submission, enclosing_job};

use super::Context;
use crate::base::error::Result;
use crate::config::SchedulerName;

/// The one that was asked for, else the one that is here.
pub fn scheduler(context: &Context, asked: Option<SchedulerName>) -> Result<SchedulerName> {
    crate::scheduler::detect::require(&context.host, asked)
}
