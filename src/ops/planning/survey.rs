//! The answers to the planner's questions, from the machine, the store, the lock and the caches.

use std::collections::BTreeMap;

use super::Planner;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::name::PackageName;
use crate::base::version::Version;
use crate::config::SourceChoice;
use crate::ops::{own_source, site_copies};
use crate::plan::{Access, EntryName, Pin, SiteCopy, Source, Survey};
use crate::recipe::Recipe;
use crate::store;

impl Survey for Planner<'_> {
    fn site_copies(&self, recipe: &Recipe) -> Result<Vec<SiteCopy>> {
        if let Some(pin) = self.locked_tool(recipe).filter(|_| self.trusts_locked_tools.get()) {
            return Ok(vec![SiteCopy {
                prefix: "/usr".into(),
                version: pin.version.clone(),
                bin: None,
                lib: None,
                cuda: None,
                features: BTreeMap::new(),
            }]);
        }
        if let Some(known) = self.site_copies.borrow().get(recipe.name()) {
            return Ok(known.clone());
        }
        let toolkit = self.toolchain.cuda.as_ref().map(|cuda| &cuda.toolkit);
        let copy =
            match self.request.site_choices.iter().rfind(|choice| choice.package == *recipe.name())
            {
                Some(choice) => {
                    Some(site_copies::given(self.context, recipe, &choice.prefix, toolkit)?)
                }
                None if self.for_another_host && !recipe.releases.is_empty() => None,
                None => site_copies::for_plan(self.context, recipe, &self.toolchain)?,
            };
        let copies = Vec::from_iter(copy);
        self.site_copies.borrow_mut().insert(recipe.name().clone(), copies.clone());
        Ok(copies)
    }

    fn own_source(&self, choice: &SourceChoice) -> Result<Source> {
        own_source::read(self.context, choice)
    }

    fn access(&self, source: &Source) -> Access {
        *self
            .access
            .borrow_mut()
            .entry(source.sha256)
            .or_insert_with(|| self.fetcher.access(source))
    }

    /// The lock's comes first. A cache's count too, so that a node with no sources chooses those.
    fn installed_sources(&self, name: &PackageName, version: &Version) -> Vec<Digest> {
        let builds = store::builds_among(&self.entries, name).unwrap_or_default();
        let sources = builds
            .into_iter()
            .filter(|build| build.manifest.version == *version)
            .map(|build| build.manifest.source);
        let cached = self.guidance.caches.iter().flat_map(|caches| caches.builds_of(name));
        let pin = self.pin(name).filter(|pin| pin.version.as_ref() == Some(version));
        pin.and_then(|pin| pin.source)
            .into_iter()
            .chain(sources)
            .chain(cached.filter(|build| build.version == *version).map(|build| build.source))
            .filter(|digest| self.access.borrow().get(digest) != Some(&Access::Impossible))
            .collect()
    }

    fn pin(&self, name: &PackageName) -> Option<&Pin> {
        self.guidance.pins.get(name)
    }

    fn is_cached(&self, entry: &EntryName) -> bool {
        self.guidance.caches.is_some_and(|caches| caches.has(entry, self.context.observer))
    }

    fn is_installed(&self, entry: &EntryName) -> bool {
        !self.for_another_host
            && self.guidance.absent != Some(entry)
            && self.context.store.has(entry)
    }
}
