//! `completions` and `man`, both made from the definitions that `--help` is.

use std::path::PathBuf;

use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;
use serde_json::json;

use super::args::Force;
use super::{Cli, Console};
use crate::base::error::Result;
use crate::base::fs::files;
use crate::base::fs::output_file::{self, OutputKind};
use crate::config;

const MAN_PAGE: OutputKind = OutputKind {
    name: "a man page",
    is_one: |head, _| output_file::contains(head, ".TH buildhpc"),
};

#[derive(Subcommand)]
pub enum Manual {
    /// Print the script that completes buildhpc's commands and flags in a shell
    #[command(after_help = "Example: buildhpc completions bash > buildhpc.bash")]
    Completions { shell: Shell },
    /// Write a man page for each command into a directory
    #[command(after_help = "Example: buildhpc man ~/.local/share/man/man1")]
    Man {
        dir: PathBuf,
        #[command(flatten)]
        force: Force,
    },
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
            Self::Man { dir, force } => {
                let (dir, scratch) = (config::absolute(dir)?, tempfile::tempdir()?);
                clap_mangen::generate_to(Cli::command(), scratch.path())?;
                let drafts = files::list(scratch.path())?;
                let output =
                    |draft: &PathBuf| force.output(&dir.join(files::file_name(draft)), MAN_PAGE);
                let pages = drafts.iter().map(output).collect::<Result<Vec<_>>>()?;
                for (page, draft) in pages.iter().zip(&drafts) {
                    page.write(fs_err::read(draft)?)?;
                }
                console.answer(
                    || format!("wrote the man pages to {}\n", dir.display()),
                    || json!({ "folder": dir }),
                )
            }
        }
    }
}
