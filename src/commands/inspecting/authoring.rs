//! The commands for those who write recipes.

use serde_json::json;

use super::Console;
use super::args::{DraftArgs, RecipeCommand};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::commands::args::listed;
use crate::commands::recipe::draft::{self, Order};
use crate::commands::recipe::lint::{self, Verdict};
use crate::config::{Network, Origin, PartialConfig};
use crate::install::Context;

pub fn run(
    context: &Context,
    console: &Console,
    command: &RecipeCommand,
    file: &PartialConfig,
) -> Result<()> {
    match command {
        RecipeCommand::New(args) => new(context, console, args, file),
        RecipeCommand::Lint { recipes } => lint(context, console, recipes),
    }
}

fn new(context: &Context, console: &Console, args: &DraftArgs, file: &PartialConfig) -> Result<()> {
    let origins = listed(&args.origins).or(file.origins.clone()).unwrap_or(vec![Origin::Upstream]);
    let order = Order {
        archive: &args.archive,
        name: args.name.as_ref(),
        version: args.version.as_ref(),
        is_release: args.release,
        dir: args.into.as_deref(),
        network: Network {
            origins,
            offline: file.offline.unwrap_or_default(),
            ..Network::default()
        },
    };
    let draft = draft::run(context, &order)?;
    let text = || match &draft.file {
        None => draft.recipe.clone(),
        Some(file) => {
            let dir = file.parent().unwrap_or(file).to_string_lossy();
            let wanted = format!("{}@{}", draft.name, draft.version);
            let install = text::command_line(["buildhpc", "install", &wanted, "--recipes", &dir]);
            format!("wrote {}; to try it: {install}\n", file.display())
        }
    };
    console.answer(text, || json!(draft))
}

fn lint(context: &Context, console: &Console, targets: &[String]) -> Result<()> {
    let verdicts = lint::run(context, targets)?;
    let lines = |Verdict { name, errors, warnings }: &Verdict| {
        let state = if errors.is_empty() { "ok" } else { "has mistakes" };
        let warnings = warnings.iter().map(|warning| format!("  warning: {warning}\n"));
        format!("{name}: {state}\n{}", warnings.collect::<String>())
    };
    let entry = |Verdict { name, errors, warnings }: &Verdict| {
        let problems = errors.iter().flat_map(|error| &error.problems);
        let errors: Vec<_> = problems.map(|problem| &problem.message).collect();
        json!({ "name": name, "errors": errors, "warnings": warnings })
    };
    console.answer(
        || verdicts.iter().map(lines).collect(),
        || json!({ "recipes": verdicts.iter().map(entry).collect::<Vec<_>>() }),
    )?;
    Error::gather(verdicts.into_iter().flat_map(|verdict| verdict.errors))
}
