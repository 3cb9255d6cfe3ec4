//! The commands that plan: `install`, `plan`, `init`, `lock` and `mirror`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Subcommand;
use serde_json::json;

use super::each_stack;
use super::flags::{CacheArgs, ChoiceArgs, InstallArgs};
use crate::base::error::{Error, Result};
use crate::base::fs::output_file::Output;
use crate::base::text;
use crate::base::types::name::PackageName;
use crate::commands::args::{Force, proof_settings, said};
use crate::commands::{Console, Session, proving};
use crate::config::project::FILE_NAME;
use crate::config::{self, Mirror, PartialConfig, Wanted};
use crate::install::order::Order;
use crate::install::run::{self, Outcome};
use crate::install::{self, Context, preview};
use crate::plan::Plan;
use crate::{build, output};

#[derive(Subcommand)]
pub enum Building {
    /// Plan, fetch, build, check, then prove
    #[command(
        after_help = "Example: buildhpc install openmpi nccl-tests --cuda 12.6 --require gpu"
    )]
    Install(InstallArgs),
    /// Show what `install` would build, and build nothing
    #[command(after_help = "Example: buildhpc plan openmpi@4.1.0 ucx@1.10.0 --cuda 10.2")]
    Plan {
        #[command(flatten)]
        args: InstallArgs,
        /// Print the steps as a shell script
        #[arg(long)]
        script: bool,
    },
    /// Write a buildhpc.toml for this machine
    #[command(after_help = "Example: buildhpc init openmpi nccl-tests --cuda 12.6")]
    Init {
        #[arg(value_name = "PKG[@VERSION]", default_value = "openmpi")]
        packages: Vec<Wanted>,
        #[command(flatten)]
        choices: ChoiceArgs,
    },
    /// Pin what buildhpc.toml comes to, in buildhpc.lock
    #[command(after_help = "Example: buildhpc lock --update ucx")]
    Lock {
        /// Choose these packages, or all, afresh and by today's recipes
        #[arg(long, value_name = "PKG", num_args = 0.., conflicts_with = "locked")]
        update: Option<Vec<PackageName>>,
        /// Write nothing, and fail if the lock is out of date
        #[arg(long)]
        locked: bool,
        #[command(flatten)]
        choices: ChoiceArgs,
        /// If the toolkit is not here, download a minimal one
        #[arg(long, help_heading = "Sources")]
        fetch_cuda: bool,
        #[command(flatten)]
        cache: CacheArgs,
    },
    /// Gather the sources of a lock, or of a plan and the build tools that another host may lack
    #[command(after_help = "Example: buildhpc mirror ./sources openmpi --cuda 13.0")]
    Mirror {
        dir: PathBuf,
        /// [default: those of buildhpc.toml]
        #[arg(value_name = "PKG[@VERSION]")]
        packages: Vec<Wanted>,
        /// Obey buildhpc.lock or fail
        #[arg(long)]
        locked: bool,
        #[command(flatten)]
        choices: ChoiceArgs,
        #[command(flatten)]
        force: Force,
    },
}

impl Building {
    fn layer(&self) -> PartialConfig {
        match self {
            Self::Install(args) | Self::Plan { args, .. } => args.layer(),
            Self::Init { packages, choices } => choices.layer(packages),
            // A file's `locked` is for the nodes; here it would forbid the command's one job.
            Self::Lock { locked, choices, fetch_cuda, cache, .. } => PartialConfig {
                locked: Some(*locked),
                fetch_cuda: said(*fetch_cuda),
                ..choices.layer(&[])
            }
            .over(&cache.layer()),
            Self::Mirror { packages, locked, choices, .. } => {
                PartialConfig { locked: said(*locked), ..choices.layer(packages) }
            }
        }
    }

    pub fn run(&self, session: &Session, console: &Console) -> Result<ExitCode> {
        let (context, project, flags) = (&session.context, &session.project, self.layer());
        if let Self::Install(args) = self {
            let layer = flags.clone().over(&session.layer()?);
            let required = layer.require.as_deref().unwrap_or_default();
            if let Some(code) =
                proving::submit_if_asked(context, console, &args.submit, layer.scheduler, required)?
            {
                return Ok(code);
            }
        }
        if matches!(self, Self::Lock { .. }) && project.file.is_none() {
            return Err(Error::refused(format!("there is no {FILE_NAME} here to lock"))
                .hint("`buildhpc init` writes one, and `--file` names another"));
        }
        let work = |context: &Context, console: &Console| {
            self.run_for_one_stack(session, context, console)
        };
        let of_all = if flags.packages.is_none() {
            each_stack::run(session, console, &flags, work)?
        } else {
            None
        };
        let code = of_all.map_or_else(|| work(context, console).map(ExitCode::from), Ok)?;
        if let Self::Install(_) = self {
            install::modules::refresh(context);
        }
        Ok(code)
    }

    fn run_for_one_stack(
        &self,
        session: &Session,
        context: &Context,
        console: &Console,
    ) -> Result<u8> {
        let mut order =
            Order::new(context, &session.project, &context.store.stack(), self.layer())?;
        if let Self::Lock { .. } | Self::Mirror { .. } | Self::Init { .. } = self {
            // It may be the one that is about to be made.
            order
                .request
                .network
                .mirrors
                .retain(|mirror| !matches!(mirror, Mirror::Dir(dir) if !dir.exists()));
        }
        if !matches!(self, Self::Mirror { .. }) {
            install::modules::reexec_with_modules(context, &order.request)?;
        }
        match self {
            Self::Install(args) => {
                let output = |path| args.force.output(path, output::timings::KIND);
                return install(
                    context,
                    console,
                    &order,
                    args.timings.as_deref().map(output).transpose()?,
                );
            }
            Self::Plan { script, .. } => plan(context, console, &order, *script)?,
            Self::Init { .. } => init(context, console, &order, &session.project_to_be)?,
            Self::Lock { update, .. } => lock(context, console, &order, update.as_deref())?,
            Self::Mirror { dir, force, .. } => mirror(context, console, &order, dir, force)?,
        }
        Ok(0)
    }
}

fn plan(context: &Context, console: &Console, order: &Order, as_script: bool) -> Result<()> {
    let plan = preview::plan(context, order, !as_script)?;
    console.progress.print(&output::plan::remarks(&plan));
    let script = as_script.then(|| {
        crate::output::plan_script::render(&plan, &order.request.network, &context.dirs.cache)
    });
    let json = || {
        let mut document = output::plan::json(&plan);
        script.iter().for_each(|script| document["script"] = json!(script));
        document
    };
    console.answer(|| script.clone().unwrap_or_else(|| output::plan::text(&plan)), json)
}

fn install(
    context: &Context,
    console: &Console,
    order: &Order,
    timings: Option<Output>,
) -> Result<u8> {
    let announce = |plan: &Plan| {
        console.progress.print(&format!(
            "{}{}\n",
            output::plan::remarks(plan),
            output::plan::text(plan)
        ))
    };
    let proof = (order.layer.no_verify != Some(true)).then(|| proof_settings(&order.layer));
    let outcome = run::run(context, order, proof.as_ref(), announce);
    // A failed build has timings too.
    if let Some(file) = timings {
        let timings = console.recorder.finish(context.jobs());
        console.progress.print(&timings.text());
        match timings.html().and_then(|page| file.write(page)) {
            Ok(()) => {
                context.observer.note(format!("the timeline is in {}", file.path().display()))
            }
            Err(error) => context.observer.warn(error.to_string()),
        }
    }
    let mut outcome = outcome?;
    let [built, unpacked] = [false, true].map(|cached| {
        let made = build::to_install(&outcome.plan).filter(|(package, _)| package.cached == cached);
        made.map(|(package, _)| package.name.clone()).collect::<Vec<_>>()
    });
    outcome.plan.packages.iter_mut().for_each(|package| package.installed |= package.needed);
    let json = || {
        let mut document = proving::json(&outcome.proofs);
        document["packages"] = output::plan::json(&outcome.plan)["packages"].take();
        document["built"] = json!(built);
        document["unpacked"] = json!(unpacked);
        document
    };
    console.answer(|| install_text(&outcome, built.is_empty() && unpacked.is_empty()), json)?;
    Ok(proving::exit_code(&outcome.proofs))
}

fn install_text(outcome: &Outcome, was_installed: bool) -> String {
    let state = if was_installed { "is already installed" } else { "is installed" };
    let requested = outcome.plan.packages.iter().filter(|package| package.requested);
    let mut text: String = requested
        .map(|package| format!("{package} {state} in {}\n", package.prefix.display()))
        .collect();
    for proved in &outcome.proofs {
        text.push('\n');
        if outcome.proofs_are_stored {
            let (date, host) =
                (proved.proof.date.strftime("%Y-%m-%d %H:%M UTC"), &proved.proof.machine.name);
            text += &format!("The stored proof, of {date} on {host}:\n");
        }
        text += &proving::text(proved);
    }
    text
}

fn init(context: &Context, console: &Console, order: &Order, file: &Path) -> Result<()> {
    let file = config::absolute(file)?;
    install::init::run(context, order, &file)?;
    console.answer(
        || format!("wrote {}; `buildhpc install` builds it\n", file.display()),
        || json!({ "file": file }),
    )
}

fn lock(
    context: &Context,
    console: &Console,
    order: &Order,
    update: Option<&[PackageName]>,
) -> Result<()> {
    let preview::Locked { plan, changes, written } = preview::lock(context, order, update)?;
    console.progress.print(&output::plan::remarks(&plan));
    let text = || match &written {
        Some(path) => format!(
            "{}wrote {}\n",
            changes.iter().map(|change| format!("{change}\n")).collect::<String>(),
            path.display()
        ),
        None => "the lock is up to date\n".into(),
    };
    console.answer(text, || json!({ "written": written, "changes": changes, "packages": output::plan::json(&plan)["packages"] }))
}

fn mirror(
    context: &Context,
    console: &Console,
    order: &Order,
    dir: &Path,
    force: &Force,
) -> Result<()> {
    let dir = config::absolute(dir)?;
    let mirrored = install::mirror::run(context, order, &dir, force.overwrite())?;
    let names =
        text::list(mirrored.iter().map(|package| format!("{} {}", package.name, package.version)));
    let entries = mirrored.iter().map(|package| json!({ "name": package.name, "version": package.version, "sha256": package.source.sha256 }));
    console.answer(
        || format!("{} holds the sources of {names}\n", dir.display()),
        || json!({ "mirror": dir, "packages": entries.collect::<Vec<_>>() }),
    )
}
