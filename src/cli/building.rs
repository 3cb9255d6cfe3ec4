//! The commands that plan or change a store or mirror.

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;

use super::args::{InstallArgs, StackArgs};
use super::{Console, proving};
use crate::base::error::Result;
use crate::base::{files, text};
use crate::config;
use crate::ops::install::{self, Options, Outcome};
use crate::ops::{self, Context};
use crate::report;

fn options(args: &InstallArgs) -> Options {
    Options {
        fetch_cuda: args.fetch_cuda,
        plain: args.plain,
        compiler_cache: args.compiler_cache.clone(),
        proof: (!args.no_verify).then(|| args.proof.settings()),
    }
}

pub fn plan(context: &Context, console: &Console, args: &InstallArgs) -> Result<()> {
    ops::modules::enter(context, &args.stack.request())?;
    let plan = install::plan(context, &args.stack.request(), &options(args))?;
    console.progress.print(&report::plan::remarks(&plan));
    console.answer(|| report::plan::text(&plan), || report::plan::json(&plan))
}

pub fn install(context: &Context, console: &Console, args: &InstallArgs) -> Result<ExitCode> {
    let request = args.stack.request();
    if let Some(code) = proving::submit_if_asked(context, console, &args.submit, request.scheduler)?
    {
        return Ok(code);
    }
    ops::modules::enter(context, &request)?;
    let announce = |plan: &_| {
        console.progress.print(&format!(
            "{}{}\n",
            report::plan::remarks(plan),
            report::plan::text(plan)
        ))
    };
    let outcome = install::run(context, &args.stack.request(), &options(args), announce);
    // A failed build has timings too.
    if let Some(file) = &args.timings {
        let timings = console.recorder.finish(context.jobs());
        console.progress.print(&timings.text());
        let written =
            timings.html().and_then(|page| files::write_output(&config::absolute(file)?, page));
        match written {
            Ok(()) => context.observer.note(format!("the timeline is in {}", file.display())),
            Err(error) => context.observer.warn(error.to_string()),
        }
    }
    let mut outcome = outcome?;
    let built: Vec<_> = outcome.plan.to_build().map(|(package, _)| package.name.clone()).collect();
    outcome.plan.packages.iter_mut().for_each(|package| package.installed |= package.needed);
    let json = || {
        let mut document = outcome
            .proved
            .as_ref()
            .map_or_else(|| json!({}), |proved| report::proof::json(&proved.proof));
        document["packages"] = report::plan::json(&outcome.plan)["packages"].take();
        document["built"] = json!(built);
        document
    };
    console.answer(|| install_text(&outcome, built.is_empty()), json)?;
    Ok(outcome
        .proved
        .as_ref()
        .map_or(ExitCode::SUCCESS, |proved| proving::exit_code(&proved.proof)))
}

fn install_text(outcome: &Outcome, was_installed: bool) -> String {
    let state = if was_installed { "is already installed" } else { "is installed" };
    let requested = outcome.plan.packages.iter().filter(|package| package.requested);
    let mut text: String = requested
        .map(|package| format!("{package} {state} in {}\n", package.prefix.display()))
        .collect();
    match &outcome.proved {
        Some(proved) if outcome.proof_is_stored => {
            let (date, host) =
                (proved.proof.date.strftime("%Y-%m-%d %H:%M UTC"), &proved.proof.machine.name);
            text += &format!("\nThe stored proof, of {date} on {host}:\n{}", proving::text(proved));
        }
        Some(proved) => text += &format!("\n{}", proving::text(proved)),
        None => {}
    }
    text
}

pub fn mirror(context: &Context, console: &Console, folder: &Path, args: &StackArgs) -> Result<()> {
    let folder = config::absolute(folder)?;
    let plan = ops::mirror::run(context, &args.request(), &folder)?;
    let mirrored: Vec<_> = plan.to_build().collect();
    let text = || {
        format!(
            "{} holds the sources of {}\n",
            folder.display(),
            text::list(mirrored.iter().map(|(package, _)| package))
        )
    };
    let entries = mirrored.iter().map(|(package, build)| json!({ "name": package.name, "version": build.version, "sha256": build.source.sha256 }));
    console.answer(text, || json!({ "mirror": folder, "packages": entries.collect::<Vec<_>>() }))
}

pub fn remove(context: &Context, console: &Console, selectors: &[String], all: bool) -> Result<()> {
    let removed = ops::remove::run(context, selectors, all)?;
    console.answer(
        || removed.iter().map(|entry| format!("removed {entry}\n")).collect(),
        || json!({ "removed": removed }),
    )
}
