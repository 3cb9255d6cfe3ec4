//! Names the cause of a launch that crashed, failed or hung.

use super::facts;
use super::ledger::Failure;
use crate::base::process::{Captured, Ending, Environment};
use crate::diagnose;

const EVIDENCE_LINES: usize = 8;

/// `doing` is what the probe had reached.
pub(super) fn of_ending(output: &Captured, doing: &str) -> Failure {
    let log = facts::others(&output.text);
    let has_crashed = matches!(output.ending, Ending::Signalled(_))
        || ["signal", "Signal", "Segmentation"].iter().any(|word| log.contains(word));
    let what = match output.ending {
        Ending::TimedOut(limit) => {
            format!("hung in {doing}, and timed out after {} s", limit.as_secs())
        }
        Ending::Exited(0) => format!("ended without a result from {doing}"),
        ending if has_crashed => format!("crashed in {doing} (the launch {ending})"),
        ending => format!("failed in {doing} (the launch {ending})"),
    };
    match diagnose::diagnose(log.as_bytes()).unwrap_or_default().into_iter().next() {
        Some(known) => Failure {
            detail: format!("{what}: {}", known.cause),
            fix: Some(known.fix),
            evidence: known.evidence,
        },
        None if matches!(output.ending, Ending::TimedOut(_)) => {
            Failure { detail: what, ..Failure::default() }
        }
        None => {
            let mut evidence = diagnose::excerpt(log.as_bytes()).unwrap_or_default();
            evidence.truncate(EVIDENCE_LINES);
            Failure { detail: what, fix: None, evidence }
        }
    }
}

/// What we know beyond the log when MPI fails on device pointers, having passed host staging.
pub(super) fn of_device_pointers(
    failure: Failure,
    output: &str,
    environment: &Environment,
    over_ucx: bool,
) -> Failure {
    let transports =
        environment.get(std::ffi::OsStr::new("UCX_TLS")).map(|value| value.to_string_lossy());
    let (detail, fix) = match transports.filter(|value| over_ucx && !allows_gpu_copies(value)) {
        _ if denies_cuda(output) => (
            "this MPI is not CUDA-aware: MPIX_Query_cuda_support() says no, and it fails on device pointers".into(),
            "use an MPI built with CUDA, such as from `buildhpc install openmpi`, or copy GPU buffers to the host first",
        ),
        Some(value) => (
            format!("UCX_TLS={value} leaves out cuda_copy, so UCX takes GPU memory for host memory"),
            "unset UCX_TLS, or add cuda_copy,cuda_ipc to it",
        ),
        None => return failure,
    };
    Failure { detail, fix: Some(fix.into()), ..failure }
}

pub(super) fn denies_cuda(output: &str) -> bool {
    facts::of_kind(output, "world").any(|world| world.word("cuda") == Some("0"))
}

fn allows_gpu_copies(ucx_tls: &str) -> bool {
    let names_them = |list: &str| {
        list.split(',').any(|name| ["all", "cuda", "cuda_copy"].contains(&name.trim()))
    };
    ucx_tls.strip_prefix('^').map_or_else(|| names_them(ucx_tls), |excluded| !names_them(excluded))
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
            .map(super::allows_gpu_copies);
        assert_eq!(allowed, [false, true, true, false, true, false]);
    }
}
