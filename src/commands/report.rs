//! `buildhpc report`

use std::path::PathBuf;

use clap::Args;

use super::console::Console;
use super::flags::{GlobalFlags, ReportFiles, bandwidth};
use crate::base::error::{Error, Kind, Result};
use crate::config::project::Project;
use crate::output;
use crate::output::report::{self, ReportInput, ReportVerdict};

#[derive(Args)]
pub struct ReportArgs {
    /// Saved `verify --json` results and benchmark logs, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// Fail if an average bus bandwidth is under this many GB/s
    #[arg(long, value_name = "GBPS", value_parser = bandwidth)]
    min_busbw: Option<f64>,
    #[command(flatten)]
    files: ReportFiles,
}

pub fn run(console: &Console, args: &ReportArgs, global: &GlobalFlags) -> Result<u8> {
    let project = Project::find(global.project_file.as_deref())?;
    let min_busbw = args
        .min_busbw
        .or(project.config_or_common(&global.stack.clone().unwrap_or_default())?.min_busbw);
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
    let verdicts: Vec<ReportVerdict> = all.iter().map(|input| input.verdict(min_busbw)).collect();
    Ok(if verdicts.contains(&ReportVerdict::Failed) {
        Kind::Failed.exit_code()
    } else if verdicts.contains(&ReportVerdict::Incomplete) {
        Kind::Unproven.exit_code()
    } else {
        0
    })
}
