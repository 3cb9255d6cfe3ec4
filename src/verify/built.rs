//! The `built` level: each recipe's checks pass, and every library resolves to the intended file.

use super::Subject;
use super::ledger::Ledger;
use crate::base::error::Result;
use crate::base::{interrupt, parallel, text};
use crate::build::{audit, checks};
use crate::config::Level;
use crate::host::limits;
use crate::store::Installed;

pub(super) fn check(subject: &Subject, ledger: &mut Ledger) -> Result<()> {
    let examine = |Installed { prefix, manifest, .. }: &Installed| {
        checks::run_all(prefix, manifest, None).and_then(|()| audit::linkage(prefix, manifest))
    };
    let results = parallel::map(&subject.entries, limits::cpus(), examine);
    interrupt::check()?;
    for (Installed { manifest, .. }, result) in subject.entries.iter().zip(results) {
        let name = format!("built: {}", manifest.name);
        ledger.on_trial = Some(manifest.name.clone());
        ledger.libraries.insert(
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
                ledger.pass(
                    &name,
                    Level::Built,
                    format!("{checks}{code}; the libraries of {files} files resolve"),
                );
                ledger.shown.push(Level::Built);
            }
            Err(error) => ledger.fail(&name, Level::Built, error.into()),
        }
    }
    Ok(())
}
