//! `buildhpc completions`

use clap::Args;
use clap_complete::Shell;
use serde::Serialize;

use super::console::Console;
use crate::base::error::Result;

#[derive(Args)]
pub struct CompletionsArgs {
    /// The shell to complete commands in
    shell: Shell,
}

#[derive(Serialize)]
struct Document<'a> {
    script: &'a str,
}

pub fn run(console: &Console, args: &CompletionsArgs, mut cli: clap::Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "buildhpc", &mut script);
    let script = String::from_utf8_lossy(&script);
    console.print_result(|| script.to_string(), Document { script: &script })
}
