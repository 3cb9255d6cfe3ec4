//! `buildhpc man`

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::console::Console;
use super::flags::Force;
use crate::base::error::Result;
use crate::base::fs::files;
use crate::base::fs::output_file::{self, OutputKind};
use crate::config;

const MAN_PAGE: OutputKind = OutputKind {
    name: "a man page",
    is_one: |head, _| output_file::contains(head, ".TH buildhpc"),
};

#[derive(Args)]
pub struct ManArgs {
    /// The directory to write the pages to
    dir: PathBuf,
    #[command(flatten)]
    force: Force,
}

#[derive(Serialize)]
struct Document<'a> {
    folder: &'a Path,
}

pub fn run(console: &Console, args: &ManArgs, cli: clap::Command) -> Result<()> {
    let (dir, scratch) = (config::absolute(&args.dir)?, tempfile::tempdir()?);
    clap_mangen::generate_to(cli, scratch.path())?;
    let drafts = files::list(scratch.path())?;
    let output = |draft: &PathBuf| args.force.output(&dir.join(files::file_name(draft)), MAN_PAGE);
    let pages = drafts.iter().map(output).collect::<Result<Vec<_>>>()?;
    for (page, draft) in pages.iter().zip(&drafts) {
        page.write(fs_err::read(draft)?)?;
    }
    console.print_result(
        || format!("wrote the man pages to {}\n", dir.display()),
        Document { folder: &dir },
    )
}
