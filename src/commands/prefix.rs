//! `buildhpc prefix`

use std::path::Path;

use clap::Args;
use serde::Serialize;

use super::session::Session;
use crate::base::error::Result;
use crate::install::select;

#[derive(Args)]
pub struct PrefixArgs {
    /// PKG, PKG@VERSION, or a full name from `list`
    package: String,
}

#[derive(Serialize)]
struct Document<'a> {
    prefix: &'a Path,
}

pub fn run(session: &Session, args: &PrefixArgs) -> Result<()> {
    let prefix = select::to_use(&session.context, &args.package)?.prefix;
    session.console.print_result(|| format!("{}\n", prefix.display()), Document { prefix: &prefix })
}
