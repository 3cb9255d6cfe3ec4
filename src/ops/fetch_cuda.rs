//! `--fetch-cuda`: a minimal toolkit from conda-forge, through the user's own conda.

use std::path::PathBuf;

use super::Context;
use crate::base::error::{Error, Result};
use crate::base::process::Command;
use crate::base::version::Version;
use crate::base::{files, text};
use crate::host::compiler::Compiler;
use crate::host::toolkit::Toolkit;
use crate::plan::toolchain::accepts;
use crate::store::Store;

/// `cuda-nvcc` itself would bring a whole gcc with it.
const PACKAGES: [&str; 5] =
    ["cuda-nvcc-tools", "cuda-nvcc-impl", "cuda-cudart-dev", "cuda-driver-dev", "cuda-nvml-dev"];
/// Oldest first, as an older toolkit runs on more drivers and GPUs.
const DEFAULTS: [[u64; 2]; 3] = [[12, 6], [12, 9], [13, 1]];
/// Written last. A conda environment cannot be moved, so it cannot be staged.
const RECEIPT: &str = "buildhpc-toolkit.json";

pub fn fetched(store: &Store) -> Vec<PathBuf> {
    files::children(&store.toolkits_folder())
        .into_iter()
        .filter(|folder| folder.join(RECEIPT).is_file())
        .collect()
}

pub fn version_to_fetch(asked: Option<&Version>, compiler: &Compiler) -> Result<Version> {
    match asked {
        Some(version) if version.major() < 12 => Err(Error::refused(format!(
            "CUDA {version} cannot be fetched: conda-forge's nvcc starts at 12.0"
        ))
        .hint("install it from NVIDIA and give its path to `--cuda`")),
        Some(version) => Ok(version.series()),
        None => {
            let defaults = DEFAULTS.map(|numbers| Version::from_numbers(&numbers));
            let fitting =
                defaults.iter().find(|version| accepts(&Toolkit::nominal(version), compiler));
            Ok(fitting.unwrap_or(&defaults[0]).clone())
        }
    }
}

pub fn fetch(context: &Context, version: &Version) -> Result<Toolkit> {
    let named = ["MAMBA_EXE", "CONDA_EXE"].into_iter().flat_map(crate::host::folders_in);
    let on_path =
        ["micromamba", "mamba", "conda"].into_iter().filter_map(crate::host::find_program);
    let conda = on_path.chain(named).next().ok_or_else(|| {
        Error::refused("`--fetch-cuda` needs micromamba, mamba or conda, and none is on PATH")
            .hint("install one, or give a toolkit's path to `--cuda`")
    })?;
    let name = format!("cuda-{version}");
    let folder = context.store.toolkits_folder().join(&name);
    let _lease = context.store.lease(&name, |holder| {
        context.observer.note(format!("waiting for {holder}, which is fetching CUDA"))
    })?;
    if !folder.join(RECEIPT).is_file() {
        context.observer.note(format!(
            "fetching CUDA {version} with {} into {}",
            conda.display(),
            folder.display()
        ));
        files::remove_tree(&folder)?;
        let command = Command::new(&conda).args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ]);
        let output =
            command.arg(&folder).arg(format!("cuda-version={version}")).args(PACKAGES).capture()?;
        if !output.ending.succeeded() {
            files::remove_tree(&folder)?;
            return Err(Error::failed(format!(
                "cannot fetch CUDA {version}: {} {}",
                conda.display(),
                output.ending
            ))
            .details(text::last_lines(&output.text, 12))
            .hint("check the network, or try another version with `--cuda`"));
        }
        files::write_json(
            &folder.join(RECEIPT),
            &serde_json::json!({ "format": 1, "version": version }),
        )?;
    }
    Toolkit::under(&folder).into_iter().next().ok_or_else(|| {
        Error::failed(format!("{} holds no CUDA toolkit", folder.display()))
            .hint("delete that folder and try again")
    })
}
