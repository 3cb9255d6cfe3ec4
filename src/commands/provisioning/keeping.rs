//! The commands that keep a store, and hand what it holds to others.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde_json::json;

use super::caching::{self, CacheCommand};
use super::exporting::{self, Format, Schema};
use super::flags::{CacheArgs, NetworkArgs};
use crate::base::error::{Error, Kind, Result};
use crate::base::text;
use crate::commands::{Console, Session};
use crate::config::{self, StackName};
use crate::install::{self, Context};

#[derive(Subcommand)]
pub enum Keeping {
    /// Find changed, missing and extra files, and libraries that no longer resolve
    #[command(after_help = "Example: buildhpc check openmpi --repair")]
    Check(CheckArgs),
    /// Take installs out of the store
    #[command(after_help = "Example: buildhpc remove openmpi@4.1")]
    Remove {
        /// PKG, PKG@VERSION, or an entry's full name
        #[arg(required = true)]
        packages: Vec<String>,
        /// Remove every build that a name matches
        #[arg(long)]
        all: bool,
    },
    /// Remove what nobody asked for and nothing needs
    #[command(after_help = "Example: buildhpc gc --old --dry-run")]
    Gc {
        /// Only say what would go
        #[arg(short = 'n', long)]
        dry_run: bool,
        /// Also remove builds that were asked for, unless a stack has them or can roll back to them
        #[arg(long)]
        old: bool,
    },
    /// Make current what was current before the last install
    #[command(after_help = "Example: buildhpc rollback --stack cuda12")]
    Rollback,
    /// Take builds away from users, modules and all, without deleting them
    #[command(after_help = "Example: buildhpc withdraw openmpi@5.0.7")]
    Withdraw {
        /// PKG, PKG@VERSION, or an entry's full name
        #[arg(required = true)]
        packages: Vec<String>,
        /// Give withdrawn builds back
        #[arg(long)]
        undo: bool,
    },
    /// Show or name the stack that modules and bare package names follow
    #[command(after_help = "Example: buildhpc default-stack prod")]
    DefaultStack { name: Option<StackName> },
    /// Make keys, and sign installs into a binary cache
    #[command(
        subcommand,
        after_help = "Example: buildhpc cache push /srv/cache --key ~/keys/site.key"
    )]
    Cache(CacheCommand),
    /// Print installs as a CycloneDX SBOM, or as Spack externals
    #[command(after_help = "Example: buildhpc export openmpi --format spack > packages.yaml")]
    Export {
        /// PKG, PKG@VERSION, or an entry's full name [default: all]
        packages: Vec<String>,
        #[arg(long, value_enum, default_value_t = Format::Cyclonedx)]
        format: Format,
    },
    /// Print the JSON Schema of buildhpc.toml or of recipes, for an editor
    #[command(after_help = "Example: buildhpc schema project > buildhpc.schema.json")]
    Schema { of: Schema },
}

#[derive(Args)]
pub struct CheckArgs {
    /// PKG, PKG@VERSION, or an entry's full name [default: all]
    packages: Vec<String>,
    /// Restore the files, from a binary cache or by building again
    #[arg(long)]
    repair: bool,
    /// Build again, and list the files that come out otherwise
    #[arg(long, requires = "packages", conflicts_with = "repair")]
    rebuild: bool,
    #[command(flatten)]
    network: NetworkArgs,
    #[command(flatten)]
    cache: CacheArgs,
}

impl Keeping {
    pub fn run(&self, session: &Session, console: &Console) -> Result<ExitCode> {
        let context = &session.context;
        if !matches!(self, Self::Cache(_) | Self::Export { .. } | Self::Schema { .. })
            && context.store.exists()?
        {
            context.store.adopt_permissions()?;
        }
        match self {
            Self::Check(args) => return check(session, console, args),
            Self::Remove { packages, all } => {
                let removed = install::remove::run(context, packages, *all)?;
                console.answer(
                    || removed.iter().map(|entry| format!("removed {entry}\n")).collect(),
                    || json!({ "removed": removed }),
                )?
            }
            Self::Gc { dry_run, old } => gc(context, console, *old, *dry_run)?,
            Self::Rollback => rollback(context, console)?,
            Self::Withdraw { packages, undo: false } => {
                let withdrawn = install::withdraw::run(context, packages)?;
                let text = || withdrawn.iter().map(|entry| format!("withdrew {entry}\n")).collect();
                console.answer(text, || json!({ "withdrawn": withdrawn }))?
            }
            Self::Withdraw { packages, undo: true } => {
                let restored = install::withdraw::undo(context, packages)?;
                let text = || restored.iter().map(|entry| format!("restored {entry}\n")).collect();
                console.answer(text, || json!({ "restored": restored }))?
            }
            Self::DefaultStack { name } => {
                name.iter().try_for_each(|name| install::default_stack::set(context, name))?;
                let default = context.store.default_stack()?;
                console.answer(|| format!("{default}\n"), || json!({ "default_stack": default }))?
            }
            Self::Cache(command) => caching::run(context, console, command)?,
            Self::Export { packages, format } => {
                exporting::export(context, console, packages, *format)?
            }
            Self::Schema { of } => exporting::schema(console, *of)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn check(session: &Session, console: &Console, args: &CheckArgs) -> Result<ExitCode> {
    let context = &session.context;
    let layer =
        || Ok::<_, Error>(args.network.layer().over(&args.cache.layer()).over(&session.layer()?));
    let (found, words) = match (args.repair, args.rebuild) {
        (true, _) => (
            install::check::repair(context, &args.packages, &layer()?)?,
            ["intact", "not repaired"],
        ),
        (_, true) => {
            let layer = config::PartialConfig { cache_only: None, ..layer()? };
            (
                install::check::rebuild(context, &args.packages, &layer)?,
                ["the same as a new build", "not the same as a new build"],
            )
        }
        _ => (install::check::run(context, &args.packages)?, ["intact", "damaged"]),
    };
    let is_sound = found.iter().all(|entry| entry.is_sound() || entry.repaired);
    console.answer(
        || found.iter().map(|entry| entry.text(words)).collect(),
        || json!({ "sound": is_sound, "entries": found }),
    )?;
    if found.is_empty() {
        context
            .observer
            .note(format!("nothing is installed in {}", context.store.root().display()));
    } else if !is_sound && !args.repair && !args.rebuild {
        context.observer.note("`buildhpc check --repair` restores the files".into());
    }
    Ok(if is_sound { ExitCode::SUCCESS } else { Kind::Failed.exit_code().into() })
}

fn gc(context: &Context, console: &Console, old: bool, dry_run: bool) -> Result<()> {
    let collected = install::gc::run(context, old, dry_run)?;
    let [removed, freed] =
        if dry_run { ["would remove", "would free"] } else { ["removed", "freed"] };
    let leftovers = collected.leftovers.iter().map(|path| path.display().to_string());
    let names = collected.removed.iter().map(ToString::to_string).chain(leftovers);
    let lines: String = names.map(|name| format!("{removed} {name}\n")).collect();
    let text = || match lines.is_empty() {
        true => "there is nothing to collect\n".into(),
        false => format!("{lines}{freed} {}\n", text::size(collected.bytes)),
    };
    console.answer(text, || json!({ "removed": collected.removed, "leftovers": collected.leftovers, "bytes": collected.bytes, "dry_run": dry_run }))
}

fn rollback(context: &Context, console: &Console) -> Result<()> {
    let [before, now] = install::rollback::run(context)?;
    let back = now.iter().filter(|(package, entry)| before.get(*package) != Some(entry));
    let back = back.map(|(package, entry)| format!("{package} is {entry} again\n"));
    let gone = before.keys().filter(|package| !now.contains_key(*package));
    let gone = gone.map(|package| format!("{package} is no longer in the stack\n"));
    let stack = context.store.target_stack()?;
    console.answer(
        || back.chain(gone).collect(),
        || json!({ "stack": stack, "before": before, "current": now }),
    )
}
