//! The compiler, and each CUDA toolkit against the compilers and the driver.

use std::cell::LazyCell;

use super::directories;
use crate::base::error::{Error, Result};
use crate::base::types::version::Version;
use crate::checks::finding::Status::{Note, Problem, Warning};
use crate::checks::finding::{Finding, Status};
use crate::config::CudaChoice;
use crate::host;
use crate::host::compiler::{Compiler, Family};
use crate::host::gpu::Gpus;
use crate::host::toolkit::Toolkit;
use crate::install::toolchain::{self, IfAbsent};
use crate::install::{Context, preflight};
use crate::plan::{Diagnostic, toolchain as rules};

pub fn compiler(context: &Context, compiler: Option<&Compiler>) -> Finding {
    let name = "compiler";
    let Some(compiler) = compiler else {
        let fix = "install gcc and g++, or load their module";
        return Finding::new(Problem, name, "there is no C compiler on PATH", fix);
    };
    // A build directory that cannot be used is a finding of its own.
    let trial = context.build_root().ok().and_then(|root| directories::trial_dir(&root).ok());
    let fault = trial.and_then(|trial| preflight::compiler_fault(compiler, trial.path()).ok()?);
    let found = format!("{compiler} ({})", compiler.cc.display());
    if let Some(Diagnostic { text, fix }) = fault {
        Finding::new(Problem, name, text, fix.unwrap_or_default())
    } else if host::find_program("make").is_none() {
        Finding::new(Problem, name, format!("{found}, but no make"), "install GNU make")
    } else if compiler.cxx.is_none() {
        let detail = format!("{found} has no C++ compiler beside it, which nvcc needs");
        Finding::new(Warning, name, detail, "install g++ of the same version")
    } else {
        Finding::ok(name, found)
    }
}

/// Gives the toolkit that `install` would take. Only it can be a problem; a fault in another is a note.
pub fn examine(
    context: &Context,
    choice: &CudaChoice,
    compiler: Option<&Compiler>,
    is_named: bool,
) -> Result<(Option<Toolkit>, Vec<Finding>)> {
    let gpus = context.host.gpus();
    let mut others = match choice {
        CudaChoice::None => return Ok((None, vec![Finding::ok("toolkit", "none is wanted")])),
        CudaChoice::Auto => toolchain::all_toolkits(context),
        _ => Vec::new(),
    };
    let chosen = match choice {
        CudaChoice::Auto if others.is_empty() => None,
        _ => toolchain::toolkit(
            context,
            choice,
            compiler.unwrap_or(&acceptable_to_all()),
            IfAbsent::Refuse,
        )?,
    };
    let Some(chosen) = chosen else {
        let status = if gpus.devices.is_empty() { Note } else { Warning };
        let fix = "for GPU support load its module, name it with `--cuda`, or add `--fetch-cuda` to `install`";
        return Ok((None, vec![Finding::new(status, "toolkit", "no CUDA toolkit was found", fix)]));
    };
    others.retain(|other| other.root != chosen.root);
    let every_gcc = LazyCell::new(|| Compiler::every_gcc(&context.host));
    let mut findings = vec![completeness(&chosen)];
    for (toolkit, if_unfit) in
        [(&chosen, Problem)].into_iter().chain(others.iter().map(|other| (other, Note)))
    {
        findings.extend(compiler.map(|compiler| {
            against_compiler(toolkit, compiler, is_named, || (*every_gcc).clone(), if_unfit)
        }));
        findings.push(against_driver(toolkit, gpus, if_unfit));
    }
    Ok((Some(chosen), findings))
}

/// Lets a toolkit be chosen on a machine that has no compiler.
fn acceptable_to_all() -> Compiler {
    Compiler {
        family: Family::Gcc,
        version: Version::from_numbers(&[8]),
        cc: "cc".into(),
        cxx: None,
    }
}

fn completeness(toolkit: &Toolkit) -> Finding {
    let found = format!("CUDA {} in {}", toolkit.version, toolkit.root.display());
    let lacking = match toolkit {
        Toolkit { has_nvml: false, .. } => "nvml.h",
        Toolkit { has_stubs: false, .. } => "stubs/libcuda.so",
        _ => return Finding::ok("toolkit", found),
    };
    let fix = "install the toolkit's NVML and driver development packages, or choose another with `--cuda`";
    Finding::new(Warning, "toolkit", format!("{found} lacks {lacking}"), fix)
}

fn against_compiler(
    toolkit: &Toolkit,
    default: &Compiler,
    is_named: bool,
    others: impl FnOnce() -> Vec<Compiler>,
    if_unfit: Status,
) -> Finding {
    let name = format!("compiler for CUDA {}", toolkit.version.series());
    match rules::choose_compiler(toolkit, default.clone(), others) {
        Ok((_, None)) => Finding::ok(&name, format!("{} takes {default}", toolkit.nvcc.display())),
        // One that CC or CXX names is never replaced.
        Ok((other, Some(_))) if is_named => {
            let objection = rules::objection(toolkit, default).unwrap_or_default();
            let fix = format!("unset CC and CXX, or add `--compiler {}`", other.cc.display());
            Finding::new(if_unfit, &name, objection, fix)
        }
        Ok((other, Some(note))) => {
            let cxx = other.cxx.unwrap_or(other.cc);
            Finding::new(
                Note,
                &name,
                note,
                format!("for your own code, give nvcc `-ccbin {}`", cxx.display()),
            )
        }
        Err(error) => refusal(if_unfit, &name, &error),
    }
}

/// What `install` would refuse with.
pub fn refusal(status: Status, name: &str, error: &Error) -> Finding {
    let hints: Vec<String> =
        error.problems.iter().flat_map(|problem| problem.hints.clone()).collect();
    Finding::new(status, name, error.to_string(), hints.join("; "))
}

fn against_driver(toolkit: &Toolkit, gpus: &Gpus, if_unfit: Status) -> Finding {
    let name = format!("driver for CUDA {}", toolkit.version.series());
    let needed = &toolkit.limits.driver;
    match (rules::cannot_run(toolkit, gpus), &gpus.driver) {
        (Some(Diagnostic { text, fix }), _) => {
            Finding::new(if_unfit, &name, text, fix.unwrap_or_default())
        }
        (None, Some(driver)) => Finding::ok(&name, format!("{driver}; it needs {needed} or later")),
        (None, None) => Finding::new(
            Note,
            &name,
            "there is no driver here to compare with",
            format!("check that the GPU nodes have driver {needed} or later"),
        ),
    }
}
