//! `completions` and `man`, both made from the definitions that `--help` is.

use std::path::PathBuf;

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;
use serde_json::json;

use super::{Cli, Console};
use crate::base::error::{Error, Result};
use crate::config;

#[derive(Subcommand)]
pub enum Manual {
    /// Print the script that completes buildhpc's commands and flags in a shell
    #[command(after_help = "Example: buildhpc completions bash > buildhpc.bash")]
    Completions { shell: Shell },
    /// Write a man page for each command into a folder
    #[command(after_help = "Example: buildhpc man ~/.local/share/man/man1")]
    Man { dir: PathBuf },
}

impl Manual {
    pub fn run(&self, console: &Console) -> Result<()> {
        match self {
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Cli::command(), "buildhpc", &mut script);
                let script = String::from_utf8_lossy(&script);
                console.answer(|| script.to_string(), || json!({ "script": script }))
            }
            Self::Man { dir } => {
                let folder = config::absolute(dir)?;
                fs_err::create_dir_all(&folder)?;
                clap_mangen::generate_to(Cli::command(), &folder).map_err(|error| {
                    Error::from(error).context(format!("cannot write to {}", folder.display()))
                })?;
                console.answer(
                    || format!("wrote the man pages to {}\n", folder.display()),
                    || json!({ "folder": folder }),
                )
            }
        }
    }
}
