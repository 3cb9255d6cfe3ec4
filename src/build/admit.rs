//! What happens to staged files, whether they were built or came from a binary cache.

use std::path::Path;

use super::package::Job;
use super::{audit, checks};
use crate::base::error::{Error, Result};
use crate::base::lease::Lease;
use crate::store::cache::Archive;
use crate::store::{Making, Manifest, Staging, Withheld};

impl Job<'_> {
    pub fn unpack_from_cache(&self, archive: &Archive, lease: &Lease) -> Result<()> {
        let store = self.run.store;
        let staging =
            store.stage(&self.build.entry, &self.package.prefix, lease, self.run.observer)?;
        // With no job slot: those go to needs first, and the largest archive would start last.
        self.announce("unpack");
        archive.unpack(&staging.staged(), store.root())?;
        self.wait_for(
            self.package.needs.iter().filter(|need| !need.build_only).map(|need| &need.name),
        )?;
        self.admit(staging, archive.making(), |_| Ok(()))
    }

    /// `tidy` is given the folder that holds the files, before they are judged.
    pub fn admit(
        &self,
        staging: Staging,
        mut making: Making,
        tidy: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let (run, prefix) = (self.run, &self.package.prefix);
        self.begin("check")?;
        if let Some(again) = self.again() {
            tidy(&staging.staged())?;
            return (again.take)(&staging.staged(), making);
        }
        making.ignores_destdir |= !staging.staged().exists();
        staging.move_into_place()?;
        tidy(prefix)?;
        let manifest = Manifest::new(run.plan, self.package, self.build);
        audit::linkage(prefix, &manifest)?;
        checks::run_all(prefix, &manifest, Some(&self.log("check")))?;
        for need in manifest.needs.iter().filter_map(|need| need.entry.as_ref()) {
            if !run.store.has(need)? {
                return Err(Error::failed(format!(
                    "{need}, which it needs, was removed meanwhile"
                ))
                .hint("run the command again"));
            }
        }
        if run.settings.awaits_proof {
            run.store.withhold(&self.build.entry, Withheld::Unproved)?;
        } else {
            run.store.release(&self.build.entry)?;
        }
        if !self.package.requested {
            run.store.mark_unasked(&self.build.entry)?;
        }
        let provenance = run.materials.provenance.get(&self.build.entry).map_or("", String::as_str);
        staging.publish(&manifest, making, provenance, run.settings.jobs)
    }
}
