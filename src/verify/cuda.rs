//! CUDA or ROCm alone: whether a kernel runs here, and how ranks may use the GPUs.

use std::path::Path;

use super::expected::{LAST, triangle};
use super::ledger::{Failure, Ledger};
use super::probes::{DeviceCode, Kit};
use super::{Blame, Cuda, Trial, blame, cause, driver, facts, kernel, user_settings};
use crate::base::error::Result;
use crate::base::process::{self, Captured, Command, Environment};
use crate::config::Level;
use crate::host::rocm;

/// In both runtimes.
const NO_DEVICE: i32 = 100;
/// CUDA obeys the first, and ROCm all.
const MASKS: [&str; 3] = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"];

pub(super) struct Gpus<'a> {
    /// Present whenever it compiled, so that the other probes link even where they cannot run.
    pub code: Option<DeviceCode<'a>>,
    /// The GPUs that may be used, or why there are none.
    pub usable: Result<Usable, String>,
}

#[derive(Clone, Copy)]
pub(super) struct Usable {
    pub count: usize,
    /// Each takes one process at a time.
    pub exclusive: bool,
    /// Whether the GPUs of ranks 0 and 1 can reach each other's memory.
    pub peers: bool,
}

pub(super) fn alone<'a>(trial: &Trial<'a>, ledger: &mut Ledger) -> Result<Gpus<'a>> {
    let (subject, seen) = (trial.subject, trial.host.gpus());
    let without = |why: &str| Gpus { code: None, usable: Err(why.into()) };
    if !driver::check(trial, ledger) {
        return Ok(without("the GPU driver does not answer"));
    }
    let (kit, version) = match &subject.cuda {
        Cuda::Toolkit(toolkit) => (Kit::Cuda(toolkit), &toolkit.version),
        Cuda::Rocm(rocm) => (Kit::Rocm(rocm), &rocm.toolkit.version),
        Cuda::Declined => return Ok(without("CUDA is off (`--cuda none`)")),
        Cuda::Missing(why) => return Ok(without(why)),
        Cuda::NotBuiltIn if seen.devices.is_empty() => {
            return Ok(without("it was built without CUDA"));
        }
        Cuda::NotBuiltIn => {
            let detail =
                "this MPI is not CUDA-aware: it was built without CUDA, and this machine has a GPU";
            ledger.fail(
                "gpu: support",
                Level::Gpu,
                Failure::new(
                    Blame::Environment,
                    detail,
                    "install it with a toolkit, or verify with `--cuda none`",
                ),
            );
            return Ok(without("it was built without CUDA"));
        }
    };
    ledger.libraries.insert(kit.name().to_ascii_lowercase(), version.to_string());
    let compiled = trial.probes.device_code(kit, &subject.compiler, seen);
    let compiled =
        compiled.and_then(|code| Ok((trial.probes.gpu_alone(&code, &subject.compiler)?, code)));
    let (program, code) = match compiled {
        Ok(compiled) => compiled,
        Err(error) => {
            let failure = blame::of_error(trial, error).sparing_the_package();
            ledger.fail(&kit.check("probe"), Level::Gpu, failure);
            return Ok(without(&format!("the {} probe did not compile", kit.name())));
        }
    };
    let usable = run(trial, kit, &program, ledger)?;
    Ok(Gpus { code: Some(code), usable })
}

fn run(
    trial: &Trial,
    kit: Kit,
    probe: &Path,
    ledger: &mut Ledger,
) -> Result<Result<Usable, String>> {
    let environment: Environment = std::env::vars_os().collect();
    let start = |environment: &Environment| {
        let command = Command::from_words([probe], environment.clone()).arg(LAST.to_string());
        let command = command.time_limit(trial.settings.time_limit);
        process::retry_if_suspended(|| command.capture(), |output| output.ending.succeeded())
    };
    let output = start(&environment)?;
    let gpus: Vec<facts::Fact> = facts::of_kind(&output.text, "gpu").collect();
    let any_in_mode = |mode: &str| gpus.iter().any(|gpu| gpu.word("mode") == Some(mode));
    let absence = facts::of_kind(&output.text, "gpus").find(|fact| fact.get("count") == Some(0));
    let seen = trial.host.gpus();
    let (check, name) = (&kit.check("kernel"), kit.name());
    let (has_none, masks) = match kit {
        Kit::Cuda(_) => (
            seen.devices.is_empty() && seen.unreadable.is_empty() && seen.fault.is_none(),
            &MASKS[..1],
        ),
        Kit::Rocm(_) => (rocm::gpus(trial.host).is_empty(), &MASKS[..]),
    };
    let why_not = match absence {
        Some(_) if has_none => Some("there is no GPU on this machine".into()),
        Some(fact) if fact.get("code") == Some(NO_DEVICE) => masks
            .iter()
            .find_map(|mask| Some(format!("{mask}={} hides every GPU", std::env::var(mask).ok()?))),
        _ => any_in_mode("prohibited").then(|| "a GPU's compute mode is prohibited; ask for a node where it is not, or hide it with CUDA_VISIBLE_DEVICES".into()),
    };
    if let Some(why) = why_not {
        ledger.skip(check, Level::Gpu, &why);
        return Ok(Err(why));
    }
    let failure = match (kernel::grade(&output, name), absence) {
        (_, Some(fact)) => {
            let text =
                format!("{}\nerror: {}", seen.fault.as_deref().unwrap_or_default(), fact.text);
            Failure {
                detail: format!("this machine has a GPU, but {name} cannot use it: {}", fact.text),
                ..cause::of_ending(&Captured { text, ending: output.ending }, "")
            }
        }
        (Err(failure), None) => failure,
        (Ok(count), None) => {
            let model = gpus.first().map_or("", |gpu| gpu.text);
            let detail =
                format!("{} on each of {count} GPU(s); the first is {model}", triangle(LAST));
            ledger.pass(check, Level::Gpu, detail);
            let peers = gpus.get(1).is_none_or(|second| second.word("peer") == Some("1"));
            return Ok(Ok(Usable { count, exclusive: any_in_mode("exclusive"), peers }));
        }
    };
    let failure = blame::by_symptoms(trial, failure, &output.text).sparing_the_package();
    let failure = user_settings::examine(failure, &environment, |environment| {
        Ok(kernel::grade(&start(&environment)?, name).is_ok_and(|count| count > 0))
    })?;
    ledger.fail(check, Level::Gpu, failure);
    Ok(Err(format!("{name} alone failed")))
}
