//! `buildhpc env`

mod horovod;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::session::Session;
use crate::base::error::Result;
use crate::environment::shell::Shell;
use crate::install::{modules, select};

#[derive(Args)]
pub struct EnvArgs {
    /// PKG, PKG@VERSION, or a full name from `list`; with --for, the default is the store's MPI
    #[arg(required_unless_present = "consumer")]
    package: Option<String>,
    /// The shell to print commands for: sh, bash, zsh, fish, csh or tcsh
    #[arg(long, default_value = "sh", value_name = "NAME")]
    shell: Shell,
    /// Also set the variables that are needed to build this program
    #[arg(long = "for", value_name = "PROGRAM", ignore_case = true)]
    consumer: Option<Consumer>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Consumer {
    Horovod,
}

#[derive(Serialize)]
struct Document<'a> {
    prepend: &'a BTreeMap<&'static str, Vec<PathBuf>>,
    set: &'a BTreeMap<String, String>,
    unset: &'a [String],
}

pub fn run(Session { context, console, .. }: &Session, args: &EnvArgs) -> Result<()> {
    let selector = match &args.package {
        Some(selector) => selector.clone(),
        None => horovod::default_package(context)?,
    };
    let stack = select::with_dependencies(context, select::to_use(context, &selector)?)?;
    let mut variables = modules::variables(context, &stack)?;
    if let Some(Consumer::Horovod) = args.consumer {
        horovod::add(context, &stack, &mut variables)?;
    }
    let script = if console.json { String::new() } else { variables.script(args.shell)? };
    console.print_result(
        || script,
        Document { prepend: &variables.prepend, set: &variables.set, unset: &variables.unset },
    )
}
