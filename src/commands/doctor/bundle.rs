//! Packs what a support ticket needs into one archive, without secrets.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::secrets::Secrets;
use crate::base::error::Result;
use crate::base::fs::files;
use crate::base::fs::output_file::{Output, OutputKind};
use crate::checks::finding::Finding;
use crate::host::{self, fabric, limits, topology};
use crate::install::{Context, select, toolchain};

const FORMAT: u32 = 1;
const TOP_DIR: &str = "buildhpc-bundle";
const MOST_LOGS: usize = 30;
const TAIL_BYTES: u64 = 64 << 10;

/// The only variables that are packed. A name that ends in `_` stands for all that start so.
const ALLOWED_VARIABLES: &str = "PATH LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH CPATH PKG_CONFIG_PATH \
    CC CXX FC CFLAGS CXXFLAGS CPPFLAGS LDFLAGS TMPDIR LANG LC_ALL LOADEDMODULES CONDA_PREFIX NVHPC_ROOT \
    BUILDHPC_ CUDA_ NVIDIA_ NCCL_ UCX_ OMPI_ OPAL_ PMIX_MCA_ PRTE_MCA_ MPICH_ FI_ \
    SLURM_JOB_ID SLURM_JOB_NUM_NODES SLURM_NTASKS SLURM_MPI_TYPE SLURM_GPUS_ PBS_JOBID LSB_JOBID SGE_ROOT \
    SSL_CERT_FILE SSL_CERT_DIR HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

pub const KIND: OutputKind = OutputKind { name: "a support bundle", is_one: is_bundle };

/// A tar archive starts with its first member's name.
fn is_bundle(head: &[u8], _: &[u8]) -> bool {
    let mut name = [0; TOP_DIR.len()];
    GzDecoder::new(head).read_exact(&mut name).is_ok() && name == TOP_DIR.as_bytes()
}

pub fn write(context: &Context, findings: &[Finding], file: &Output) -> Result<()> {
    let variables: Vec<(String, String)> = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
        .collect();
    let secrets = Secrets::among(&variables);
    let now = jiff::Timestamp::now();
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::default()));
    let mut add = |name: &Path, text: String| {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(now.as_second().try_into().unwrap_or(0));
        archive.append_data(&mut header, Path::new(TOP_DIR).join(name), text.as_bytes())
    };
    let about = json!({ "format": FORMAT, "buildhpc": env!("CARGO_PKG_VERSION"), "date": now });
    let documents = [
        ("bundle.json".into(), about),
        ("findings.json".into(), json!({ "findings": findings })),
        ("host.json".into(), host_facts(context)),
        ("environment.json".into(), json!(allowed(&variables))),
    ];
    for (name, mut document) in documents.into_iter().chain(store_documents(context)) {
        secrets.remove_from_json(&mut document);
        add(&name, format!("{document:#}\n"))?;
    }
    let logs = context.logs();
    for log in recent_files(&logs) {
        let text = tail(&log).unwrap_or_else(|error| format!("cannot be read: {error}\n"));
        let name = log.strip_prefix(&logs).unwrap_or(&log);
        add(&Path::new("logs").join(name), secrets.remove_from(&text))?;
    }
    file.write(archive.into_inner()?.finish()?)
}

fn allowed(variables: &[(String, String)]) -> BTreeMap<&str, &str> {
    let is_allowed = |name: &str| {
        let name = name.to_ascii_uppercase();
        let mut allowed = ALLOWED_VARIABLES.split_whitespace();
        allowed.any(|word| name == word || (word.ends_with('_') && name.starts_with(word)))
    };
    let mut kept = BTreeMap::new();
    for (name, value) in variables.iter().filter(|(name, _)| is_allowed(name)) {
        let is_proxy = name.to_ascii_uppercase().ends_with("_PROXY");
        let without_user = value.rsplit('@').next().filter(|_| is_proxy);
        kept.insert(name.as_str(), without_user.unwrap_or(value));
    }
    kept
}

fn host_facts(context: &Context) -> Value {
    let host = &context.host;
    json!({
        "name": host::name(),
        "kernel": host::kernel(),
        "os_release": host.read("/etc/os-release"),
        "platform": host.platform(),
        "cpus": limits::cpus(),
        "memory_bytes": limits::memory(host),
        "limits": host.read("/proc/self/limits"),
        "gpus": host.gpus(),
        "gpu_places": topology::gpus(host),
        "adapters": fabric::adapters(host),
        "toolkits": serde_json::to_value(toolchain::all_toolkits(context)).unwrap_or_default(),
    })
}

fn store_documents(context: &Context) -> Vec<(PathBuf, Value)> {
    let mut documents = Vec::new();
    // The findings say why a store or a proof cannot be read.
    for installed in select::all(context).unwrap_or_default() {
        let dir = Path::new("store").join(files::file_name(&installed.prefix));
        let manifest = serde_json::to_value(&installed.manifest).unwrap_or_default();
        documents.push((dir.join("manifest.json"), manifest));
        let proof = context.records().latest(&installed.manifest.entry).unwrap_or_default();
        documents.extend(
            proof.map(|proof| (dir.join("proof.json"), crate::output::proof::json(&proof))),
        );
    }
    documents
}

/// Newest first. Links are not followed: they could lead to anything.
fn recent_files(dir: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(dir).min_depth(1).into_iter().flatten();
    let mut dated: Vec<_> = entries
        .filter(|entry| entry.file_type().is_file())
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.into_path())))
        .collect();
    dated.sort();
    dated.into_iter().rev().take(MOST_LOGS).map(|(_, path)| path).collect()
}

/// Starts at a whole line, as half a secret would not be recognised.
fn tail(log: &Path) -> io::Result<String> {
    let mut file = std::fs::File::open(log)?;
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(match start {
        0 => text.into_owned(),
        _ => format!("[...]\n{}", text.split_once('\n').map_or("", |(_, rest)| rest)),
    })
}
