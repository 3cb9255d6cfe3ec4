//! What this machine has, and what would go wrong here.

pub mod bundle;
pub mod clock;
pub mod command;
mod directories;
mod fabric;
mod gpus;
mod libraries;
mod runtime;
mod secrets;
mod toolkits;
mod topology;

use std::time::Duration;

use crate::base::error::Result;
use crate::base::process::interrupt;
use crate::checks::finding::{Finding, Status};
use crate::config::CudaChoice;
use crate::host::Host;
use crate::host::compiler::Compiler;
use crate::install::{Context, toolchain};
use crate::output::compat::SiteRow;

/// Waking eight idle GPUs takes several seconds.
const DRIVER_TIMEOUT: Duration = Duration::from_secs(20);

pub fn examine(context: &Context, cuda: &CudaChoice, matrix: &[SiteRow]) -> Result<Vec<Finding>> {
    let host = &context.host;
    let gpus = host.gpus_within(DRIVER_TIMEOUT);
    let named = toolchain::named_compiler(context, None);
    let is_named = matches!(named, Ok(Some(_)));
    let compiler = named.clone().ok().flatten().or_else(Compiler::default_on_path);
    let mut findings = vec![match named {
        Ok(_) => toolkits::compiler(context, compiler.as_ref()),
        Err(error) => toolkits::refusal(Status::Problem, "compiler", &error),
    }];
    let (toolkit, of_toolkits) = toolkits::examine(context, cuda, compiler.as_ref(), is_named)?;
    findings.extend(of_toolkits);
    findings.extend(libraries::examine(context, toolkit.as_ref(), compiler.as_ref(), matrix)?);
    findings.push(gpus::presence(host, gpus));
    findings.extend(gpus::compute_mode(gpus));
    findings.extend(topology::examine(host));
    findings.extend([
        fabric::ports(host),
        fabric::verbs_headers(host),
        fabric::peer_memory(host),
        fabric::gdrdrv(host),
        fabric::memlock(host),
        runtime::shared_memory(host),
        runtime::ptrace(host),
        runtime::other_mpis(context.store.root()),
        runtime::stubs(host),
        runtime::scheduler(host),
        directories::store(context),
        directories::build(context),
        clock::examine(&[&context.build_root().unwrap_or_default(), context.store.root()]),
    ]);
    interrupt::check()?;
    Ok(findings)
}

/// What would let a build succeed and then spoil its proof. It does not wake the GPUs.
pub fn threats_to_a_proof(host: &Host, uses_cuda: bool) -> Vec<Finding> {
    let mut findings = vec![runtime::shared_memory(host), fabric::memlock(host)];
    if uses_cuda {
        findings.extend([runtime::stubs(host), fabric::peer_memory(host)]);
    }
    findings.retain(|finding| finding.status >= Status::Warning);
    findings
}
