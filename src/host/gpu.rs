//! The NVIDIA driver and its GPUs, through NVML. No driver is normal on a login node.

use nvml_wrapper::Nvml;
use nvml_wrapper::enum_wrappers::device::ComputeMode as NvmlMode;
use serde::{Deserialize, Serialize};

use super::Host;
use crate::base::version::Version;

const LIBRARY: &str = "libnvidia-ml.so.1";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Gpus {
    pub driver: Option<Version>,
    pub devices: Vec<Gpu>,
    /// Why a driver that is installed does not answer.
    pub fault: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    /// The NN of `sm_NN`.
    pub target: u32,
    pub mode: ComputeMode,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ComputeMode {
    Shared,
    /// One process at a time.
    Exclusive,
    Prohibited,
}

pub(super) fn query(host: &Host) -> Gpus {
    use nvml_wrapper::error::NvmlError::{DriverNotLoaded, LibloadingError};
    let library = if host.root.parent().is_none() {
        LIBRARY.into()
    } else {
        host.path("/usr/lib").join(LIBRARY)
    };
    let nvml = match Nvml::builder().lib_path(library.as_os_str()).init() {
        Ok(nvml) => nvml,
        Err(LibloadingError(_) | DriverNotLoaded) => return Gpus::default(),
        Err(error) => return Gpus { fault: Some(error.to_string()), ..Gpus::default() },
    };
    let describe = |index: u32| {
        let device = nvml.device_by_index(index).ok()?;
        let capability = device.cuda_compute_capability().ok()?;
        let mode = match device.compute_mode() {
            Ok(NvmlMode::ExclusiveProcess | NvmlMode::ExclusiveThread) => ComputeMode::Exclusive,
            Ok(NvmlMode::Prohibited) => ComputeMode::Prohibited,
            _ => ComputeMode::Shared,
        };
        let target = u32::try_from(capability.major * 10 + capability.minor).ok()?;
        Some(Gpu { name: device.name().unwrap_or_default(), target, mode })
    };
    Gpus {
        driver: nvml.sys_driver_version().ok().and_then(|version| version.parse().ok()),
        devices: (0..nvml.device_count().unwrap_or(0)).filter_map(describe).collect(),
        fault: None,
    }
}

/// The loaded kernel module's version. Unlike NVML, this does not wake the GPUs.
pub fn kernel_driver(host: &Host) -> Option<Version> {
    let banner = host.read("/proc/driver/nvidia/version")?;
    banner
        .lines()
        .next()?
        .split_whitespace()
        .filter(|word| word.contains('.'))
        .find_map(|word| word.parse().ok())
}
