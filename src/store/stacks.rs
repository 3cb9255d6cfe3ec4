//! Which builds a stack's bare package names stand for, and which they stood for before.
//!
//! A generation is a folder of links, one for each package. `stacks/NAME` is a link to one of
//! them, so a single rename switches every package at once. `current/PKG` leads through the
//! default stack; a store from before generations has its links there, and nowhere else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Installed, Store};
use crate::base::error::{Error, Result};
use crate::base::event::Observer;
use crate::base::files;
use crate::config::StackName;

const CURRENT: &str = "current";
const STACKS: &str = "stacks";
const GENERATIONS: &str = "generations";
const PREVIOUS: &str = ".previous";

/// Each package's name, and its entry's.
pub type Selection = BTreeMap<String, String>;

fn selection_in(folder: &Path) -> Selection {
    let link =
        |path: PathBuf| Some((files::file_name(&path), files::file_name(&path.read_link().ok()?)));
    files::children(folder)
        .into_iter()
        .filter_map(link)
        .filter(|(name, _)| !name.starts_with('.'))
        .collect()
}

impl Store {
    pub fn stack(&self) -> &StackName {
        &self.stack
    }

    fn active(&self, stack: &StackName) -> PathBuf {
        let link = self.root.join(STACKS).join(stack.as_str());
        if stack.is_default() && !link.is_symlink() { self.root.join(CURRENT) } else { link }
    }

    pub fn stack_names(&self) -> Vec<StackName> {
        let named = files::children(&self.root.join(STACKS)).into_iter();
        let mut names: Vec<StackName> =
            named.filter_map(|link| files::file_name(&link).parse().ok()).collect();
        if !names.contains(&StackName::default())
            && !self.selection(&StackName::default()).is_empty()
        {
            names.push(StackName::default());
        }
        names
    }

    pub fn selection(&self, stack: &StackName) -> Selection {
        selection_in(&self.active(stack))
    }

    /// What `roll_back` would bring back.
    pub fn previous_selection(&self, stack: &StackName) -> Selection {
        selection_in(&self.active(stack).join(PREVIOUS))
    }

    /// The build that a bare package name stands for.
    pub fn is_current(&self, installed: &Installed) -> bool {
        let link = self.active(&self.stack).join(installed.manifest.name.as_str()).read_link();
        link.is_ok_and(|target| target.ends_with(&installed.manifest.entry))
    }

    /// Makes these builds current together. With `alone`, the stack then holds nothing else.
    pub fn switch(&self, builds: &[Installed], alone: bool, observer: &dyn Observer) -> Result<()> {
        let wanted = || {
            let mut selection = if alone { Selection::new() } else { self.selection(&self.stack) };
            selection.extend(
                builds.iter().map(|b| (b.manifest.name.to_string(), b.manifest.entry.to_string())),
            );
            Some(selection).filter(|selection| *selection != self.selection(&self.stack))
        };
        if wanted().is_none() && self.lagging_links().is_empty() {
            return Ok(());
        }
        let _lease = self.brief_lease(STACKS, observer)?;
        let Some(selection) = wanted() else { return self.update_current() };
        let (active, before) = (self.active(&self.stack), self.selection(&self.stack));
        let previous = match active.read_link() {
            Ok(generation) => Some(files::file_name(&generation)),
            Err(_) if before.is_empty() => None,
            Err(_) => Some(self.new_generation(&before, None)?),
        };
        self.activate(&self.new_generation(&selection, previous)?)
    }

    /// Undoes the stack's last switch.
    pub fn roll_back(&self, observer: &dyn Observer) -> Result<()> {
        let nothing = || {
            Error::refused(format!("the stack `{}` has no earlier state to go back to", self.stack))
                .hint(
                    match self
                        .stack_names()
                        .iter()
                        .filter(|name| **name != self.stack)
                        .collect::<Vec<_>>()
                    {
                        others if others.is_empty() => {
                            "`buildhpc list` shows the builds, and `install` makes one current"
                                .into()
                        }
                        others => format!(
                            "name a stack with `--stack`: {}",
                            crate::base::text::list(others)
                        ),
                    },
                )
        };
        let previous =
            || self.active(&self.stack).join(PREVIOUS).read_link().map_err(|_| nothing());
        previous()?;
        let _lease = self.brief_lease(STACKS, observer)?;
        let now = self.selection(&self.stack);
        for (package, entry) in self.previous_selection(&self.stack) {
            if now.contains_key(&package) && !self.holds(&entry) {
                return Err(Error::refused(format!(
                    "{entry}, which it would go back to, has been removed"
                ))
                .hint("install that build again, from its lock or with its flags"));
            }
        }
        self.activate(&files::file_name(&previous()?))
    }

    pub fn holds(&self, entry: &str) -> bool {
        super::manifest::path(&self.root.join(entry)).is_file()
    }

    fn new_generation(&self, selection: &Selection, previous: Option<String>) -> Result<String> {
        let all = self.root.join(GENERATIONS).join(self.stack.as_str());
        let numbers = files::children(&all)
            .into_iter()
            .filter_map(|path| files::file_name(&path).parse::<u64>().ok());
        let number = numbers.max().unwrap_or(0).saturating_add(1).to_string();
        let folder = all.join(&number);
        fs_err::create_dir_all(&folder)?;
        for (package, entry) in selection {
            fs_err::os::unix::fs::symlink(Path::new("../../..").join(entry), folder.join(package))?;
        }
        if let Some(previous) = previous {
            fs_err::os::unix::fs::symlink(Path::new("..").join(previous), folder.join(PREVIOUS))?;
        }
        Ok(number)
    }

    fn activate(&self, generation: &str) -> Result<()> {
        let stack = self.stack.as_str();
        let target = Path::new("..").join(GENERATIONS).join(stack).join(generation);
        files::replace_link(&self.root.join(STACKS).join(stack), &target)?;
        self.drop_dead_links(&self.root.join(STACKS).join(stack))?;
        self.update_current()
    }

    /// The links in `current` that do not lead through the default stack yet, and where they should.
    fn lagging_links(&self) -> Vec<(PathBuf, PathBuf)> {
        let default = Path::new(STACKS).join(StackName::default().as_str());
        let link = |package: String| {
            (self.root.join(CURRENT).join(&package), Path::new("..").join(&default).join(package))
        };
        let links = selection_in(&self.root.join(&default)).into_keys().map(link);
        links.filter(|(link, target)| link.read_link().ok().as_ref() != Some(target)).collect()
    }

    fn update_current(&self) -> Result<()> {
        for (link, target) in self.lagging_links() {
            files::replace_link(&link, &target)?;
        }
        self.drop_dead_links(&self.root.join(CURRENT))
    }

    fn drop_dead_links(&self, folder: &Path) -> Result<()> {
        let links = selection_in(folder).into_keys().map(|package| folder.join(package));
        Ok(links.filter(|link| !link.exists()).try_for_each(fs_err::remove_file)?)
    }

    /// Takes a build out of every stack.
    pub(super) fn withdraw(&self, installed: &Installed, observer: &dyn Observer) -> Result<()> {
        let (package, entry) =
            (installed.manifest.name.as_str(), installed.manifest.entry.as_str());
        let _lease = self.brief_lease(STACKS, observer)?;
        for stack in self.stack_names() {
            if self.selection(&stack).get(package).is_some_and(|current| current == entry) {
                fs_err::remove_file(self.active(&stack).join(package))?;
            }
        }
        self.drop_dead_links(&self.root.join(CURRENT))
    }

    /// Forgets the stacks of which no build is left, now or to go back to.
    pub(super) fn forget_empty_stacks(&self, observer: &dyn Observer) -> Result<()> {
        let _lease = self.brief_lease(STACKS, observer)?;
        for all in files::children(&self.root.join(GENERATIONS)) {
            let generations = files::children(&all);
            if !generations
                .iter()
                .flat_map(|folder| selection_in(folder).into_values())
                .any(|entry| self.holds(&entry))
            {
                let _ = std::fs::remove_file(self.root.join(STACKS).join(files::file_name(&all)));
                files::remove_tree(&all)?;
            }
        }
        Ok(())
    }
}
