//! The command that examines this machine.

use std::process::ExitCode;

use serde_json::json;

use super::Console;
use super::args::DoctorArgs;
use crate::base::error::{Kind, Result};
use crate::config;
use crate::host::finding::{self, Status};
use crate::ops::{Context, compat, doctor};
use crate::report;

pub fn run(context: &Context, console: &Console, args: &DoctorArgs) -> Result<ExitCode> {
    let bundle = args.bundle.as_deref().map(config::absolute).transpose()?;
    let findings =
        doctor::examine(context, &args.cuda, &compat::matrix::read(&args.site.matrices)?)?;
    console.answer(|| report::doctor::text(&findings), || json!({ "findings": findings }))?;
    if let Some(file) = bundle {
        doctor::bundle::write(context, &findings, &file)?;
        context.observer.note(format!(
            "wrote {}; it names this host and its paths, so read it before you send it",
            file.display()
        ));
    }
    Ok(match finding::worst(&findings) {
        Status::Problem => Kind::Failed.exit_code().into(),
        _ => ExitCode::SUCCESS,
    })
}
