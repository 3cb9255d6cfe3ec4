//! `job`, and `--submit` for the commands that have it.

use std::process::ExitCode;

use serde_json::{Value, json};

use super::cluster_args::{JobArgs, SubmitArgs};
use crate::base::error::Result;
use crate::commands::{Console, Session};
use crate::config::{Level, SchedulerName};
use crate::install::Context;
use crate::install::cluster::{self, Submission};

pub fn job(session: &Session, console: &Console, args: &JobArgs) -> Result<()> {
    let context = &session.context;
    let scheduler = cluster::scheduler(context, args.scheduler.or(session.layer()?.scheduler))?;
    let resources = args.resources.or(1, 0);
    let script = cluster::script(
        context,
        &args.package,
        scheduler,
        &resources,
        &args.command,
        !args.no_launcher,
    )?;
    console.answer(|| script.clone(), || json!({ "scheduler": scheduler, "script": script }))
}

/// Whether this command is to be run as a job, and is not that job already.
pub fn is_to_be_submitted(args: &SubmitArgs) -> Result<bool> {
    Ok(args.is_wanted()? && cluster::enclosing_job().is_none())
}

/// Runs this very command as a job, if that was asked for.
pub fn submit_if_asked(
    context: &Context,
    console: &Console,
    args: &SubmitArgs,
    scheduler: Option<SchedulerName>,
    required: &[Level],
) -> Result<Option<ExitCode>> {
    if !is_to_be_submitted(args)? {
        return Ok(None);
    }
    submit(context, console, args, scheduler, required, &mut Submission::new(context)?).map(Some)
}

/// The job gets what the `required` levels need, where the flags do not say.
pub fn submit(
    context: &Context,
    console: &Console,
    args: &SubmitArgs,
    scheduler: Option<SchedulerName>,
    required: &[Level],
    submission: &mut Submission,
) -> Result<ExitCode> {
    let scheduler = cluster::scheduler(context, scheduler)?;
    let dependencies =
        |level: Level| u32::from(required.contains(&level) || required.contains(&Level::GpuDirect));
    let resources = args.resources.or(1 + dependencies(Level::MultiNode), dependencies(Level::Gpu));
    let (id, ended) =
        submission.run(context, scheduler, &resources, &|log| console.progress.print(log))?;
    let document = serde_json::from_str::<Value>(&ended.output).ok().filter(Value::is_object);
    // A command that was refused has printed only its error.
    if document.is_some() || !console.json {
        console.answer(
            || ended.output.clone(),
            || {
                let mut document = document.unwrap_or_default();
                document["job"] = json!({ "scheduler": scheduler, "id": id });
                document
            },
        )?;
    }
    Ok(ended.code.into())
}
