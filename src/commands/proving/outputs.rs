//! `--html` and `--junit`. Both files are checked before any work, and before either is written.

use std::path::PathBuf;

use clap::Args;

use crate::base::error::Result;
use crate::base::fs::output_file::{self, Output, OutputKind};
use crate::commands::args::Force;
use crate::config;
use crate::output::report::ReportInput;
use crate::output::{html, junit};

const PAGE: OutputKind = OutputKind {
    name: "an HTML report",
    is_one: |head, tail| {
        head.starts_with(b"<!doctype html>") && output_file::contains(tail, "Made by buildhpc")
    },
};
const JUNIT: OutputKind = OutputKind {
    name: "a JUnit report",
    is_one: |head, _| output_file::contains(head, "<testsuites name=\"buildhpc\""),
};

#[derive(Args)]
pub struct ReportFiles {
    /// Also write one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    force: Force,
}

pub struct Outputs {
    html: Option<Output>,
    junit: Option<Output>,
}

impl ReportFiles {
    pub fn check(&self, inputs: &[PathBuf]) -> Result<Outputs> {
        let output = |path: &Option<PathBuf>, kind| -> Result<Option<Output>> {
            let Some(path) = path else { return Ok(None) };
            let output = Output::unchecked(config::absolute(path)?, kind, self.force.overwrite());
            inputs.iter().try_for_each(|input| output.check_is_not(input, "an input"))?;
            output.check().map(|()| Some(output))
        };
        let outputs =
            Outputs { html: output(&self.html, PAGE)?, junit: output(&self.junit, JUNIT)? };
        if let (Some(html), Some(junit)) = (&outputs.html, &outputs.junit) {
            junit.check_is_not(html.path(), "the HTML report")?;
        }
        Ok(outputs)
    }
}

impl Outputs {
    pub fn write(&self, inputs: &[ReportInput], min_busbw: Option<f64>) -> Result<()> {
        if let Some(file) = &self.html {
            file.write(html::render(inputs, min_busbw)?)?;
        }
        if let Some(file) = &self.junit {
            file.write(junit::render(inputs, min_busbw)?)?;
        }
        Ok(())
    }
}
