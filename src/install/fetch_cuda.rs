//! `--fetch-cuda`: a minimal toolkit from conda-forge, through the user's own conda.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::{Context, withholding};
use crate::base::error::{Error, Result};
use crate::base::fs::files;
use crate::base::process::Command;
use crate::base::text;
use crate::base::types::version::Version;
use crate::host::compiler::Compiler;
use crate::host::toolkit::Toolkit;
use crate::plan::toolchain::accepts;
use crate::store::{Store, TOOLKIT_RECEIPT as RECEIPT, TOOLKITS};

/// `cuda-nvcc` itself would bring a whole gcc with it.
const PACKAGES: [&str; 5] =
    ["cuda-nvcc-tools", "cuda-nvcc-impl", "cuda-cudart-dev", "cuda-driver-dev", "cuda-nvml-dev"];
/// Oldest first, as an older toolkit runs on more drivers and GPUs.
const DEFAULTS: [[u64; 2]; 3] = [[12, 6], [12, 9], [13, 1]];

#[derive(serde::Serialize)]
struct Receipt<'a> {
    format: u32,
    version: &'a Version,
}

/// What conda records of each package that it installs.
#[derive(serde::Deserialize)]
struct CondaRecord {
    #[serde(default)]
    files: Vec<PathBuf>,
}

pub fn fetched(store: &Store) -> Vec<PathBuf> {
    files::children(&store.toolkits_dir())
        .into_iter()
        .filter(|dir| dir.join(RECEIPT).is_file())
        .collect()
}

/// The files of the fetched toolkits, but not what was added to them since, nor those that conda
/// has hard-linked from its own cache.
pub fn own_files(store: &Store) -> Result<Vec<PathBuf>> {
    let mut own = Vec::new();
    for toolkit in files::list_real(&store.toolkits_dir())? {
        if !files::is_real_dir(&toolkit)? || !files::is_real_file(&toolkit.join(RECEIPT))? {
            continue;
        }
        let mut recorded = HashSet::from([toolkit.join(RECEIPT)]);
        for path in files::list_real(&toolkit.join("conda-meta"))? {
            if let Ok(record) = serde_json::from_slice::<CondaRecord>(&fs_err::read(&path)?) {
                recorded.extend(record.files.iter().map(|file| toolkit.join(file)).chain([path]));
            }
        }
        for file in files::files_and_links(&toolkit)?
            .into_iter()
            .filter(|file| recorded.contains(file.path()))
        {
            let is_shared = fs_err::symlink_metadata(file.path())?.nlink() > 1;
            own.push(
                if is_shared { file.path().parent().unwrap_or(&toolkit) } else { file.path() }
                    .to_owned(),
            );
        }
    }
    Ok(own)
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
    let named = ["MAMBA_EXE", "CONDA_EXE"].into_iter().flat_map(crate::host::dirs_in);
    let on_path =
        ["micromamba", "mamba", "conda"].into_iter().filter_map(crate::host::find_program);
    let conda = on_path.chain(named).next().ok_or_else(|| {
        Error::refused("`--fetch-cuda` needs micromamba, mamba or conda, and none is on PATH")
            .hint("install one, or give a toolkit's path to `--cuda`")
    })?;
    let name = format!("cuda-{version}");
    let dir = context.store.toolkits_dir().join(&name);
    if !dir.join(RECEIPT).is_file() {
        withholding::mark_store(&context.store)?;
    }
    let _lease = context.store.lease(&name, |holder| {
        context.observer.note(format!("waiting for {holder}, which is fetching CUDA"))
    })?;
    if !dir.join(RECEIPT).is_file() {
        context.observer.note(format!(
            "fetching CUDA {version} with {} into {}",
            conda.display(),
            dir.display()
        ));
        // A conda environment cannot be moved, so it cannot be staged. This shows that the directory is ours.
        let under_way = context.store.create_dir(TOOLKITS)?.join(format!(".fetching-{name}"));
        if !files::is_real_file(&under_way)? {
            if files::status(&dir)?.is_some() {
                return Err(files::in_the_way(&dir));
            }
            fs_err::File::create_new(&under_way)?;
        }
        files::remove_tree(&dir)?;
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
            command.arg(&dir).arg(format!("cuda-version={version}")).args(PACKAGES).capture()?;
        if !output.status.succeeded() {
            files::remove_tree(&dir)?;
            files::remove_file(&under_way)?;
            return Err(Error::failed(format!(
                "cannot fetch CUDA {version}: {} {}",
                conda.display(),
                output.status
            ))
            .details(text::last_lines(&output.text, 12))
            .hint("check the network, or try another version with `--cuda`"));
        }
        files::write_json(&dir.join(RECEIPT), &Receipt { format: 1, version })?;
        files::remove_file(&under_way)?;
    }
    Toolkit::under(&dir).into_iter().next().ok_or_else(|| {
        Error::failed(format!("{} holds no CUDA toolkit", dir.display()))
            .hint("delete that directory and try again")
    })
}
