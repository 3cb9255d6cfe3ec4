//! The commands that only read the store or the recipes.

pub mod args;
mod authoring;

pub use args::Command;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use serde_json::json;

use super::compat::{self, Question};
use super::{Console, Session};
use crate::base::error::{Error, Result};
use crate::base::types::name::PackageName;
use crate::config::{CudaChoice, GpuArch, PartialConfig};
use crate::environment::shell::Variables;
use crate::install::modules::{self, horovod};
use crate::install::{Context, list, select};
use crate::output::catalog;
use crate::recipe::Catalog;
use crate::store::Installed;
use args::{CompatArgs, Consumer, EnvArgs};

pub fn run(command: &Command, session: &Session, console: &Console) -> Result<ExitCode> {
    let (context, file) = (&session.context, &session.layer()?);
    match command {
        Command::Doctor(args) => {
            return crate::commands::doctor::command::run(context, console, args, file);
        }
        Command::Prefix { package } => prefix(context, console, package)?,
        Command::Env(args) => env(context, console, args)?,
        Command::Compat(args) => compat(context, console, args, file)?,
        Command::Recipe(command) => authoring::run(context, console, command, file)?,
        Command::Exec { package, command } => exec(context, package, command)?,
        Command::List => list(context, console)?,
        Command::Info { package } => info(context, console, package.as_ref())?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn prefix(context: &Context, console: &Console, selector: &str) -> Result<()> {
    let prefix = select::to_use(context, selector)?.prefix;
    console.answer(|| format!("{}\n", prefix.display()), || json!({ "prefix": prefix }))
}

fn stack(context: &Context, selector: &str) -> Result<Vec<Installed>> {
    select::with_dependencies(context, select::to_use(context, selector)?)
}

fn env(context: &Context, console: &Console, args: &EnvArgs) -> Result<()> {
    let selector = args.package.clone().map_or_else(|| horovod::default_package(context), Ok)?;
    let stack = stack(context, &selector)?;
    let mut variables = modules::variables(context, &stack)?;
    if let Some(Consumer::Horovod) = args.consumer {
        horovod::add(context, &stack, &mut variables)?;
    }
    let script = if console.json { String::new() } else { variables.script(args.shell)? };
    let Variables { prepend, set, unset, .. } = variables;
    console.answer(|| script, || json!({ "prepend": prepend, "set": set, "unset": unset }))
}

/// Becomes the command, so that its signals and exit code are its own.
pub fn exec(context: &Context, selector: &str, words: &[OsString]) -> Result<()> {
    let mut environment = std::env::vars_os().collect();
    modules::variables(context, &stack(context, selector)?)?.apply(&mut environment);
    let (program, arguments) =
        words.split_first().ok_or_else(|| Error::refused("there is no command to run"))?;
    let error =
        std::process::Command::new(program).args(arguments).env_clear().envs(environment).exec();
    Err(Error::refused(format!("cannot run `{}`: {error}", program.display()))
        .hint("the command follows `--`, and is looked for on PATH"))
}

fn compat(
    context: &Context,
    console: &Console,
    args: &CompatArgs,
    file: &PartialConfig,
) -> Result<()> {
    let files_cuda = match &file.cuda {
        Some(CudaChoice::Version(version)) if args.cuda.is_none() => Some(version),
        _ => None,
    };
    if let Some(version) = files_cuda {
        context.observer.note(format!("only CUDA {version} is shown, as your settings name it; `--file /dev/null` sets buildhpc.toml aside"));
    }
    // AMD's targets and `native` say nothing about CUDA's toolkits.
    let files_gpus = file.gpu_arch.clone().filter(|gpus| matches!(gpus, GpuArch::Listed(_)));
    let question = Question {
        names: &args.packages,
        cuda: args.cuda.as_ref().or(files_cuda),
        gpu_arch: args.gpu_arch.clone().or(files_gpus).unwrap_or_default(),
        driver: args.driver.as_ref(),
    };
    let answer = compat::run(context, &question, compat::matrix::read(&args.site.matrices)?)?;
    console.answer(|| answer.text(), || json!(answer))
}

pub fn list(context: &Context, console: &Console) -> Result<()> {
    let entries = list::describe(context, select::all(context)?)?;
    let default = context.store.default_stack()?;
    if entries.is_empty() {
        context
            .observer
            .note(format!("nothing is installed in {}", context.store.root().display()));
    }
    let text = || {
        if entries.is_empty() { String::new() } else { catalog::entries_text(&entries, &default) }
    };
    console.answer(
        text,
        || json!({ "store": context.store.root(), "default_stack": default, "packages": catalog::entries_json(&entries) }),
    )
}

pub fn info(context: &Context, console: &Console, name: Option<&PackageName>) -> Result<()> {
    let recipes = Catalog::new(&context.dirs.recipes)?;
    let Some(name) = name else {
        let names = recipes.names().into_iter().filter_map(|name| name.parse().ok());
        let all = names.map(|name| recipes.load(&name)).collect::<Result<Vec<_>>>()?;
        return console.answer(
            || catalog::recipes_text(&all),
            || json!({ "recipes": all.iter().map(catalog::recipe_json).collect::<Vec<_>>() }),
        );
    };
    let entries = list::describe(context, context.store.builds_of(name)?)?;
    let default = context.store.default_stack()?;
    let installed = || catalog::entries_json(&entries);
    if !entries.is_empty() && !recipes.names().contains(name.as_str()) {
        return console.answer(
            || catalog::entries_text(&entries, &default),
            || json!({ "name": name, "installed": installed() }),
        );
    }
    let recipe = recipes.load(name)?;
    let json = || {
        let mut document = catalog::recipe_json(&recipe);
        document["installed"] = installed();
        document
    };
    console.answer(|| catalog::recipe_text(&recipe, &entries, &default), json)
}
