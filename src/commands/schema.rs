//! `buildhpc schema`

use clap::{Args, ValueEnum};
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::Value;

use super::console::Console;
use crate::base::error::Result;
use crate::config::project;
use crate::recipe::schema;

#[derive(Args)]
pub struct SchemaArgs {
    /// The kind of file to describe
    of: FileKind,
}

#[derive(Clone, Copy, ValueEnum)]
enum FileKind {
    /// buildhpc.toml
    Project,
    /// A package's recipe
    Recipe,
}

#[derive(Serialize)]
struct Document<'a> {
    document: &'a Value,
}

pub fn run(console: &Console, args: &SchemaArgs) -> Result<()> {
    let document = match args.of {
        FileKind::Project => project::json_schema(),
        FileKind::Recipe => SchemaSettings::draft07()
            .into_generator()
            .into_root_schema_for::<schema::Document>()
            .to_value(),
    };
    console.print_result(|| format!("{document:#}\n"), Document { document: &document })
}
