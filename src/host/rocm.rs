//! Finds ROCm toolkits, in AMD's layout and in Debian's, and the AMD GPUs that the kernel lists.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tracing::debug;

use super::installation::library_in;
use super::{Host, dirs_in, read_trimmed};
use crate::base::fs::files;
use crate::base::text;
use crate::base::types::version::Version;
use crate::config::AmdTarget;

const HOME_VARIABLES: [&str; 3] = ["ROCM_PATH", "ROCM_HOME", "HIP_PATH"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RocmToolkit {
    pub version: Version,
    /// The directory that `--rocm` and configure scripts take.
    pub root: PathBuf,
    pub hipcc: PathBuf,
    pub include: PathBuf,
    pub lib: PathBuf,
}

impl RocmToolkit {
    pub fn at(dir: &Path) -> Option<Self> {
        let root = dir.canonicalize().ok()?;
        let hipcc = Some(root.join("bin/hipcc")).filter(|hipcc| files::is_executable(hipcc))?;
        let (Some(library), Some(version)) =
            (library_in(&root, "libamdhip64.so"), version_of(&root))
        else {
            debug!(
                "passing over {}: it has hipcc, but no libamdhip64.so or no version",
                root.display()
            );
            return None;
        };
        debug!("found ROCm {version} in {}", root.display());
        let lib = library.parent()?.to_owned();
        Some(Self { version, include: root.join("include"), hipcc, lib, root })
    }

    /// A toolkit of which only the version is known, to plan for another machine.
    pub fn nominal(version: &Version) -> Self {
        let root = PathBuf::from(format!("/opt/rocm-{version}"));
        let [hipcc, include, lib] = ["bin/hipcc", "include", "lib"].map(|part| root.join(part));
        Self { version: version.clone(), root, hipcc, include, lib }
    }
}

/// Distributions leave out AMD's version file. HIP's first two numbers are ROCm's.
fn version_of(root: &Path) -> Option<Version> {
    let of_rocm = read_trimmed(&root.join(".info/version"));
    of_rocm.and_then(|text| text.split('-').next()?.parse().ok()).or_else(|| {
        let header = read_trimmed(&root.join("include/hip/hip_version.h"))?;
        let number = |part: &str| {
            text::capture(&format!("define HIP_VERSION_{part} +([0-9]+)"), &header)?.parse().ok()
        };
        Some(Version::from_numbers(&[number("MAJOR")?, number("MINOR")?]))
    })
}

/// Every toolkit: those that the shell points at, the system's default, then the newest first.
pub fn all(host: &Host) -> Vec<RocmToolkit> {
    let on_path = dirs_in("PATH").into_iter().filter(|bin| bin.starts_with(&host.root));
    let beside_hipcc = on_path
        .filter(|bin| !super::installation::is_system_dir(bin))
        .filter_map(|bin| Some(bin.parent()?.to_owned()));
    let first = HOME_VARIABLES.into_iter().flat_map(dirs_in).chain(beside_hipcc);
    let first = first.chain([host.path("/opt/rocm")]).filter_map(|dir| RocmToolkit::at(&dir));
    let others = ["/opt/rocm-*", "/opt/rocm/[0-9]*", "/usr"].map(|pattern| host.matching(pattern));
    let mut others: Vec<_> =
        others.iter().flatten().filter_map(|dir| RocmToolkit::at(dir)).collect();
    others.sort_by(|a, b| b.version.cmp(&a.version));
    let mut all: Vec<RocmToolkit> = Vec::new();
    for toolkit in first.chain(others) {
        if all.iter().all(|known| known.root != toolkit.root) {
            all.push(toolkit);
        }
    }
    all
}

/// The target of each AMD GPU. The kernel writes gfx90a as 90010, and a CPU as 0.
pub fn gpus(host: &Host) -> Vec<AmdTarget> {
    let target = |properties: &PathBuf| {
        let properties = read_trimmed(properties)?;
        let code: u32 = text::capture("gfx_target_version ([0-9]+)", &properties)?.parse().ok()?;
        let name = format!("gfx{}{:x}{:x}", code / 10_000, code / 100 % 100, code % 100);
        name.parse().ok().filter(|_| code > 0)
    };
    host.matching("/sys/class/kfd/kfd/topology/nodes/*/properties")
        .iter()
        .filter_map(target)
        .collect()
}
