//! `mirror`: gathers a plan's sources, and those of the build tools that another host may lack.

use std::path::Path;

use super::Context;
use super::planning::{IfAbsent, Planner};
use crate::base::error::Result;
use crate::config::Request;
use crate::plan::Plan;
use crate::source::mirror;

pub fn run(context: &Context, request: &Request, folder: &Path) -> Result<Plan> {
    let planner = Planner::new(context, request, IfAbsent::Assume)?;
    let plan = planner.plan()?;
    plan.notes.iter().for_each(|note| context.observer.note(note.clone()));
    let (plan, downloads) = planner.fetch(plan)?;
    let sources = plan.to_build().map(|(_, build)| &build.source);
    mirror::add(
        folder,
        sources.filter_map(|source| Some((source, downloads.get(&source.sha256)?.as_path()))),
    )?;
    Ok(plan)
}
