//! What each CUDA release accepts, from `data/cuda.toml`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::base::types::version::Version;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CudaLimits {
    pub version: Version,
    pub driver: Version,
    #[serde(default)]
    pub oldest_gcc: u64,
    pub gcc: u64,
    pub clang: u64,
    pub targets: Vec<u32>,
}

#[derive(Deserialize)]
struct Table {
    toolkit: Vec<CudaLimits>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../data/cuda.toml")).expect("the embedded table is tested")
});

/// Oldest first.
pub fn all() -> &'static [CudaLimits] {
    &TABLE.toolkit
}

/// The row for a toolkit. One that is not listed gets the nearest row before it.
pub fn of(version: &Version) -> &'static CudaLimits {
    let series = version.series();
    all().iter().rfind(|row| row.version <= series).unwrap_or(&all()[0])
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_patch_release_has_the_limits_of_its_series() {
        let gcc = |version: &str| super::of(&version.parse().unwrap()).gcc;
        assert_eq!([gcc("10.2.89"), gcc("12.3.107"), gcc("12.4.0"), gcc("99.0")], [8, 12, 13, 16]);
    }
}
