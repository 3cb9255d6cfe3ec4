//! LSF and Flux. They are only recognised, so that `verify` can say which nodes it did not use.

use super::interface::Signs;
use super::query::variable;
use crate::base::error::{Error, Result};
use crate::base::process::Command;
use crate::host::host_name::HostName;

pub(super) const LSF: Signs = Signs {
    title: "LSF",
    id_variable: "LSB_JOBID",
    id_variable_is_generic: false,
    job_variables: &["LSB_MCPU_HOSTS"],
    site_variable: "LSF_ENVDIR",
    program: "lsid",
    reported_variables: &["LSB_JOBID"],
};

pub(super) fn lsf_job_nodes() -> Result<Vec<HostName>> {
    let Some(hosts) = variable(LSF.id_variable).and(variable("LSB_MCPU_HOSTS")) else {
        return Ok(Vec::new());
    };
    // Each name is followed by its number of slots.
    hosts.split_whitespace().step_by(2).map(|name| name.parse().map_err(Error::refused)).collect()
}

pub(super) fn flux_node_count() -> Option<usize> {
    if let Some(count) = variable("FLUX_JOB_NNODES") {
        return count.parse().ok();
    }
    // `flux batch` and `flux alloc` start an instance with a broker on each node, and set no count.
    variable("FLUX_URI")?;
    let attribute = |name: &str| Command::new("flux").args(["getattr", name]).output();
    attribute("jobid")?;
    attribute("size")?.trim().parse().ok()
}
