//! The commands that give a verdict: `verify`, `report` and `explain`; and `job`.

mod args;
mod cluster_args;
mod jobs;

pub use args::Command;
pub use cluster_args::SubmitArgs;
pub use jobs::submit_if_asked;

use std::path::Path;
use std::process::ExitCode;

use serde_json::json;

use super::Console;
use crate::base::error::{Error, Kind, Result};
use crate::base::files;
use crate::config;
use crate::diagnose::{self, Diagnosis};
use crate::ops::cluster::{self, Submission};
use crate::ops::verify::{Proved, Target};
use crate::ops::{self, Context};
use crate::report::findings::{self, Finding, Standing};
use crate::report::style::{STRONG, paint};
use crate::report::{self, html, junit};
use crate::verify::{Proof, Verdict};
use args::{ReportArgs, ReportFiles, VerifyArgs};

pub fn run<'a>(
    command: &Command,
    context: impl Fn() -> Result<Context<'a>>,
    console: &Console,
) -> Result<ExitCode> {
    match command {
        Command::Verify(args) => verify(&context()?, console, args),
        Command::Job(args) => jobs::job(&context()?, console, args).map(|()| ExitCode::SUCCESS),
        Command::Report(args) => report(console, args),
        Command::Explain { log } => explain(console, log).map(|()| ExitCode::SUCCESS),
    }
}

pub fn exit_code(proof: &Proof) -> ExitCode {
    match proof.verdict() {
        Verdict::Passed => ExitCode::SUCCESS,
        Verdict::Failed => Kind::Failed.exit_code().into(),
        Verdict::Incomplete => Kind::Unproven.exit_code().into(),
    }
}

pub fn text(proved: &Proved) -> String {
    let submit =
        if proved.can_submit { "or add `--submit` to run it there as a job.\n" } else { "" };
    let next = proved.on_a_gpu_node.iter().map(|command| {
        format!("GPU memory is not proved yet. On a GPU node, run:\n  {command}\n{submit}")
    });
    report::proof::text(&proved.proof) + &next.collect::<String>()
}

pub fn verify(context: &Context, console: &Console, args: &VerifyArgs) -> Result<ExitCode> {
    let target = match (&args.mpi, &args.package) {
        (Some(prefix), _) => Target::Mpi(config::absolute(prefix)?),
        (None, Some(selector)) => Target::Install(selector.clone()),
        (None, None) => Target::Default,
    };
    if jobs::is_to_be_submitted(&args.submit)? {
        return verify_in_a_job(context, console, args, &target);
    }
    let job = cluster::enclosing_job();
    let baseline = args
        .baseline
        .as_ref()
        .map(|own| job.as_ref().map_or(own.clone(), |job| job.join(cluster::BASELINE)));
    let baseline = baseline.as_deref().map(read_baseline).transpose()?;
    let nodes = args.nodes.nodes(&args.submit.resources)?;
    let proved =
        ops::verify::run(context, &target, &args.cuda, args.proof.settings(), &nodes, baseline)?;
    console.answer(|| text(&proved), || report::proof::json(&proved.proof))?;
    let code = exit_code(&proved.proof);
    match job {
        Some(job) => files::write_json(&job.join(cluster::PROOF), &proved.proof)?,
        None => write_files(&args.files, &[Finding::Proof(Box::new(proved.proof))], None)?,
    }
    Ok(code)
}

/// What can be refused is refused before the wait, and the user's files are read and written here.
fn verify_in_a_job(
    context: &Context,
    console: &Console,
    args: &VerifyArgs,
    target: &Target,
) -> Result<ExitCode> {
    ops::verify::check_target(context, target)?;
    let mut submission = Submission::new(context)?;
    if let Some(file) = &args.baseline {
        files::write_json(&submission.file(cluster::BASELINE), &read_baseline(file)?)?;
    }
    let mut required = args.proof.settings().required;
    let nodes = args.nodes.nodes(&args.submit.resources)?;
    // So that the job gets two nodes.
    required.extend(
        (nodes.all_pairs || nodes.floor.is_some()).then_some(crate::config::Level::MultiNode),
    );
    let code =
        jobs::submit(context, console, &args.submit, args.scheduler, &required, &mut submission)?;
    let proof = submission.file(cluster::PROOF);
    if proof.exists() {
        write_files(&args.files, &[Finding::read(&proof)?], None)?;
    }
    Ok(code)
}

fn read_baseline(file: &Path) -> Result<Proof> {
    match Finding::read(&config::absolute(file)?) {
        Ok(Finding::Proof(proof)) => Ok(*proof),
        other => {
            let error = other.err().unwrap_or_else(|| {
                Error::refused(format!("{} is a log, not a proof", file.display()))
            });
            Err(error.hint("`buildhpc verify --json > FILE` saves a baseline"))
        }
    }
}

pub fn report(console: &Console, args: &ReportArgs) -> Result<ExitCode> {
    let read: Vec<Result<Finding>> = args.inputs.iter().map(|input| Finding::read(input)).collect();
    Error::gather(read.iter().filter_map(|finding| finding.as_ref().err().cloned()))?;
    let all: Vec<Finding> = read.into_iter().flatten().collect();
    let text = |finding: &Finding| match finding {
        Finding::Proof(proof) if finding.failed(args.min_busbw) && !proof.has_failure() => {
            format!("{}{}\n", report::proof::text(proof), finding.headline(args.min_busbw))
        }
        Finding::Proof(proof) => report::proof::text(proof),
        Finding::Log { name, tables } => findings::log_text(name, tables, args.min_busbw),
    };
    console.answer(
        || all.iter().map(text).collect::<Vec<_>>().join("\n"),
        || findings::json(&all, args.min_busbw),
    )?;
    write_files(&args.files, &all, args.min_busbw)?;
    let any =
        |standing: Standing| all.iter().any(|finding| finding.standing(args.min_busbw) == standing);
    Ok(match (any(Standing::Failed), any(Standing::Incomplete)) {
        (true, _) => Kind::Failed.exit_code().into(),
        (false, true) => Kind::Unproven.exit_code().into(),
        (false, false) => ExitCode::SUCCESS,
    })
}

fn write_files(wanted: &ReportFiles, findings: &[Finding], min_busbw: Option<f64>) -> Result<()> {
    if let Some(file) = &wanted.html {
        files::write_output(&config::absolute(file)?, html::render(findings, min_busbw)?)?;
    }
    if let Some(file) = &wanted.junit {
        files::write_output(&config::absolute(file)?, junit::render(findings, min_busbw)?)?;
    }
    Ok(())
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
