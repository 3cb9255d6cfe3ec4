//! `init`: a first `buildhpc.toml`, for this machine.

use std::path::Path;

use super::Context;
use super::order::Order;
use super::planner::{IfAbsent, PlanOptions, Planner};
use crate::base::error::{Error, Result};
use crate::base::fs::files;
use crate::config::CudaChoice;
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

/// The request is planned first, so that the file is known to work here.
pub fn run(context: &Context, order: &Order, file: &Path) -> Result<()> {
    let Order { request, layer, .. } = order;
    if file.symlink_metadata().is_ok() {
        return Err(Error::refused(format!("{} exists already", file.display()))
            .hint("edit it, or move it away first"));
    }
    let plan = Planner::new(context, request, IfAbsent::Refuse, PlanOptions::default())?.plan()?;
    let mut request = request.clone();
    if request.cuda == CudaChoice::Auto && request.rocm.is_none() {
        request.cuda = plan
            .toolchain
            .cuda
            .map_or(CudaChoice::Auto, |cuda| CudaChoice::Version(cuda.toolkit.version.series()));
    }
    let mut keys = Places { project: file.parent(), store: None }.request(&request);
    let recipes = context.dirs.recipes.iter().map(|dir| dir.display().to_string());
    let lists = [
        ("recipes", Vec::from_iter(recipes)),
        ("mirror", layer.mirrors.iter().map(ToString::to_string).collect()),
    ];
    keys.extend(
        lists
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(key, list)| (key.into(), list.into())),
    );
    let switches = [("offline", layer.offline), ("reachable", layer.reachable)];
    keys.extend(
        switches.into_iter().filter_map(|(key, switch)| Some((key.into(), switch?.into()))),
    );
    let packages = toml::Table::from_iter(keys.remove_entry("packages"));
    files::write_atomically(file, format!("{HEADING}{packages}{keys}{EXAMPLES}"))
}
