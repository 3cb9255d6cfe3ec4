//! `verify`: proves one of our installs, or anybody's MPI, and files the proof.

use std::path::PathBuf;

use super::cluster::Nodes;
use super::{Context, select, site_copies, subject};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::config::{CudaChoice, Level};
use crate::host;
use crate::recipe::Catalog;
use crate::recipe::schema::Role;
use crate::site::launcher::Mpi;
use crate::site::runtime::Runtime;
use crate::store::Installed;
use crate::verify::nodes::{Memory, Request};
use crate::verify::probes::Probes;
use crate::verify::{self, Cuda, Nccl, Proof, Settings, Subject};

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
    /// Whether a scheduler here could take that command there.
    pub can_submit: bool,
}

pub fn run(
    context: &Context,
    target: &Target,
    cuda: &CudaChoice,
    settings: Settings,
    nodes: &Nodes,
    baseline: Option<Proof>,
) -> Result<Proved> {
    context.host.set_driver_time_limit(settings.time_limit);
    let mut roots = roots(context, target)?;
    super::modules::enter_those_of(context, &roots)?;
    let request = nodes.request(context)?;
    roots.extend(nccl_tests_built_on(context, &roots));
    let mut subject = match target {
        Target::Mpi(prefix) => subject::of_prefix(context, prefix, cuda)?,
        _ => subject::of_installs(context, &roots, cuda)?,
    };
    if subject.mpi.is_some() && subject.nccl.is_none() {
        subject.nccl = nccl_of_site(context, &subject)?;
    }
    let is_mpi = roots.is_empty() || roots.iter().any(is_mpi);
    if subject.mpi.is_none() && (nodes.hosts.is_some() || nodes.floor.is_some() || nodes.all_pairs)
    {
        return Err(Error::refused(format!(
            "{} has no MPI to try other nodes with",
            subject.title
        ))
        .hint("name an MPI, such as `buildhpc verify openmpi`"));
    }
    let is_many =
        nodes.must_be_many || request.as_ref().is_some_and(|request| request.nodes.len() > 1);
    let across = (is_many && is_mpi && settings.required.is_empty()).then_some(Level::MultiNode);
    let required = required(&settings.required, is_mpi).into_iter().chain(across).collect();
    let settings = Settings { required, baseline, ..settings };
    let probes = context.probes()?;
    let proof = prove_on(context, &mut subject, &settings, request, &probes)?;
    file(context, &roots, &proof);
    super::modules::refresh(context);
    let mut proved = with_next_step(
        context,
        proof,
        &roots,
        matches!(subject.cuda, Cuda::Toolkit(_) | Cuda::Rocm(_) | Cuda::Missing(_)),
    );
    if let (Some(command), Cuda::Toolkit(toolkit), false) =
        (&mut proved.on_a_gpu_node, &subject.cuda, *cuda == CudaChoice::Auto)
    {
        *command += &format!(" --cuda {}", text::quote(&toolkit.root.to_string_lossy()));
    }
    Ok(proved)
}

fn roots(context: &Context, target: &Target) -> Result<Vec<Installed>> {
    match target {
        Target::Mpi(_) => Ok(Vec::new()),
        Target::Install(selector) => Ok(vec![select::to_verify(context, selector)?]),
        Target::Default => default_roots(context),
    }
}

/// Whether there is such a thing to prove.
pub fn check_target(context: &Context, target: &Target) -> Result<()> {
    match target {
        Target::Mpi(prefix) => Mpi::at(prefix, false).map(drop),
        _ => roots(context, target).map(drop),
    }
}

/// An install's proof. It uses the other nodes of a job only for a level that needs them.
pub(super) fn prove(
    context: &Context,
    mut subject: Subject,
    settings: &Settings,
    probes: &Probes,
) -> Result<Proof> {
    let needs_nodes = settings.required.iter().any(|level| *level >= Level::MultiNode);
    let request = if needs_nodes { Nodes::default().request(context)? } else { None };
    prove_on(context, &mut subject, settings, request, probes)
}

fn prove_on(
    context: &Context,
    subject: &mut Subject,
    settings: &Settings,
    nodes: Option<Request>,
    probes: &Probes,
) -> Result<Proof> {
    if let Some(mpi) = &mut subject.mpi {
        mpi.adopt(&Runtime::of(&subject.entries));
    }
    verify::prove_on(subject, settings, nodes.as_ref(), &context.host, probes, context.observer)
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
    let has_used_a_gpu = proof.levels.contains(&Level::Gpu)
        || proof.cluster.as_ref().is_some_and(|cluster| cluster.memories.contains(&Memory::Device));
    let could_go_further =
        has_cuda && proof.levels.contains(&Level::Host) && !has_used_a_gpu && !proof.has_failure();
    let store = context.store.root().to_string_lossy();
    let prefix = proof.prefix.to_string_lossy();
    let what = match roots.iter().find(|root| root.prefix == proof.prefix) {
        Some(root) => vec![root.manifest.entry.as_str(), "--store", &store],
        None => vec!["--mpi", &prefix],
    };
    let command =
        text::command_line([&["buildhpc", "verify"], &what[..], &["--require", "gpu"]].concat());
    let can_submit = could_go_further && host::scheduler::found(&context.host).is_some();
    Proved { on_a_gpu_node: could_go_further.then_some(command), can_submit, proof }
}
