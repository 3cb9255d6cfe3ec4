//! The command that examines this machine.

use std::process::ExitCode;

use serde_json::json;

use crate::base::error::{Kind, Result};
use crate::checks::finding::{self, Status};
use crate::commands::Console;
use crate::commands::inspecting::args::DoctorArgs;
use crate::commands::{compat, doctor};
use crate::config::{PartialConfig, Request};
use crate::install::{Context, modules};
use crate::output;

pub fn run(
    context: &Context,
    console: &Console,
    args: &DoctorArgs,
    file: &PartialConfig,
) -> Result<ExitCode> {
    let bundle = args
        .bundle
        .as_deref()
        .map(|path| args.force.output(path, doctor::bundle::KIND))
        .transpose()?;
    // A toolkit that `install` is to fetch need not be here yet.
    let files_cuda = file.cuda.clone().filter(|_| file.fetch_cuda != Some(true));
    let cuda = args.cuda.clone().or(files_cuda).unwrap_or_default();
    if args.cuda.is_none() {
        modules::reexec_with_modules_or_warn(
            context,
            &Request { cuda: cuda.clone(), ..file.request() },
        )?;
    }
    let findings = doctor::examine(context, &cuda, &compat::matrix::read(&args.site.matrices)?)?;
    console.answer(|| output::doctor::text(&findings), || json!({ "findings": findings }))?;
    if let Some(file) = bundle {
        doctor::bundle::write(context, &findings, &file)?;
        context.observer.note(format!(
            "wrote {}; it names this host and its paths, so read it before you send it",
            file.path().display()
        ));
    }
    Ok(match finding::worst(&findings) {
        Status::Problem => Kind::Failed.exit_code().into(),
        _ => ExitCode::SUCCESS,
    })
}
