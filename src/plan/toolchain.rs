//! The rules that match a toolkit with a compiler, GPU targets and a driver.

use super::{Cuda, Remark};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::config::GpuArch;
use crate::host::compiler::{Compiler, Family};
use crate::host::gpu::Gpus;
use crate::host::toolkit::Toolkit;

/// One of each generation; code for it also runs on the rest of that generation.
const DATA_CENTRE_TARGETS: [&[u32]; 5] = [&[60], &[70, 75], &[80], &[90], &[100]];

fn newest_allowed(toolkit: &Toolkit, family: Family) -> u64 {
    match family {
        Family::Gcc => toolkit.limits.gcc,
        Family::Clang => toolkit.limits.clang,
    }
}

pub fn accepts(toolkit: &Toolkit, compiler: &Compiler) -> bool {
    compiler.version.major() <= newest_allowed(toolkit, compiler.family)
}

/// The default compiler if nvcc takes it, else the newest that it does, with a note saying so.
pub fn choose_compiler(
    toolkit: &Toolkit,
    default: Compiler,
    others: impl FnOnce() -> Vec<Compiler>,
) -> Result<(Compiler, Option<String>)> {
    if accepts(toolkit, &default) {
        return Ok((default, None));
    }
    let limit = format!("{} {}", default.family, newest_allowed(toolkit, default.family));
    let problem = format!(
        "{default} is too new for CUDA {}, which takes {limit} at most",
        toolkit.version.series()
    );
    let mut fitting: Vec<Compiler> =
        others().into_iter().filter(|other| accepts(toolkit, other)).collect();
    fitting.sort_by_key(|other| other.cxx.is_none());
    match fitting.into_iter().next() {
        Some(other) => {
            let note = format!("{problem}: using {other} ({})", other.cc.display());
            Ok((other, Some(note)))
        }
        None => Err(Error::refused(problem).hint(format!(
            "install gcc-{0} and g++-{0} or load their module, or choose a newer toolkit with `--cuda`",
            toolkit.limits.gcc
        ))),
    }
}

pub fn with_targets<'a>(
    toolkit: Toolkit,
    choice: &GpuArch,
    gpus: impl FnOnce() -> &'a Gpus,
) -> Result<Cuda> {
    let known = &toolkit.limits.targets;
    let mut targets: Vec<u32> = match choice {
        GpuArch::Listed(targets) => targets.clone(),
        GpuArch::Native => gpus().devices.iter().map(|gpu| gpu.target).collect(),
        GpuArch::DataCentre => {
            let first_known = |generation: &[u32]| {
                generation.iter().copied().find(|target| known.contains(target))
            };
            DATA_CENTRE_TARGETS.into_iter().filter_map(first_known).collect()
        }
    };
    targets.sort_unstable();
    targets.dedup();
    let Some(newest) = targets.last() else {
        return Err(Error::refused("`--gpu-arch native` found no GPU on this machine")
            .hint("name the compute nodes' GPUs, such as `--gpu-arch 80` for the A100"));
    };
    if let Some(target) = targets.iter().find(|target| !known.contains(target)) {
        return Err(Error::refused(format!(
            "CUDA {} cannot compile for sm_{target}",
            toolkit.version.series()
        ))
        .hint(format!(
            "choose another toolkit with `--cuda`, or among its targets: {}",
            text::list(known)
        )));
    }
    let mut flags: Vec<String> =
        targets.iter().map(|n| format!("-gencode=arch=compute_{n},code=sm_{n}")).collect();
    flags.push(format!("-gencode=arch=compute_{newest},code=compute_{newest}"));
    Ok(Cuda { toolkit, gencode: flags.join(" "), targets })
}

/// Why programs built with this toolkit cannot run on this machine's GPUs, if they cannot.
pub fn cannot_run(toolkit: &Toolkit, gpus: &Gpus) -> Option<Remark> {
    let (cuda, limits) = (toolkit.version.series(), &toolkit.limits);
    if let Some(driver) = gpus.driver.as_ref().filter(|driver| **driver < limits.driver) {
        return Some(Remark {
            text: format!(
                "CUDA {cuda} needs driver {} or later, and this machine has {driver}",
                limits.driver
            ),
            fix: Some("choose an older toolkit with `--cuda`, or update the driver".into()),
        });
    }
    let too_old =
        gpus.devices.iter().find(|gpu| limits.targets.iter().all(|target| *target > gpu.target))?;
    Some(Remark {
        text: format!(
            "CUDA {cuda} no longer supports this machine's {} (sm_{})",
            too_old.name, too_old.target
        ),
        fix: Some("choose an older toolkit with `--cuda`".into()),
    })
}
