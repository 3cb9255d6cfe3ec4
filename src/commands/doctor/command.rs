//! The flags of `buildhpc doctor`, and its printing.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use crate::base::error::{Kind, Result};
use crate::checks::finding::{self, Finding, Status};
use crate::commands::flags::{Force, MatrixFlags};
use crate::commands::session::Session;
use crate::commands::{compat, doctor};
use crate::config::{CudaChoice, PartialConfig};
use crate::install::modules;
use crate::output;

#[derive(Args)]
pub struct DoctorArgs {
    /// The CUDA toolkit to check: a version, a path or none; auto checks all that are found [default: auto]
    #[arg(long, value_name = "TOOLKIT")]
    cuda: Option<CudaChoice>,
    /// Also write a .tar.gz of facts and logs for a support ticket, without secrets
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    site: MatrixFlags,
}

#[derive(Serialize)]
struct Document<'a> {
    findings: &'a [Finding],
}

pub fn run(session: &Session, args: &DoctorArgs) -> Result<u8> {
    let Session { context, console, .. } = session;
    let bundle = args
        .bundle
        .as_deref()
        .map(|path| args.force.output(path, doctor::bundle::KIND))
        .transpose()?;
    let mut settings =
        session.settings(PartialConfig { cuda: args.cuda.clone(), ..PartialConfig::default() })?;
    if args.cuda.is_none() {
        // A toolkit that `install` is to download need not be here yet.
        if settings.fetch_cuda {
            settings.request.cuda = CudaChoice::Auto;
        }
        modules::reexec_with_modules_or_warn(context, &settings.request)?;
    }
    let findings = doctor::examine(
        context,
        &settings.request.cuda,
        &compat::matrix::read(&args.site.matrices)?,
    )?;
    console.print_result(|| output::doctor::text(&findings), Document { findings: &findings })?;
    if let Some(file) = bundle {
        doctor::bundle::write(context, &findings, &file)?;
        context.observer.note(format!(
            "wrote {}; it names this host and its paths, so read it before you send it",
            file.path().display()
        ));
    }
    Ok(if finding::worst(&findings) == Status::Problem { Kind::Failed.exit_code() } else { 0 })
}
