//! What to build with and for. Each choice prints as text that reads back the same.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::choices::path;
use crate::base::name::PackageName;
use crate::base::version::Version;

/// The GPUs to compile for, as the NN of `sm_NN`.
#[derive(Debug, Clone, Default)]
pub enum GpuArch {
    /// The toolkit's data-centre GPUs, so that login and compute nodes agree.
    #[default]
    DataCentre,
    Native,
    Listed(Vec<u32>),
}

impl FromStr for GpuArch {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_lowercase();
        if text == "default" {
            return Ok(Self::DataCentre);
        }
        if text == "native" {
            return Ok(Self::Native);
        }
        let target = |word: &str| {
            let digits = word.trim().trim_start_matches("sm_").trim_start_matches("compute_");
            let number = digits.replace('.', "").parse::<u32>().ok().filter(|number| *number >= 10);
            number.ok_or_else(|| {
                format!("`{word}` is not a GPU target; write 80, sm_80, 8.0 or native")
            })
        };
        let mut targets = text.split([',', ';']).map(target).collect::<Result<Vec<_>, _>>()?;
        targets.sort_unstable();
        targets.dedup();
        Ok(Self::Listed(targets))
    }
}

impl fmt::Display for GpuArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DataCentre => f.write_str("default"),
            Self::Native => f.write_str("native"),
            Self::Listed(targets) => f.write_str(&crate::base::text::list(targets)),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum RocmChoice {
    Version(Version),
    Path(PathBuf),
}

impl FromStr for RocmChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Version).or_else(|_| path(text).map(Self::Path))
    }
}

impl fmt::Display for RocmChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => write!(f, "{version}"),
            Self::Path(path) => write!(f, "{}", path.display()),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum CompilerChoice {
    Name(String),
    Path(PathBuf),
}

impl FromStr for CompilerChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.contains('/') { path(text).map(Self::Path) } else { Ok(Self::Name(text.into())) }
    }
}

impl fmt::Display for CompilerChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Path(path) => write!(f, "{}", path.display()),
        }
    }
}

/// `PKG=PATH`
#[derive(Debug, Clone)]
pub struct SourceChoice {
    pub package: PackageName,
    pub path: PathBuf,
}

impl FromStr for SourceChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (package, place) =
            text.split_once('=').ok_or("write PKG=PATH, such as nccl-tests=./master.zip")?;
        Ok(Self { package: package.parse()?, path: path(place)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpu_targets_read_in_every_usual_spelling() {
        let Ok(GpuArch::Listed(targets)) = "sm_80, 7.0,90;compute_80,10.0".parse() else {
            panic!()
        };
        assert_eq!(targets, [70, 80, 90, 100]);
        assert!("8".parse::<GpuArch>().is_err());
    }
}
