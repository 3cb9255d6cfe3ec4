//! Finds which of the user's settings make a run fail, by running it again without them.

use std::ffi::OsStr;
use std::path::Path;

use crate::base::error::Result;
use crate::base::process::Environment;
use crate::base::text;
use crate::checks::{Blame, Failure};
use crate::mpi;

/// Prefixes of the variables that tune any program, beside those of the MPIs and fabrics.
/// `CUDA_VISIBLE_DEVICES` is not among them: without it, a run would take other jobs' GPUs.
const TUNING: [&str; 2] = ["HWLOC_", "LD_PRELOAD"];
/// A working stack may need these, so they are removed only if removing the others does not help.
const SEARCH_PATHS: [&str; 5] =
    ["LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "GCC_EXEC_PREFIX"];

/// Blames the environment if the run passes without the user's settings, and names those that
/// matter. `passes` repeats the run in the environment that it is given.
pub(super) fn examine(
    failure: Failure,
    environment: &Environment,
    mut passes: impl FnMut(Environment) -> Result<bool>,
) -> Result<Failure> {
    let names = || environment.keys().filter_map(|name| name.to_str());
    let tuning = [mpi::user_settings(|settings| settings.tuning), TUNING.into()].concat();
    let mut suspects: Vec<&str> =
        names().filter(|name| tuning.iter().any(|start| name.starts_with(start))).collect();
    if !files_in_home(environment).is_empty() {
        suspects.push("HOME");
    }
    if suspects.is_empty() || !passes(without(environment, &suspects))? {
        let known =
            [mpi::user_settings(|settings| settings.search_paths), SEARCH_PATHS.into()].concat();
        let search_paths: Vec<&str> = names().filter(|name| known.contains(name)).collect();
        suspects.extend(&search_paths);
        if search_paths.is_empty() || !passes(without(environment, &suspects))? {
            return Ok(failure);
        }
    }
    tracing::debug!("the run passes without {suspects:?}; finding which of them matter");
    let culprits = narrow(&suspects, &[], &mut |names| passes(without(environment, names)))?;
    if culprits.is_empty() {
        let detail = format!("{}; it passed when it was run again", failure.detail);
        return Ok(Failure { detail, ..failure });
    }
    let settings = text::list(culprits.iter().map(|name| describe(environment, name)));
    let fix = match &failure.fix {
        Some(fix) if failure.blame == Blame::Environment => fix.clone(),
        _ => format!("remove or correct {settings}"),
    };
    Ok(failure.caused_by(Blame::Environment, format!("it passes without {settings}"), fix))
}

/// The suspects that cannot be put back. The run is known to pass without `suspects` and `removed`.
/// Halving keeps the runs few where a site sets dozens of variables.
fn narrow<'a>(
    suspects: &[&'a str],
    removed: &[&'a str],
    passes_without: &mut impl FnMut(&[&str]) -> Result<bool>,
) -> Result<Vec<&'a str>> {
    if passes_without(removed)? {
        return Ok(Vec::new());
    }
    if suspects.len() < 2 {
        return Ok(suspects.to_vec());
    }
    let (first, second) = suspects.split_at(suspects.len() / 2);
    let mut culprits = narrow(first, &[removed, second].concat(), passes_without)?;
    culprits.extend(narrow(second, &[removed, &culprits].concat(), passes_without)?);
    Ok(culprits)
}

fn without(environment: &Environment, names: &[&str]) -> Environment {
    let mut environment = environment.clone();
    for name in names {
        if *name == "HOME" {
            // With no HOME at all, Open MPI would find the files through the password database.
            environment.insert("HOME".into(), "/".into());
        } else {
            environment.remove(OsStr::new(name));
        }
    }
    environment
}

fn files_in_home(environment: &Environment) -> Vec<String> {
    let Some(home) = environment.get(OsStr::new("HOME")) else { return Vec::new() };
    let files = mpi::user_settings(|settings| settings.files);
    let present = files.iter().filter(|file| Path::new(home).join(file).is_file());
    present.map(|file| format!("~/{file}")).collect()
}

fn describe(environment: &Environment, name: &str) -> String {
    match environment.get(OsStr::new(name)) {
        Some(value) if name != "HOME" => format!("{name}={}", value.display()),
        _ => files_in_home(environment).join(" and "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn examined(passes: impl Fn(&dyn Fn(&str) -> bool) -> bool) -> Failure {
        let names = ["LD_LIBRARY_PATH", "FI_A", "FI_B", "PATH", "NCCL_A", "NCCL_B", "NCCL_C"];
        let environment = names.map(|name| (name.into(), "1".into())).into();
        let run = |tried: Environment| Ok(passes(&|name| tried.contains_key(OsStr::new(name))));
        examine(Failure::plain(Blame::Package, "it failed"), &environment, run).unwrap()
    }

    #[test]
    fn only_the_settings_that_matter_are_named() {
        let two = examined(|has| has("LD_LIBRARY_PATH") && !has("FI_B") && !has("NCCL_C"));
        assert_eq!(two.detail, "it failed; it passes without FI_B=1, NCCL_C=1");
        let path = examined(|has| !has("LD_LIBRARY_PATH"));
        assert_eq!(path.detail, "it failed; it passes without LD_LIBRARY_PATH=1");
        assert_eq!([two.blame, path.blame], [Blame::Environment; 2]);
    }

    #[test]
    fn settings_are_not_blamed_for_a_constant_or_an_intermittent_failure() {
        assert_eq!([examined(|_| false).blame, examined(|_| true).blame], [Blame::Package; 2]);
    }
}
