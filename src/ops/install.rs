//! `install`: plan, make what is lacking, prove, and only then switch the stack and write the lock.

use super::locking::Locking;
use super::making::{self, Maker};
use super::order::Order;
use super::planning::IfAbsent;
use super::verify::{self as proving, Proved};
use super::{Context, preflight, preview, sharing, subject};
use crate::base::error::{Error, Kind, Result};
use crate::base::event::Event;
use crate::base::text;
use crate::build;
use crate::config::{CudaChoice, Layer, Request};
use crate::host::limits;
use crate::plan::{Plan, Remark, toolchain};
use crate::recipe::schema::Role;
use crate::store::Installed;
use crate::verify::probes::Probes;
use crate::verify::{Proof, Settings};

pub struct Outcome {
    pub plan: Plan,
    pub proved: Option<Proved>,
    /// Whether the proof is an earlier run's, as there was nothing to build.
    pub proof_is_stored: bool,
}

/// `proof` is `None` under `--no-verify`. `announce` is shown the plan before any work, if there is any.
pub fn run(
    context: &Context,
    order: &Order,
    proof: Option<&Settings>,
    announce: impl FnOnce(&Plan),
) -> Result<Outcome> {
    let Order { layer, request, .. } = order;
    if let Some(settings) = proof {
        context.host.set_driver_time_limit(settings.time_limit);
    }
    let locking = Locking::open(context, order)?;
    let caches = making::open_caches(context, layer)?;
    let if_absent = if layer.fetch_cuda == Some(true) { IfAbsent::Fetch } else { IfAbsent::Refuse };
    let sharing = sharing::wanted(context, layer)?;
    context.store.adopt_permissions()?;
    let planner = locking.planner(if_absent, Some(&caches))?;
    let (mut plan, drift) = locking.plan(&planner)?;
    check_what_is_installed(context, &plan, layer)?;
    preview::explain(context, &mut plan, &caches, drift);
    let (mut probes, mut _hold) = (None, None);
    if build::to_make(&plan).next().is_some() {
        let settings = making::build_settings(context, layer)?;
        let mut obstacles = making::obstacles(context, &plan, layer, &settings.build_root)?;
        obstacles.extend(proof.and_then(|_| doomed_proof(context, request, &plan)));
        preflight::refuse(obstacles)?;
        announce(&plan);
        context.store.change_settings(&sharing)?;
        _hold = Some(context.store.hold(making::entries_of(&plan), context.observer)?);
        // `gc` may have taken something since the plan was made.
        if plan
            .packages
            .iter()
            .any(|p| p.installed && p.build().is_some_and(|build| !context.store.has(&build.entry)))
        {
            plan = locking.plan(&planner)?.0;
        }
        let (probes, host) = (&*probes.insert(context.probes()?), &context.host);
        // Its error is kept, and reported by the proof.
        let compile_probe = |plan: &Plan| {
            let cuda =
                plan.toolchain.cuda.as_ref().filter(|_| proof.is_some() && plan.runs_on_gpus());
            drop(cuda.map(|cuda| {
                probes.device_object(&cuda.toolkit, &plan.toolchain.compiler, host.gpus())
            }))
        };
        plan = Maker { context, planner: &planner, caches: &caches, settings: &settings }.make(
            plan,
            None,
            &compile_probe,
        )?;
    } else {
        plan.notes.iter().for_each(|note| context.observer.note(note.clone()));
        context.store.change_settings(&sharing)?;
        // What is current is safe from `gc` as it is, and a read-only store is safe from it altogether.
        if !requested_entries(context, &plan)?.iter().all(|root| context.store.is_current(root)) {
            _hold = context.store.hold(making::entries_of(&plan), context.observer).ok();
        }
    }
    let roots = requested_entries(context, &plan)?;
    // The users of a read-only store can still install what it holds.
    let is_read_only = limits::disk(context.store.root()).is_some_and(|disk| !disk.can_write);
    if !is_read_only {
        roots.iter().try_for_each(|root| {
            context.store.mark_asked_for(&root.manifest.entry, context.observer)
        })?;
    }
    let mut outcome = Outcome { plan, proved: None, proof_is_stored: false };
    if let Some(settings) = proof {
        outcome.prove(context, request, &roots, settings, probes)?;
    }
    let failed: Vec<&Installed> =
        roots.iter().filter(|root| context.records().has_failed(&root.manifest)).collect();
    switch(context, order, &roots, &failed, is_read_only)?;
    super::modules::refresh(context);
    if failed.is_empty() {
        match locking.save(&planner, &outcome.plan) {
            Ok(path) => path
                .into_iter()
                .for_each(|path| context.observer.note(format!("wrote {}", path.display()))),
            Err(error) => context.observer.warn(format!("the lock was not written: {error}")),
        }
    }
    Ok(outcome)
}

impl Outcome {
    fn prove(
        &mut self,
        context: &Context,
        request: &Request,
        roots: &[Installed],
        settings: &Settings,
        probes: Option<Probes>,
    ) -> Result<()> {
        if roots.is_empty() {
            return settings.required.first().map_or(Ok(()), |level| {
                let message = format!(
                    "level {level} was not proved: the plan holds only the site's own copies"
                );
                Err(Error::new(Kind::Unproven, message)
                    .hint("`buildhpc verify --mpi PREFIX` proves the site's MPI"))
            });
        }
        let is_mpi = roots.iter().any(|root| root.manifest.role == Some(Role::Mpi));
        let settings = Settings {
            required: proving::required(&settings.required, is_mpi),
            ..settings.clone()
        };
        let stored = stored_proof(context, roots, &settings).filter(|_| probes.is_none());
        self.proof_is_stored = stored.is_some();
        let proof = stored.map_or_else(|| prove(context, request, roots, &settings, probes), Ok)?;
        self.proved = Some(proving::with_next_step(
            context,
            proof,
            roots,
            self.plan.toolchain.cuda.is_some(),
        ));
        Ok(())
    }
}

/// Why the proof on this machine's GPUs is bound to fail, if it is.
fn doomed_proof(context: &Context, request: &Request, plan: &Plan) -> Option<Remark> {
    if !plan.runs_on_gpus() || request.cuda == CudaChoice::None || request.rocm.is_some() {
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

/// It must be where it was built to be.
fn check_what_is_installed(context: &Context, plan: &Plan, layer: &Layer) -> Result<()> {
    let installed = plan.packages.iter().filter(|package| package.needed && package.installed);
    for build in installed.filter_map(|package| package.build()) {
        let installed = context.store.open(&build.entry)?;
        installed.check_unmoved()?;
        let lacks_padding =
            || installed.recorded_contents().is_ok_and(|c| !c.making.padded && !c.making.unpacked);
        if layer.relocatable == Some(true) && lacks_padding() {
            context.observer.warn(format!(
                "{} was built without `--relocatable`, so it fits no longer store path; remove it, or build in a new store",
                build.entry
            ));
        }
    }
    Ok(())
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
    let proof = proving::prove(context, subject, settings, &probes)?;
    proving::file(context, roots, &proof);
    Ok(proof)
}

/// All that was asked for, or none of it. A need never displaces the build that the user chose.
fn switch(
    context: &Context,
    order: &Order,
    roots: &[Installed],
    failed: &[&Installed],
    is_read_only: bool,
) -> Result<()> {
    let why_not = match failed {
        [] if is_read_only => "the store cannot be written to".into(),
        [] => {
            let is_whole_stack = order.project.is_some() && !context.store.stack().is_default();
            return context.store.switch(roots, is_whole_stack, context.observer);
        }
        _ => format!(
            "the proof of {} has failed",
            text::list(failed.iter().map(|root| &root.manifest.name))
        ),
    };
    for root in roots.iter().filter(|root| !context.store.is_current(root)) {
        context.observer.warn(format!("{} is not made current, as {why_not}", root.manifest.entry));
    }
    Ok(())
}
