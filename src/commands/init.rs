//! `buildhpc init`: writes a first `buildhpc.toml` for this machine.

use std::path::Path;

use clap::Args;
use serde::Serialize;

use super::flags::ChoiceFlags;
use super::session::Session;
use crate::base::error::{Error, Result};
use crate::base::fs::files;
use crate::config::project::FILE_NAME;
use crate::config::{self, CudaChoice, Mirror, Request, Wanted};
use crate::install::planner::{IfAbsent, PlanOptions, Planner};
use crate::install::stack_config::StackConfig;
use crate::install::{Context, modules};
use crate::plan::lock::Places;

const HEADING: &str = "# `buildhpc install` builds this, and pins it in buildhpc.lock. Each key is named as its flag is.\n";
const EXAMPLES: &str = r#"
# relocatable = true                  # for `buildhpc cache push`
# cache = "https://example.org/cache"
# trust = "cache.key.pub"

# [ucx]                               # a package's version and options: see `buildhpc info ucx`
# version = "1.19"

# [stack.newer]                       # stacks take the keys above, unless they have their own
# cuda = "13.0"
"#;

#[derive(Args)]
pub struct InitArgs {
    /// The packages to list in the file
    #[arg(value_name = "PKG[@VERSION]", default_value = "openmpi")]
    packages: Vec<Wanted>,
    #[command(flatten)]
    choices: ChoiceFlags,
}

#[derive(Serialize)]
struct Document<'a> {
    file: &'a Path,
}

pub fn run(session: &Session, args: &InitArgs, file: Option<&Path>) -> Result<()> {
    let Session { context, console, project } = session;
    let mut config = StackConfig::new(
        context,
        project,
        &context.store.stack(),
        args.choices.config(&args.packages),
    )?;
    let mirrors = config.settings.request.network.mirrors.clone();
    config.drop_missing_mirrors();
    modules::reexec_with_modules(context, &config.settings.request)?;
    let file = config::absolute(file.unwrap_or(FILE_NAME.as_ref()))?;
    write_project(context, config.settings.request, &mirrors, &file)?;
    console.print_result(
        || format!("wrote {}; `buildhpc install` builds it\n", file.display()),
        Document { file: &file },
    )
}

/// The request is planned first, so that the file is known to work here.
fn write_project(
    context: &Context,
    mut request: Request,
    mirrors: &[Mirror],
    file: &Path,
) -> Result<()> {
    if files::status(file)?.is_some() {
        return Err(Error::refused(format!("{} exists already", file.display()))
            .hint("edit it, or move it away first"));
    }
    let plan = Planner::new(context, &request, IfAbsent::Refuse, PlanOptions::default())?.plan()?;
    if let Some(cuda) = plan.toolchain.cuda
        && request.cuda == CudaChoice::Auto
        && request.rocm.is_none()
    {
        request.cuda = CudaChoice::Version(cuda.toolkit.version.series());
    }
    let mut keys = Places { project: file.parent(), store: None }.request(&request);
    let recipes: Vec<String> =
        context.dirs.recipes.iter().map(|dir| dir.display().to_string()).collect();
    for (key, list) in
        [("recipes", recipes), ("mirror", mirrors.iter().map(Mirror::to_string).collect())]
    {
        if !list.is_empty() {
            keys.insert(key.into(), list.into());
        }
    }
    for (key, is_set) in
        [("offline", request.network.offline), ("reachable", request.network.reachable)]
    {
        if is_set {
            keys.insert(key.into(), true.into());
        }
    }
    let packages = toml::Table::from_iter(keys.remove_entry("packages"));
    files::write_atomically(file, format!("{HEADING}{packages}{keys}{EXAMPLES}"))
}
