//! `buildhpc explain`

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::console::Console;
use crate::base::error::{Error, Result};
use crate::diagnose::{self, Diagnosis};
use crate::output::style::{STRONG, paint};

#[derive(Args)]
pub struct ExplainArgs {
    /// The log file, or - for standard input
    log: PathBuf,
}

#[derive(Serialize)]
struct Document<'a> {
    diagnoses: &'a [Diagnosis],
}

pub fn run(console: &Console, ExplainArgs { log }: &ExplainArgs) -> Result<()> {
    let diagnoses = if log == Path::new("-") {
        diagnose::diagnose(std::io::stdin().lock())
    } else {
        fs_err::File::open(log).and_then(diagnose::diagnose)
    };
    let unreadable = |error: std::io::Error| {
        Error::refused(error.to_string()).hint("give a log file, or - to read standard input")
    };
    let diagnoses = diagnoses.map_err(unreadable)?;
    let text = || match &diagnoses[..] {
        [] => "This log shows no failure that buildhpc knows.\n".into(),
        all => all.iter().map(diagnosis_text).collect::<Vec<_>>().join("\n"),
    };
    console.print_result(text, Document { diagnoses: &diagnoses })
}

fn diagnosis_text(Diagnosis { cause, fix, evidence, .. }: &Diagnosis) -> String {
    let evidence: String = evidence.iter().map(|line| format!("  | {line}\n")).collect();
    format!("{}: {cause}\n{evidence}{}: {fix}\n", paint(STRONG, "cause"), paint(STRONG, "fix"))
}
