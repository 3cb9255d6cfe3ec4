//! Whether there are GPUs that a program can use.

use crate::base::text;
use crate::checks::finding::Finding;
use crate::checks::finding::Status::{Note, Problem, Warning};
use crate::host::gpu::{self, ComputeMode, Gpus};
use crate::host::{Host, topology};

pub fn presence(host: &Host, gpus: &Gpus) -> Finding {
    let name = "gpus";
    if let Some(fault) = &gpus.fault {
        let fix =
            "see what `nvidia-smi` and `dmesg` say; after a driver update, the node needs a reboot";
        return Finding::new(Problem, name, format!("the driver does not answer: {fault}"), fix);
    }
    if let Some(summary) = gpus.unreadable_summary() {
        let fix =
            "see what `nvidia-smi` and `dmesg` say; a GPU that fell off the bus needs a reboot";
        return Finding::new(Problem, name, summary, fix);
    }
    if !gpus.devices.is_empty() {
        let models = gpus.devices.chunk_by(|a, b| a.name == b.name);
        let counted =
            models.map(|same| format!("{} x {} (sm_{})", same.len(), same[0].name, same[0].target));
        return Finding::ok(name, text::list(counted));
    }
    let elsewhere = "to prove GPU support, run `buildhpc verify` in a job that has a GPU";
    match (&gpus.driver, gpu::kernel_driver(host)) {
        (Some(driver), _) => Finding::new(
            Note,
            name,
            format!("driver {driver} shows no GPU to this process"),
            elsewhere,
        ),
        (None, Some(driver)) => Finding::new(
            Warning,
            name,
            format!("driver {driver} is loaded, but its libnvidia-ml.so.1 cannot be used"),
            "install the driver's libraries; start a container with `--gpus all` or `--nv`",
        ),
        (None, None) if !topology::gpus(host).is_empty() => Finding::new(
            Warning,
            name,
            "there is an NVIDIA GPU on the PCI bus, but no driver is loaded",
            "an administrator installs the driver, or runs `modprobe nvidia`",
        ),
        (None, None) => Finding::new(Note, name, "none; building needs none", elsewhere),
    }
}

pub fn compute_mode(gpus: &Gpus) -> Option<Finding> {
    let name = "compute mode";
    let all = gpus.devices.len();
    let count = |mode| gpus.devices.iter().filter(|gpu| gpu.mode == mode).count();
    let finding = match (count(ComputeMode::Prohibited), count(ComputeMode::Exclusive)) {
        (0, 0) => Finding::ok(name, "default: ranks may share a GPU"),
        (0, exclusive) => Finding::new(
            Note,
            name,
            format!("exclusive-process on {exclusive} of {all}"),
            "run one rank for each GPU, or share them through MPS",
        ),
        (prohibited, _) => Finding::new(
            if prohibited == all { Problem } else { Warning },
            name,
            format!("prohibited on {prohibited} of {all}: no program can use them"),
            "ask the scheduler for a GPU, or an administrator for `nvidia-smi -c DEFAULT`",
        ),
    };
    (all > 0).then_some(finding)
}
