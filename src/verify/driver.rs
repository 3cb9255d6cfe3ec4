//! What NVML shows of a sick NVIDIA driver or GPU.

use super::results::{Failure, Results};
use super::{Blame, Cuda, VerifyContext};
use crate::config::Level;

const CHECK: &str = "gpu: driver";
const FIX: &str = "see what `nvidia-smi` and `dmesg` say; the node may need a reboot";

/// The failure of a driver that did not answer in time. Whatever else calls it would hang too.
pub(super) fn silence(context: &VerifyContext) -> Option<Failure> {
    let gpus = context.host.gpus();
    let fault = gpus.fault.as_ref().filter(|_| gpus.is_silent)?;
    Some(Failure::new(Blame::Node, format!("the GPU driver does not answer: {fault}"), FIX))
}

/// Returns whether the driver may be called.
pub(super) fn check(context: &VerifyContext, results: &mut Results) -> bool {
    if matches!(context.subject.cuda, Cuda::Declined | Cuda::Rocm(_)) {
        return true;
    }
    if let Some(failure) = silence(context) {
        results.fail(CHECK, Level::Gpu, failure);
        return false;
    }
    if let Some(detail) = context.host.gpus().unreadable_summary() {
        results.fail(CHECK, Level::Gpu, Failure::new(Blame::Node, detail, FIX));
    }
    true
}
