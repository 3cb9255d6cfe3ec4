//! `export` and `schema`: documents for other programs.

use clap::ValueEnum;
use serde_json::json;

use crate::base::error::Result;
use crate::commands::Console;
use crate::config::project;
use crate::install::{Context, select};
use crate::output::sbom;
use crate::output::spack::Externals;
use crate::recipe::schema::Document;

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    #[value(alias = "sbom")]
    Cyclonedx,
    Spack,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Schema {
    /// buildhpc.toml
    Project,
    Recipe,
}

pub fn export(
    context: &Context,
    console: &Console,
    selectors: &[String],
    format: Format,
) -> Result<()> {
    let entries = select::sound(context, selectors)?;
    let (text, document) = match format {
        Format::Cyclonedx => {
            let text = sbom::cyclonedx(&entries)?;
            (text.clone(), serde_json::from_str(&text).unwrap_or_default())
        }
        Format::Spack => {
            Externals::of(&entries).map(|externals| (externals.yaml(), externals.json()))?
        }
    };
    console.answer(|| text, || json!({ "document": document }))
}

pub fn schema(console: &Console, of: Schema) -> Result<()> {
    let schema = match of {
        Schema::Project => project::json_schema(),
        Schema::Recipe => schemars::generate::SchemaSettings::draft07()
            .into_generator()
            .into_root_schema_for::<Document>()
            .to_value(),
    };
    console.answer(|| format!("{schema:#}\n"), || json!({ "document": schema }))
}
