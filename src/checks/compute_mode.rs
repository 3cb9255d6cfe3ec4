//! Whether the GPUs' compute mode lets ranks use them.

use super::Check;
use super::finding::Finding;
use super::finding::Status::{Note, Problem, Warning};
use super::machine::{Machine, Requirement};
use crate::base::error::Result;
use crate::host::gpu::ComputeMode;

pub struct ComputeModes;

impl Check<Machine<'_>> for ComputeModes {
    fn id(&self) -> &'static str {
        "compute mode"
    }

    fn requires(&self) -> &'static [Requirement] {
        &[Requirement::Gpu]
    }

    fn run(&self, machine: &mut Machine) -> Result<()> {
        let gpus = &machine.host.gpus().devices;
        let all = gpus.len();
        let count = |mode| gpus.iter().filter(|gpu| gpu.mode == mode).count();
        machine.record(match (count(ComputeMode::Prohibited), count(ComputeMode::Exclusive)) {
            (0, 0) => Finding::ok(self.id(), "default: ranks may share a GPU"),
            (0, exclusive) => Finding::new(
                Note,
                self.id(),
                format!("exclusive-process on {exclusive} of {all}"),
                "run one rank for each GPU, or share them through MPS",
            ),
            (prohibited, _) => Finding::new(
                if prohibited == all { Problem } else { Warning },
                self.id(),
                format!("prohibited on {prohibited} of {all}: no program can use them"),
                "ask the scheduler for a GPU, or an administrator for `nvidia-smi -c DEFAULT`",
            ),
        });
        Ok(())
    }
}
