//! What can be told from a module's name.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text;
use crate::base::types::range::VersionRange;
use crate::base::types::version::Version;

static TOOLKIT: LazyLock<Regex> = LazyLock::new(|| {
    let section = "(?:nvidia|compilers?|devel|lang|system|tools|apps|libs?)/";
    let pattern = format!(
        "(?i)^(?:{section})?(?:nvidia-)?cuda(?:-?toolkit|core)?(?:[/-]?[0-9][^/]*|/toolkit)*$"
    );
    text::regex(&pattern)
});

/// Whether a module, as `--module` takes it, is a CUDA toolkit's.
pub fn is_toolkit(module: &str) -> bool {
    TOOLKIT.is_match(module.rsplit('=').next().unwrap_or(module))
}

/// The toolkits' modules whose names fit a version, newest first.
pub fn toolkits_among(modules: Vec<String>, wanted: &Version) -> Vec<String> {
    let fits = |named: &Version| {
        VersionRange::family_of(wanted).contains(named)
            || VersionRange::family_of(named).contains(wanted)
    };
    let version_in = |module: &str| {
        let numbers = module.split(|c: char| !c.is_ascii_digit() && c != '.');
        numbers.filter_map(|number| number.parse().ok()).filter(fits).max()
    };
    let toolkits = modules.into_iter().filter(|module| is_toolkit(module));
    let mut found: Vec<(Version, String)> =
        toolkits.filter_map(|module| Some((version_in(&module)?, module))).collect();
    found.sort_by(|a, b| b.0.cmp(&a.0));
    found.into_iter().map(|(_, module)| module).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_toolkit_is_told_from_what_was_built_with_it() {
        let toolkits = [
            "cuda/10.2/10.2.89",
            "cudatoolkit/10.2.89_3.28-7.0.1.1_2.1__g88d3d59",
            "cuda10.2/toolkit/10.2.89",
            "system/CUDA/10.2.89-GCC-8.3.0",
            "cudatoolkit/20.9_10.2",
            "nvidia/cuda-10.2",
        ];
        let others = ["cuda/10.20", "cuda10.2/blas/10.2.89", "nccl/cuda10.2", "cudnn/10.2", "cuda"];
        let all = others.iter().chain(&toolkits).map(|name| name.to_string()).collect();
        assert_eq!(super::toolkits_among(all, &"10.2".parse().unwrap()), toolkits);
    }
}
