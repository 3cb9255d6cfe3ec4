//! `verify`: proves one of our installs, or anybody's MPI, and files the proof.

use std::path::PathBuf;

use super::{Context, select, site_copies, subject};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::config::{CudaChoice, Level};
use crate::recipe::Catalog;
use crate::recipe::schema::Role;
use crate::store::Installed;

use crate::verify::{self, Cuda, Nccl, Proof, Settings, Subject, baseline};

pub enum Target {
    /// The store's MPI, else all that is current in it.
    Default,
    Install(String),
    Mpi(PathBuf),
}

pub struct Proved {
    pub proof: Proof,
    /// The command that would take the proof further, on a GPU node.
    pub on_a_gpu_node: Option<String>,
}

pub fn run(
    context: &Context,
    target: &Target,
    cuda: &CudaChoice,
    settings: Settings,
    baseline: Option<Proof>,
) -> Result<Proved> {
    let mut roots = match target {
        Target::Mpi(_) => Vec::new(),
        Target::Install(selector) => vec![select::to_verify(context, selector)?],
        Target::Default => default_roots(context)?,
    };
    roots.extend(nccl_tests_built_on(context, &roots));
    let mut subject = match target {
        Target::Mpi(prefix) => subject::of_prefix(context, prefix, cuda)?,
        _ => subject::of_installs(context, &roots, cuda)?,
    };
    if subject.mpi.is_some() && subject.nccl.is_none() {
        subject.nccl = nccl_of_site(context, &subject)?;
    }
    let is_mpi = roots.is_empty() || roots.iter().any(is_mpi);
    let settings = Settings { required: required(&settings.required, is_mpi), ..settings };
    let probes = context.probes()?;
    let mut proof = verify::prove(&subject, &settings, &context.host, &probes, context.observer)?;
    if let Some(baseline) = baseline {
        baseline::compare(&baseline, &mut proof);
    }
    file(context, &roots, &proof);
    super::modules::refresh(context);
    let mut proved = with_next_step(
        context,
        proof,
        &roots,
        matches!(subject.cuda, Cuda::Toolkit(_) | Cuda::Missing(_)),
    );
    if let (Some(command), Cuda::Toolkit(toolkit), false) =
        (&mut proved.on_a_gpu_node, &subject.cuda, *cuda == CudaChoice::Auto)
    {
        *command += &format!(" --cuda {}", text::quote(&toolkit.root.to_string_lossy()));
    }
    Ok(proved)
}

fn is_mpi(installed: &Installed) -> bool {
    installed.manifest.role == Some(Role::Mpi)
}

pub(super) fn required(asked: &[Level], is_mpi: bool) -> Vec<Level> {
    if asked.is_empty() {
        vec![if is_mpi { Level::Host } else { Level::Built }]
    } else {
        asked.to_vec()
    }
}

fn default_roots(context: &Context) -> Result<Vec<Installed>> {
    let all = select::all(context);
    let mut names: Vec<&str> = all
        .iter()
        .filter(|entry| is_mpi(entry))
        .take(1)
        .map(|entry| entry.manifest.name.as_str())
        .collect();
    if names.is_empty() {
        names.extend(all.iter().map(|entry| entry.manifest.name.as_str()));
        names.dedup();
    }
    if names.is_empty() {
        return Err(Error::refused(format!(
            "nothing is installed in {}",
            context.store.root().display()
        ))
        .hint("run `buildhpc install openmpi`, or name another MPI with `--mpi PREFIX`"));
    }
    names.into_iter().map(|name| select::to_verify(context, name)).collect()
}

fn nccl_tests_built_on(context: &Context, roots: &[Installed]) -> Option<Installed> {
    let [root] = roots else { return None };
    let is_built_on_root = |other: &Installed| {
        other.manifest.role == Some(Role::NcclTests)
            && other.manifest.needs_entry(&root.manifest.entry)
    };
    context
        .store
        .entries()
        .into_iter()
        .flatten()
        .filter(is_built_on_root)
        .max_by_key(|tests| tests.since)
}

/// An MPI's users want NCCL beside it, so the site's is tried wherever it can run.
fn nccl_of_site(context: &Context, subject: &Subject) -> Result<Option<Nccl>> {
    let (Cuda::Toolkit(toolkit), false) = (&subject.cuda, context.host.gpus().devices.is_empty())
    else {
        return Ok(None);
    };
    let recipe =
        Catalog::new(&context.folders.recipes)?.load(&"nccl".parse().map_err(Error::refused)?)?;
    let copy = site_copies::find(context, &recipe, Some(toolkit))?;
    Ok(copy.and_then(|copy| Some(Nccl { lib: copy.lib?, prefix: copy.prefix })))
}

/// A proof that cannot be filed is still a proof.
pub(super) fn file(context: &Context, roots: &[Installed], proof: &Proof) {
    for root in roots {
        if let Err(error) = context.records().save(&root.manifest.entry, proof) {
            context.observer.warn(format!("the proof was not saved: {error}"));
        }
    }
}

pub(super) fn with_next_step(
    context: &Context,
    proof: Proof,
    roots: &[Installed],
    has_cuda: bool,
) -> Proved {
    let could_go_further = has_cuda && proof.level == Some(Level::Host) && !proof.has_failure();
    let store = context.store.root().to_string_lossy();
    let prefix = proof.prefix.to_string_lossy();
    let what = match roots.iter().find(|root| root.prefix == proof.prefix) {
        Some(root) => vec![root.manifest.entry.as_str(), "--store", &store],
        None => vec!["--mpi", &prefix],
    };
    let command =
        text::command_line([&["buildhpc", "verify"], &what[..], &["--require", "gpu"]].concat());
    Proved { on_a_gpu_node: could_go_further.then_some(command), proof }
}
