//! `install`: plan, look for obstacles, fetch, build, prove, and only then make current.

use super::planning::{IfAbsent, Planner};
use super::verify::{self as proving, Proved};
use super::{Context, preflight, subject};
use crate::base::error::{Error, Kind, Result};
use crate::base::event::Event;
use crate::build::{self, CompilerCache};
use crate::config::{CudaChoice, Request};
use crate::host;
use crate::plan::{Plan, Remark, toolchain};
use crate::recipe::schema::Role;
use crate::store::Installed;
use crate::verify::probes::Probes;
use crate::verify::{self, Proof, Settings};

pub struct Options {
    pub fetch_cuda: bool,
    pub plain: bool,
    /// `ccache` or `sccache`.
    pub compiler_cache: Option<String>,
    /// `None` under `--no-verify`.
    pub proof: Option<Settings>,
}

pub struct Outcome {
    pub plan: Plan,
    pub proved: Option<Proved>,
    /// Whether the proof is an earlier run's, as there was nothing to build.
    pub proof_is_stored: bool,
}

/// The plan, with what would stop it here among its obstacles.
pub fn plan(context: &Context, request: &Request, options: &Options) -> Result<Plan> {
    let if_absent = if options.fetch_cuda { IfAbsent::PretendToFetch } else { IfAbsent::Refuse };
    let mut plan = Planner::new(context, request, if_absent)?.plan()?;
    if plan.to_build().next().is_some() {
        plan.obstacles.extend(preflight::store_fault(context.store.root(), 0));
    }
    Ok(plan)
}

/// `announce` is shown the plan before any work, if there is any.
pub fn run(
    context: &Context,
    request: &Request,
    options: &Options,
    announce: impl FnOnce(&Plan),
) -> Result<Outcome> {
    let compiler_cache =
        options.compiler_cache.as_deref().map(|name| compiler_cache(context, name)).transpose()?;
    let planner = Planner::new(
        context,
        request,
        if options.fetch_cuda { IfAbsent::Fetch } else { IfAbsent::Refuse },
    )?;
    let mut plan = planner.plan()?;
    check_store_unmoved(context, &plan)?;
    let mut probes = None;
    if plan.to_build().next().is_some() {
        let build_root = context.build_root()?;
        let mut obstacles = preflight::obstacles(context, &plan, &build_root)?;
        obstacles
            .extend(options.proof.as_ref().and_then(|_| doomed_proof(context, request, &plan)));
        preflight::refuse(obstacles)?;
        announce(&plan);
        context.observer.event(Event::Fetching);
        let downloads;
        (plan, downloads) = planner.fetch(plan)?;
        let probes = &*probes.insert(context.probes()?);
        let logs = context.logs();
        let settings = build::Settings {
            jobs: context.jobs(),
            build_root,
            logs,
            plain: options.plain,
            compiler_cache,
        };
        let (cuda, host) = (
            plan.toolchain.cuda.as_ref().filter(|_| options.proof.is_some() && plan.runs_on_gpus()),
            &context.host,
        );
        // Its error is kept, and reported by the proof.
        let compile_probe = || {
            drop(cuda.map(|cuda| {
                probes.device_object(&cuda.toolkit, &plan.toolchain.compiler, host.gpus())
            }))
        };
        build::run(&plan, &downloads, &context.store, &settings, context.observer, &compile_probe)?;
    } else {
        plan.notes.iter().for_each(|note| context.observer.note(note.clone()));
    }
    let roots = requested_entries(context, &plan)?;
    let mut outcome = Outcome { plan, proved: None, proof_is_stored: false };
    if let Some(settings) = options.proof.as_ref().filter(|_| !roots.is_empty()) {
        let is_mpi = roots.iter().any(|root| root.manifest.role == Some(Role::Mpi));
        let settings = Settings {
            required: proving::required(&settings.required, is_mpi),
            ..settings.clone()
        };
        let stored = stored_proof(context, &roots, &settings).filter(|_| probes.is_none());
        outcome.proof_is_stored = stored.is_some();
        let proof =
            stored.map_or_else(|| prove(context, request, &roots, &settings, probes), Ok)?;
        outcome.proved = Some(proving::with_next_step(
            context,
            proof,
            &roots,
            outcome.plan.toolchain.cuda.is_some(),
        ));
    } else if let Some(level) =
        options.proof.as_ref().and_then(|settings| settings.required.first())
    {
        return Err(Error::new(
            Kind::Unproven,
            format!("level {level} was not proved: the plan holds only the site's own copies"),
        )
        .hint("`buildhpc verify --mpi PREFIX` proves the site's MPI"));
    }
    update_current(context, &outcome.plan, &roots)?;
    super::modules::refresh(context);
    Ok(outcome)
}

fn compiler_cache(context: &Context, name: &str) -> Result<CompilerCache> {
    let program = host::find_program(name).ok_or_else(|| {
        Error::refused(format!("{name} is not on PATH"))
            .hint("install it, or leave `--compiler-cache` out")
    })?;
    let user_cache = context.folders.cache.parent().unwrap_or(&context.folders.cache).to_owned();
    Ok(CompilerCache { program, user_cache })
}

/// Why the proof on this machine's GPUs is bound to fail, if it is.
fn doomed_proof(context: &Context, request: &Request, plan: &Plan) -> Option<Remark> {
    if !plan.runs_on_gpus() || request.cuda == CudaChoice::None {
        return None;
    }
    let gpus = context.host.gpus();
    let Some(cuda) = &plan.toolchain.cuda else {
        return gpus.devices.first().map(|gpu| Remark {
            text: format!(
                "this machine has a GPU ({}), but the plan has no CUDA toolkit",
                gpu.name
            ),
            fix: Some(
                "name one with `--cuda`, add `--fetch-cuda`, or do without: `--cuda none`".into(),
            ),
        });
    };
    let Remark { text, fix } = toolchain::cannot_run(&cuda.toolkit, gpus)?;
    Some(Remark {
        text,
        fix: fix.map(|fix| format!("{fix}; to build for other nodes, add `--no-verify`")),
    })
}

fn requested_entries(context: &Context, plan: &Plan) -> Result<Vec<Installed>> {
    let requested = plan.packages.iter().rev().filter(|package| package.requested);
    requested.filter_map(|package| Some(context.store.open(&package.build()?.entry))).collect()
}

/// What is installed already must be where it was built to be.
fn check_store_unmoved(context: &Context, plan: &Plan) -> Result<()> {
    let mut installed = plan
        .packages
        .iter()
        .filter(|package| package.needed && package.installed)
        .filter_map(|package| package.build());
    installed.try_for_each(|build| context.store.open(&build.entry)?.check_unmoved())
}

/// An earlier proof, if every root has one that passed and is enough.
fn stored_proof(context: &Context, roots: &[Installed], settings: &Settings) -> Option<Proof> {
    let latest = |root: &Installed| {
        context.records().latest(&root.manifest.entry).filter(|proof| !proof.has_failure())
    };
    let proofs: Vec<Proof> = roots.iter().map(latest).collect::<Option<_>>()?;
    let proof = Proof {
        required: settings.required.clone(),
        ..proofs.into_iter().max_by_key(|proof| proof.level)?
    };
    (proof.missing().is_empty() && !settings.strict && settings.min_busbw.is_none())
        .then_some(proof)
}

fn prove(
    context: &Context,
    request: &Request,
    roots: &[Installed],
    settings: &Settings,
    probes: Option<Probes>,
) -> Result<Proof> {
    context.observer.event(Event::Proving("the files".into()));
    let cuda = if request.cuda == CudaChoice::None { CudaChoice::None } else { CudaChoice::Auto };
    let subject = subject::of_installs(context, roots, &cuda)
        .map_err(|error| error.with_kind(Kind::Failed))?;
    let probes = probes.map_or_else(|| context.probes(), Ok)?;
    let proof = verify::prove(&subject, settings, &context.host, &probes, context.observer)?;
    proving::file(context, roots, &proof);
    Ok(proof)
}

/// Only what was asked for: a need must not displace the build that the user chose.
fn update_current(context: &Context, plan: &Plan, roots: &[Installed]) -> Result<()> {
    let update = |root: &Installed| {
        if !context.records().has_failed(&root.manifest) {
            return context.store.make_current(root);
        }
        context
            .observer
            .warn(format!("{} is not made current, as its proof has failed", root.manifest.entry));
        context.store.withdraw_as_current(root)
    };
    // The users of a read-only store can still install what it holds.
    match roots.iter().try_for_each(update) {
        Err(error) if plan.to_build().next().is_none() => context.observer.warn(error.to_string()),
        other => other?,
    }
    Ok(())
}
