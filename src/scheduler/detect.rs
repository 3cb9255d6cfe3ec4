//! Which batch scheduler runs this cluster. Its daemons are never asked: they can be slow.

use tracing::debug;

use super::interface::Signs;
use super::query::variable;
use super::{registry, unsupported};
use crate::base::error::{Error, Result};
use crate::config::SchedulerName;
use crate::host::{Host, installation};

pub struct Detected {
    /// The scheduler's name in messages.
    pub name: &'static str,
    /// The job that this process is in.
    pub job: Option<String>,
}

/// The signs of every scheduler, supported or not, with the weakest last.
pub(super) fn all_signs() -> Vec<&'static Signs> {
    let mut all: Vec<&Signs> = registry::all().map(|scheduler| scheduler.signs()).collect();
    all.push(&unsupported::LSF);
    all.sort_by_key(|signs| signs.id_variable_is_generic);
    all
}

/// The scheduler whose job we are in, else the one that is installed.
pub fn detect(host: &Host) -> Option<Detected> {
    let is_installed =
        |signs: &Signs| variable(signs.site_variable).is_some() || has_program(host, signs.program);
    let all = all_signs();
    for signs in &all {
        let Some(job) = variable(signs.id_variable) else { continue };
        if !signs.id_variable_is_generic || is_installed(signs) {
            debug!("the scheduler is {}: {} is {job}", signs.title, signs.id_variable);
            return Some(Detected { name: signs.title, job: Some(job) });
        }
        debug!("{} is ignored: {} is not installed", signs.id_variable, signs.title);
    }
    let Some(signs) = all.into_iter().find(|signs| is_installed(signs)) else {
        debug!("found no scheduler's variables or programs");
        return None;
    };
    debug!("the scheduler is {}: found {} or {}", signs.title, signs.site_variable, signs.program);
    Some(Detected { name: signs.title, job: None })
}

/// The scheduler of this cluster, if it is one that can be built for and submitted to.
pub fn found(host: &Host) -> Option<SchedulerName> {
    let title = detect(host)?.name;
    SchedulerName::all().find(|name| registry::named(*name).signs().title == title)
}

/// The scheduler that the user asked for, else the one that is found.
pub fn require(host: &Host, asked: Option<SchedulerName>) -> Result<SchedulerName> {
    asked.or_else(|| found(host)).ok_or_else(|| {
        let titles = registry::all().map(|scheduler| scheduler.signs().title.to_string());
        let flags = SchedulerName::all().map(|name| match name.index() {
            0 => format!("`--scheduler {name}`"),
            _ => format!("`{name}`"),
        });
        Error::refused(format!("found no {} here", one_of(titles.collect())))
            .hint(format!("load the scheduler's module, or name it: {}", one_of(flags.collect())))
    })
}

/// `a, b or c`
fn one_of(mut words: Vec<String>) -> String {
    let last = words.pop().unwrap_or_default();
    format!("{} or {last}", words.join(", "))
}

/// A submit program that is here, but that several schedulers have, so that it identifies none.
pub fn ambiguous_program(host: &Host) -> Option<&'static str> {
    registry::all()
        .filter(|scheduler| scheduler.syntax().submit_program != scheduler.signs().program)
        .map(|scheduler| scheduler.syntax().submit_program)
        .find(|program| has_program(host, program))
}

/// The variables that a support bundle may hold. A name that ends in `_` is a prefix.
pub fn reported_variables() -> impl Iterator<Item = &'static str> {
    all_signs().into_iter().flat_map(|signs| signs.reported_variables).copied()
}

fn has_program(host: &Host, name: &str) -> bool {
    !installation::programs_named(host, name).is_empty()
}
