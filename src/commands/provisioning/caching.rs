//! `cache keygen` and `cache push`.

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;

use crate::base::error::{Error, Result};
use crate::commands::Console;
use crate::commands::args::Force;
use crate::config;
use crate::install::{self, Context};
use crate::store::cache;

#[derive(Subcommand)]
pub enum CacheCommand {
    /// Write a secret key to FILE, and its public half to FILE.pub
    #[command(after_help = "Example: buildhpc cache keygen ~/keys/site.key")]
    Keygen { file: PathBuf },
    /// Sign installs, with all that they need, into a directory
    #[command(after_help = "Example: buildhpc cache push /srv/cache openmpi --key ~/keys/site.key")]
    Push {
        dir: PathBuf,
        /// PKG, PKG@VERSION, or an entry's full name [default: all]
        packages: Vec<String>,
        /// The secret key
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        #[command(flatten)]
        force: Force,
    },
}

pub fn run(context: &Context, console: &Console, command: &CacheCommand) -> Result<()> {
    match command {
        CacheCommand::Keygen { file } => {
            let secret = config::absolute(file)?;
            let public = install::push::generate_key(context, &secret)?;
            console.answer(
                || {
                    format!(
                        "wrote {}, which is to be kept secret, and {}, for `--trust`\n",
                        secret.display(),
                        public.display()
                    )
                },
                || json!({ "secret_key": secret, "public_key": public }),
            )
        }
        CacheCommand::Push { dir, packages, key, force } => {
            if dir.to_string_lossy().contains("://") {
                return Err(Error::refused("a cache is pushed to a directory, not to a URL").hint(
                    "push to the directory that the web server serves, or copy the directory there",
                ));
            }
            let dir = config::absolute(dir)?;
            let pushed = install::push::run(
                context,
                &dir,
                packages,
                &config::absolute(key)?,
                force.overwrite(),
            )?;
            let line = |pushed: &cache::Pushed| {
                format!(
                    "{} {}\n",
                    if pushed.is_new { "pushed" } else { "already there:" },
                    pushed.description.entry
                )
            };
            let entry = |pushed: &cache::Pushed| json!({ "name": pushed.description.name, "entry": pushed.description.entry, "room": pushed.description.room, "new": pushed.is_new });
            console.answer(|| pushed.iter().map(line).collect(), || json!({ "cache": dir, "packages": pushed.iter().map(entry).collect::<Vec<_>>() }))
        }
    }
}
