//! Packs what a support ticket needs into one archive, without secrets.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::Value;
use tracing::debug;

use super::secrets::Secrets;
use crate::base::error::Result;
use crate::base::fs::files;
use crate::base::fs::output_file::{Output, OutputKind};
use crate::checks::finding::Finding;
use crate::host::gpu::Gpus;
use crate::host::{self, Platform, fabric, limits, topology};
use crate::install::{Context, select, toolchain};
use crate::mpi;
use crate::scheduler::detect;

const FORMAT: u32 = 1;
const TOP_DIR: &str = "buildhpc-bundle";
const MOST_LOGS: usize = 30;
const TAIL_BYTES: u64 = 64 << 10;

/// Only these variables are packed, and those that a scheduler, MPI or fabric lists.
/// A name that ends in `_` is a prefix.
const ALLOWED_VARIABLES: &str = "PATH LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH CPATH PKG_CONFIG_PATH \
    CC CXX FC CFLAGS CXXFLAGS CPPFLAGS LDFLAGS TMPDIR LANG LC_ALL LOADEDMODULES CONDA_PREFIX NVHPC_ROOT \
    BUILDHPC_ CUDA_ NVIDIA_ SSL_CERT_FILE SSL_CERT_DIR HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

pub const KIND: OutputKind = OutputKind { name: "a support bundle", is_one: is_bundle };

#[derive(Serialize)]
struct About {
    format: u32,
    buildhpc: &'static str,
    date: jiff::Timestamp,
}

#[derive(Serialize)]
struct Findings<'a> {
    findings: &'a [Finding],
}

#[derive(Serialize)]
struct HostFacts<'a> {
    name: String,
    kernel: String,
    os_release: Option<String>,
    platform: Platform,
    cpus: usize,
    memory_bytes: Option<u64>,
    limits: Option<String>,
    gpus: &'a Gpus,
    gpu_places: Vec<topology::Place>,
    adapters: Vec<fabric::Adapter>,
    toolkits: Value,
}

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
    let about = About { format: FORMAT, buildhpc: env!("CARGO_PKG_VERSION"), date: now };
    let documents = [
        ("bundle.json".into(), document(about)),
        ("findings.json".into(), document(Findings { findings })),
        ("host.json".into(), document(host_facts(context))),
        ("environment.json".into(), document(allowed(&variables))),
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
    let mut allowed: Vec<&str> = ALLOWED_VARIABLES.split_whitespace().collect();
    allowed.extend(mpi::user_settings(|settings| settings.reported));
    allowed.extend(detect::reported_variables());
    let is_allowed = |name: &str| {
        let name = name.to_ascii_uppercase();
        allowed.iter().any(|word| name == *word || (word.ends_with('_') && name.starts_with(word)))
    };
    let mut kept = BTreeMap::new();
    for (name, value) in variables.iter().filter(|(name, _)| is_allowed(name)) {
        let is_proxy = name.to_ascii_uppercase().ends_with("_PROXY");
        let without_user = value.rsplit('@').next().filter(|_| is_proxy);
        kept.insert(name.as_str(), without_user.unwrap_or(value));
    }
    kept
}

/// What JSON cannot hold, such as a path that is not UTF-8, must not stop the rest of the bundle.
fn document(value: impl Serialize) -> Value {
    or_left_out(serde_json::to_value(value))
}

fn or_left_out<T: Default>(result: Result<T, impl std::fmt::Display>) -> T {
    result.inspect_err(|error| debug!("left out of the bundle: {error}")).unwrap_or_default()
}

fn host_facts<'a>(context: &'a Context) -> HostFacts<'a> {
    let host = &context.host;
    HostFacts {
        name: host::name(),
        kernel: host::kernel(),
        os_release: host.read("/etc/os-release"),
        platform: host.platform(),
        cpus: limits::cpus(),
        memory_bytes: limits::memory(host),
        limits: host.read("/proc/self/limits"),
        gpus: host.gpus(),
        gpu_places: topology::gpus(host),
        adapters: fabric::adapters(host),
        toolkits: document(toolchain::all_toolkits(context)),
    }
}

fn store_documents(context: &Context) -> Vec<(PathBuf, Value)> {
    let mut documents = Vec::new();
    for installed in or_left_out(select::all(context)) {
        let dir = Path::new("store").join(files::file_name(&installed.prefix));
        documents.push((dir.join("manifest.json"), document(&installed.manifest)));
        if let Some(proof) = or_left_out(context.records().latest(&installed.manifest.entry)) {
            documents.push((dir.join("proof.json"), document(proof)));
        }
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
