//! The `built` level: each recipe's checks pass, and every library resolves to the intended file.

use super::results::Results;
use super::{Cuda, VerifyContext, blame, driver};
use crate::base::error::Result;
use crate::base::process::interrupt;
use crate::base::{parallel, text};
use crate::build::{audit, checks};
use crate::config::Level;
use crate::host::limits;
use crate::store::Installed;

pub(super) fn check(context: &VerifyContext, results: &mut Results) -> Result<()> {
    let subject = context.subject;
    let examine = |Installed { prefix, manifest, .. }: &Installed| {
        // The programs of a CUDA build, such as ucx_info, call the driver.
        if manifest.cuda.is_some()
            && !matches!(subject.cuda, Cuda::Declined)
            && let Some(failure) = driver::silence(context)
        {
            return Err(failure);
        }
        let result =
            checks::run_all(prefix, manifest, None).and_then(|()| audit::linkage(prefix, manifest));
        result.map_err(|error| blame::of_error(context, error))
    };
    let outcomes = parallel::map(&subject.entries, limits::cpus(), examine);
    interrupt::check()?;
    for (Installed { manifest, .. }, result) in subject.entries.iter().zip(outcomes) {
        let name = format!("built: {}", manifest.name);
        results.libraries.insert(
            manifest.name.to_string(),
            format!("{} ({})", manifest.version, manifest.hash.short()),
        );
        match result {
            Ok(files) => {
                let shown =
                    text::list(manifest.checks.iter().filter_map(|check| check.shows.as_ref()));
                let checks = if shown.is_empty() {
                    format!("{} checks", manifest.checks.len())
                } else {
                    shown
                };
                let code = match manifest.gpu_code.is_empty() {
                    true => String::new(),
                    false => format!("; code for {}", text::list(checks::gpu_targets(manifest))),
                };
                results.pass(
                    &name,
                    Level::Built,
                    format!("{checks}{code}; the libraries of {files} files resolve"),
                );
                results.shown.push(Level::Built);
            }
            Err(failure) => {
                results.fail_package(Some(manifest.name.clone()), &name, Level::Built, failure)
            }
        }
    }
    Ok(())
}
