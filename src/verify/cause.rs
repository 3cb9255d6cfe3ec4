//! Names the cause of a launch that crashed, failed or hung.

use std::time::Duration;

use super::results::Failure;
use super::{Blame, Cuda, VerifyContext, blame, facts};
use crate::base::process::{Captured, ExitStatus};
use crate::diagnose;
use crate::mpi::Mpi;

/// A sound launch ends well within this, even on a busy node.
const AMPLE_TIME: Duration = Duration::from_secs(60);
const EVIDENCE_LINES: usize = 8;

/// `doing` is what the probe had reached.
pub(super) fn of_exit(output: &Captured, doing: &str) -> Failure {
    let log = facts::others(&output.text);
    let has_crashed = matches!(output.status, ExitStatus::Signalled(_))
        || ["signal", "Signal", "Segmentation"].iter().any(|word| log.contains(word));
    let what = match output.status {
        ExitStatus::TimedOut(limit) => {
            format!("hung in {doing}, and timed out after {} s", limit.as_secs())
        }
        ExitStatus::Exited(0) => format!("ended without a result from {doing}"),
        ending if has_crashed => format!("crashed in {doing} (the launch {ending})"),
        ending => format!("failed in {doing} (the launch {ending})"),
    };
    match diagnose::diagnose(log.as_bytes()).unwrap_or_default().into_iter().next() {
        Some(known) => Failure {
            blame: blame::of_signature(&known.id),
            detail: format!("{what}: {}", known.cause),
            fix: Some(known.fix),
            evidence: known.evidence,
        },
        None if matches!(output.status, ExitStatus::TimedOut(_)) => {
            Failure::plain(Blame::Package, what)
        }
        None => {
            let mut evidence = diagnose::excerpt(log.as_bytes()).unwrap_or_default();
            evidence.truncate(EVIDENCE_LINES);
            Failure { evidence, ..Failure::plain(Blame::Package, what) }
        }
    }
}

/// What we know beyond the log when MPI fails on device pointers, having passed host staging.
pub(super) fn of_device_pointers(
    context: &VerifyContext,
    mpi: &Mpi,
    failure: Failure,
    output: &str,
    over_ucx: bool,
) -> Failure {
    let runtime = context.subject.cuda.runtime();
    let stem = runtime.to_ascii_lowercase();
    let is_rocm = matches!(context.subject.cuda, Cuda::Rocm(_));
    let ucx_tls = mpi.environment.get(std::ffi::OsStr::new("UCX_TLS"));
    let ucx_tls = ucx_tls.map(|value| value.to_string_lossy());
    // An ompi_info that fails only leaves this one explanation out.
    let known = if !is_rocm
        && matches!(mpi.has_cuda_switched_off(context.settings.time_limit), Ok(true))
    {
        Failure::new(
            Blame::Environment,
            "this Open MPI was built with CUDA, but opal_cuda_support switches that off, so it fails on device pointers",
            "set OMPI_MCA_opal_cuda_support=1; conda-forge's Open MPI ships with it off",
        )
    } else if denies_support(output, runtime) {
        let command = if is_rocm { "install openmpi --rocm auto" } else { "install openmpi" };
        Failure::new(
            Blame::Package,
            format!(
                "this MPI is not {runtime}-aware: MPIX_Query_{stem}_support() says no, and it fails on device pointers"
            ),
            format!(
                "use an MPI built with {runtime}, such as from `buildhpc {command}`, or copy GPU buffers to the host first"
            ),
        )
    } else if let Some(value) = ucx_tls.filter(|value| over_ucx && !allows_gpu_copies(value, &stem))
    {
        Failure::new(
            Blame::Environment,
            format!(
                "UCX_TLS={value} leaves out {stem}_copy, so UCX takes GPU memory for host memory"
            ),
            format!("unset UCX_TLS, or add {stem}_copy,{stem}_ipc to it"),
        )
    } else {
        return failure;
    };
    Failure { evidence: failure.evidence, ..known }
}

/// Whether the MPI says that it cannot take this runtime's pointers.
pub(super) fn denies_support(output: &str, runtime: &str) -> bool {
    let key = runtime.to_ascii_lowercase();
    facts::of_kind(output, "world").any(|world| world.word(&key) == Some("0"))
}

/// `stem` is `cuda` or `rocm`.
fn allows_gpu_copies(ucx_tls: &str, stem: &str) -> bool {
    let copy = format!("{stem}_copy");
    let names_them =
        |list: &str| list.split(',').any(|name| ["all", stem, &copy].contains(&name.trim()));
    ucx_tls.strip_prefix('^').map_or_else(|| names_them(ucx_tls), |excluded| !names_them(excluded))
}

/// A launch that ran out of time without being shown to be stuck may only have been slow.
pub(super) fn of_slowness(hang: Failure, time_limit: Duration) -> Failure {
    if time_limit >= AMPLE_TIME {
        return hang;
    }
    let finding = "so short a `--timeout` cannot tell a hang from a slow run";
    hang.caused_by(Blame::Environment, finding, "raise `--timeout`")
}

/// What is most likely to make a launch hang, and the settings that turn it off.
pub(super) struct Suspect {
    pub name: &'static str,
    pub settings: &'static [(&'static str, &'static str)],
}

pub(super) const INTERFACES: Suspect = Suspect {
    name: "the network interfaces other than loopback",
    settings: &[
        ("OMPI_MCA_btl_tcp_if_include", "lo"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ("UCX_NET_DEVICES", "lo"),
        ("FI_TCP_IFACE", "lo"),
    ],
};
pub(super) const CUDA_IPC: Suspect = Suspect {
    name: "CUDA IPC",
    settings: &[
        ("OMPI_MCA_btl_smcuda_use_cuda_ipc", "0"),
        ("UCX_TLS", "^cuda_ipc"),
        ("MPIR_CVAR_CH4_IPC_GPU_P2P_THRESHOLD", "2147483647"),
    ],
};
pub(super) const ROCM_IPC: Suspect =
    Suspect { name: "ROCm IPC", settings: &[("UCX_TLS", "^rocm_ipc")] };
pub(super) const PEER_TO_PEER: Suspect =
    Suspect { name: "peer-to-peer copies between GPUs", settings: &[("NCCL_P2P_DISABLE", "1")] };

impl Suspect {
    /// Adds the outcome of a second try, with the suspect off, to a hang.
    pub fn judge(&self, hang: Failure, second_try_passed: bool) -> Failure {
        let Self { name, settings } = self;
        let settings: Vec<String> =
            settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let (finding, fix) = if second_try_passed {
            (
                format!("it passes without {name}, so the fault is there"),
                format!("until that is mended, set {}", settings.join(" ")),
            )
        } else {
            (
                format!("it fails without {name} too"),
                "if the machine is only slow, raise `--timeout`; else attach a debugger to a rank"
                    .into(),
            )
        };
        Failure {
            blame: if second_try_passed { Blame::Node } else { hang.blame },
            detail: format!("{}; {finding}", hang.detail),
            fix: hang.fix.or(Some(fix)),
            ..hang
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ucx_tls_is_read_as_ucx_reads_it() {
        let allowed = ["sm,self", "tcp,cuda_copy", "rc,cuda", "^cuda", "^tcp", "sm,cuda_ipc"]
            .map(|value| super::allows_gpu_copies(value, "cuda"));
        assert_eq!(allowed, [false, true, true, false, true, false]);
        let allowed = ["sm,rocm", "sm,cuda"].map(|value| super::allows_gpu_copies(value, "rocm"));
        assert_eq!(allowed, [true, false]);
    }
}
