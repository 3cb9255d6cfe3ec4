//! The commands that give a verdict: `verify`, `report` and `explain`; and `job`.

mod args;
mod cluster_args;
mod jobs;
mod outputs;

pub use args::Command;
pub use cluster_args::SubmitArgs;
pub use jobs::submit_if_asked;

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;

use super::args::{Cli, proof_settings};
use super::{Console, Session};
use crate::base::error::{Error, Kind, Result};
use crate::base::fs::files;
use crate::config::project::Project;
use crate::config::{self, CudaChoice, Level, PartialConfig, Request};
use crate::diagnose::{self, Diagnosis};
use crate::install::cluster::{self, Submission};
use crate::install::verify::{Proved, Target};
use crate::install::{self, Context};
use crate::output;
use crate::output::report::{self, ReportInput, ReportVerdict};
use crate::output::style::{STRONG, paint};
use crate::verify::{Proof, Verdict, VerifyOptions};
use args::{ReportArgs, VerifyArgs};
use outputs::Outputs;

pub fn run(command: &Command, cli: &Cli, console: &Console) -> Result<ExitCode> {
    match command {
        Command::Verify(args) => verify(&Session::open(cli, console)?, console, args),
        Command::Job(args) => {
            jobs::job(&Session::open(cli, console)?, console, args).map(|()| ExitCode::SUCCESS)
        }
        Command::Report(args) => {
            let project = Project::find(cli.project_file.as_deref())?;
            let layer = project.layer_or_common(&cli.stack.clone().unwrap_or_default())?;
            report(console, args, args.min_busbw.or(layer.min_busbw))
        }
        Command::Explain { log } => explain(console, log).map(|()| ExitCode::SUCCESS),
    }
}

/// Of the worst proof, which is the last.
pub fn exit_code(proofs: &[Proved]) -> u8 {
    match proofs.last().map(|worst| worst.proof.verdict()) {
        None | Some(Verdict::Passed) => 0,
        Some(Verdict::Failed) => Kind::Failed.exit_code(),
        Some(Verdict::Incomplete) => Kind::Unproven.exit_code(),
    }
}

/// The worst proof's keys; and where there are several, all of them under `proofs`.
pub fn json(proofs: &[Proved]) -> serde_json::Value {
    let of_one = |proved: &Proved| output::proof::json(&proved.proof);
    let mut document = proofs.last().map_or_else(|| json!({}), of_one);
    if proofs.len() > 1 {
        document["proofs"] = proofs.iter().map(of_one).collect();
    }
    document
}

/// The verdict stays the last line.
pub fn text(proved: &Proved) -> String {
    let mut text = output::proof::text(&proved.proof);
    if let Some(command) = &proved.on_a_gpu_node {
        let submit =
            if proved.can_submit { "or add `--submit` to run it there as a job.\n" } else { "" };
        let last_line = text.trim_end().rfind('\n').map_or(0, |end| end + 1);
        text.insert_str(
            last_line,
            &format!("GPU memory is not proved yet. On a GPU node, run:\n  {command}\n{submit}"),
        );
    }
    text
}

fn verify(session: &Session, console: &Console, args: &VerifyArgs) -> Result<ExitCode> {
    let context = &session.context;
    // A proof is filed in the store.
    if context.store.exists()? {
        context.store.adopt_permissions()?;
    }
    let layer =
        PartialConfig { scheduler: args.scheduler, ..args.proof.layer() }.over(&session.layer()?);
    let target = match (&args.mpi, &args.package) {
        (Some(prefix), _) => Target::Mpi(config::absolute(prefix)?),
        (None, Some(selector)) => Target::Install(selector.clone()),
        (None, None) => Target::Default(layer.request().packages),
    };
    let job = cluster::enclosing_job();
    let outputs = job.is_none().then(|| args.files.check(args.baseline.as_slice())).transpose()?;
    if let Some(outputs) = &outputs
        && jobs::is_to_be_submitted(&args.submit)?
    {
        return verify_in_a_job(context, console, args, &layer, &target, outputs);
    }
    // An install of ours is proved with the toolkit that it was built with.
    let files_cuda =
        layer.cuda.clone().filter(|cuda| args.mpi.is_some() || *cuda == CudaChoice::None);
    let cuda = args.cuda.clone().or(files_cuda).unwrap_or_default();
    if args.mpi.is_some() && args.cuda.is_none() {
        install::modules::reexec_with_modules_or_warn(
            context,
            &Request { cuda: cuda.clone(), ..layer.request() },
        )?;
    }
    let baseline = args
        .baseline
        .as_ref()
        .map(|own| job.as_ref().map_or(own.clone(), |job| job.join(cluster::BASELINE)));
    let baseline = baseline.as_deref().map(read_baseline).transpose()?;
    let settings = VerifyOptions { baseline, ..proof_settings(&layer) };
    let nodes = args.nodes.nodes(&args.submit.resources)?;
    let proofs = install::verify::run(context, &target, &cuda, &settings, &nodes)?;
    console.answer(|| proofs.iter().map(text).collect::<Vec<_>>().join("\n"), || json(&proofs))?;
    let code = exit_code(&proofs);
    if let Some(job) = job {
        for (number, proved) in proofs.iter().enumerate() {
            files::write_json(
                &job.join(cluster::PROOFS).join(format!("{number:04}.json")),
                &proved.proof,
            )?;
        }
    }
    if let Some(outputs) = outputs {
        outputs.write(
            &Vec::from_iter(
                proofs.into_iter().map(|proved| ReportInput::Proof(Box::new(proved.proof))),
            ),
            None,
        )?;
    }
    Ok(code.into())
}

/// What can be refused is refused before the wait, and the user's files are read and written here.
fn verify_in_a_job(
    context: &Context,
    console: &Console,
    args: &VerifyArgs,
    layer: &PartialConfig,
    target: &Target,
    outputs: &Outputs,
) -> Result<ExitCode> {
    install::verify::check_target(context, target)?;
    let mut submission = Submission::new(context)?;
    if let Some(file) = &args.baseline {
        files::write_json(&submission.file(cluster::BASELINE), &read_baseline(file)?)?;
    }
    let mut required = proof_settings(layer).required;
    let nodes = args.nodes.nodes(&args.submit.resources)?;
    if nodes.all_pairs || nodes.floor.is_some() {
        // So that the job gets two nodes.
        required.push(Level::MultiNode);
    }
    let code =
        jobs::submit(context, console, &args.submit, layer.scheduler, &required, &mut submission)?;
    let proofs = files::list(&submission.file(cluster::PROOFS))?;
    if !proofs.is_empty() {
        outputs.write(
            &proofs.iter().map(|proof| ReportInput::read(proof)).collect::<Result<Vec<_>>>()?,
            None,
        )?;
    }
    Ok(code)
}

fn read_baseline(file: &Path) -> Result<Proof> {
    match ReportInput::read(&config::absolute(file)?) {
        Ok(ReportInput::Proof(proof)) => Ok(*proof),
        other => {
            let error = other.err().unwrap_or_else(|| {
                Error::refused(format!("{} is a log, not a proof", file.display()))
            });
            Err(error.hint("`buildhpc verify --json > FILE` saves a baseline"))
        }
    }
}

fn report(console: &Console, args: &ReportArgs, min_busbw: Option<f64>) -> Result<ExitCode> {
    let outputs = args.files.check(&args.inputs)?;
    let read: Vec<Result<ReportInput>> =
        args.inputs.iter().map(|input| ReportInput::read(input)).collect();
    Error::gather(read.iter().filter_map(|input| input.as_ref().err().cloned()))?;
    let all: Vec<ReportInput> = read.into_iter().flatten().collect();
    let text = |input: &ReportInput| match input {
        ReportInput::Proof(proof) if input.failed(min_busbw) && !proof.has_failure() => {
            format!("{}{}\n", output::proof::text(proof), input.headline(min_busbw))
        }
        ReportInput::Proof(proof) => output::proof::text(proof),
        ReportInput::Log { name, tables } => report::log_text(name, tables, min_busbw),
    };
    if console.json {
        console.print(&report::json(&all, min_busbw)?)?;
    } else {
        console.print(&all.iter().map(text).collect::<Vec<_>>().join("\n"))?;
    }
    outputs.write(&all, min_busbw)?;
    let any =
        |standing: ReportVerdict| all.iter().any(|input| input.standing(min_busbw) == standing);
    Ok(match (any(ReportVerdict::Failed), any(ReportVerdict::Incomplete)) {
        (true, _) => Kind::Failed.exit_code().into(),
        (false, true) => Kind::Unproven.exit_code().into(),
        (false, false) => ExitCode::SUCCESS,
    })
}

pub fn explain(console: &Console, log: &Path) -> Result<()> {
    let diagnoses = match log == Path::new("-") {
        true => diagnose::diagnose(std::io::stdin().lock()),
        false => fs_err::File::open(log).and_then(diagnose::diagnose),
    };
    let unreadable = |error: std::io::Error| {
        Error::refused(error.to_string()).hint("give a log file, or - to read standard input")
    };
    let diagnoses = diagnoses.map_err(unreadable)?;
    let text = || match &diagnoses[..] {
        [] => "This log shows no failure that buildhpc knows.\n".into(),
        all => all.iter().map(diagnosis_text).collect::<Vec<_>>().join("\n"),
    };
    console.answer(text, || json!({ "diagnoses": diagnoses }))
}

fn diagnosis_text(Diagnosis { cause, fix, evidence, .. }: &Diagnosis) -> String {
    let evidence: String = evidence.iter().map(|line| format!("  | {line}\n")).collect();
    format!("{}: {cause}\n{evidence}{}: {fix}\n", paint(STRONG, "cause"), paint(STRONG, "fix"))
}
