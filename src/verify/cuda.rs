//! CUDA alone: whether a kernel runs here, and how ranks may use the GPUs.

use super::expected::{LAST, triangle};
use super::ledger::{Failure, Ledger};
use super::probes::DeviceCode;
use super::{Cuda, Trial, cause, facts};
use crate::base::error::Result;
use crate::base::process::Command;
use crate::config::Level;

const CHECK: &str = "cuda: kernel";
const NO_DEVICE: i32 = 100;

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
    let toolkit = match &subject.cuda {
        Cuda::Toolkit(toolkit) => toolkit,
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
                Failure::new(detail, "install it with a toolkit, or verify with `--cuda none`"),
            );
            return Ok(without("it was built without CUDA"));
        }
    };
    ledger.libraries.insert("cuda".into(), toolkit.version.to_string());
    let compiled =
        trial.probes.device_object(toolkit, &subject.compiler, seen).and_then(|object| {
            let code = DeviceCode { object, toolkit };
            Ok((trial.probes.gpu_alone(&code, &subject.compiler)?, code))
        });
    let (program, code) = match compiled {
        Ok(compiled) => compiled,
        Err(error) => {
            ledger.fail("cuda: probe", Level::Gpu, error.into());
            return Ok(without("the CUDA probe did not compile"));
        }
    };
    let usable = run(trial, Command::new(program).arg(LAST.to_string()), ledger)?;
    Ok(Gpus { code: Some(code), usable })
}

fn run(trial: &Trial, probe: Command, ledger: &mut Ledger) -> Result<Result<Usable, String>> {
    let output = probe.time_limit(trial.settings.time_limit).capture()?;
    let gpus: Vec<facts::Fact> = facts::of_kind(&output.text, "gpu").collect();
    let any_in_mode = |mode: &str| gpus.iter().any(|gpu| gpu.word("mode") == Some(mode));
    let absence = facts::of_kind(&output.text, "gpus").find(|fact| fact.get("count") == Some(0));
    let seen = trial.host.gpus();
    let why_not = match absence {
        Some(_) if seen.devices.is_empty() && seen.fault.is_none() => Some("there is no GPU on this machine".into()),
        Some(fact) if fact.get("code") == Some(NO_DEVICE) => std::env::var("CUDA_VISIBLE_DEVICES")
            .ok()
            .map(|value| format!("CUDA_VISIBLE_DEVICES={value} hides every GPU")),
        _ => any_in_mode("prohibited").then(|| "a GPU's compute mode is prohibited; ask for a node where it is not, or hide it with CUDA_VISIBLE_DEVICES".into()),
    };
    if let Some(why) = why_not {
        ledger.skip(CHECK, Level::Gpu, &why);
        return Ok(Err(why));
    }
    let sum = facts::of_kind(&output.text, "kernel").find_map(|fact| fact.get::<u64>("sum"));
    let failure = match (sum, absence) {
        (Some(sum), _) if sum == triangle(LAST) && output.ending.succeeded() => {
            let name = gpus.first().map_or("", |gpu| gpu.text);
            ledger.pass(
                CHECK,
                Level::Gpu,
                format!("{sum} on {name}, the first of {} GPU(s)", gpus.len()),
            );
            let peers = gpus.get(1).is_none_or(|second| second.word("peer") == Some("1"));
            return Ok(Ok(Usable {
                count: gpus.len().max(1),
                exclusive: any_in_mode("exclusive"),
                peers,
            }));
        }
        (Some(sum), _) if sum != triangle(LAST) => Failure::new(
            format!("wrong result: the kernel's sum is {sum}, not {}", triangle(LAST)),
            "have this GPU checked",
        ),
        (_, Some(fact)) => {
            let text =
                format!("{}\nerror: {}", seen.fault.as_deref().unwrap_or_default(), fact.text);
            let failure = cause::of_ending(
                &crate::base::process::Captured { text, ending: output.ending },
                "",
            );
            Failure {
                detail: format!("this machine has a GPU, but CUDA cannot use it: {}", fact.text),
                ..failure
            }
        }
        _ => cause::of_ending(&output, "CUDA, with no MPI"),
    };
    ledger.fail(CHECK, Level::Gpu, failure);
    Ok(Err("CUDA alone failed".into()))
}
