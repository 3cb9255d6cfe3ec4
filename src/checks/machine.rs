//! The scope of the checks that only look at this machine.

use tracing::debug;

use super::finding::Finding;
use super::{Check, Scope, run_all};
use crate::base::error::Result;
use crate::host::Host;

/// A check that depends on more than the host, such as a path, holds that in its own fields.
pub struct Machine<'a> {
    pub host: &'a Host,
    findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy)]
pub enum Requirement {
    Gpu,
}

impl Scope for Machine<'_> {
    type Requirement = Requirement;

    fn meets(&self, requirement: Requirement) -> bool {
        match requirement {
            Requirement::Gpu => !self.host.gpus().devices.is_empty(),
        }
    }
}

impl<'a> Machine<'a> {
    pub fn examine(host: &'a Host, checks: &[&dyn Check<Self>]) -> Result<Vec<Finding>> {
        let mut machine = Self { host, findings: Vec::new() };
        run_all(checks, &mut machine)?;
        Ok(machine.findings)
    }

    pub fn record(&mut self, finding: Finding) {
        if let Some(blame) = finding.blame {
            debug!("{}: {}; blame: {blame}", finding.name, finding.status);
        }
        self.findings.push(finding);
    }
}
