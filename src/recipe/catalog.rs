//! Finds recipes by name, the user's before the built-in ones, and reads only those that matter.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::schema::{Patch, Use};
use super::{Recipe, Texts, added_releases, validate};
use crate::base::assets::{self, Patches, Recipes};
use crate::base::error::{Error, Result};
use crate::base::name::PackageName;
use crate::base::toml_file::{TomlFile, read_text};
use crate::base::{files, text};

/// Far above real use; it bounds the depth of every walk over the graph.
const LONGEST_CHAIN: usize = 1000;

pub struct Catalog {
    folders: Vec<PathBuf>,
    locked: BTreeMap<PackageName, Texts>,
}

/// Some recipes and all that they can need. It holds no cycle.
#[derive(Default)]
pub struct RecipeSet {
    /// Each recipe and the length of the longest chain of needs below it.
    recipes: BTreeMap<PackageName, (Recipe, usize)>,
}

impl RecipeSet {
    pub fn get(&self, name: &PackageName) -> Option<&Recipe> {
        self.recipes.get(name).map(|(recipe, _)| recipe)
    }

    pub fn height(&self, name: &PackageName) -> usize {
        self.recipes.get(name).map_or(0, |(_, height)| *height)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Recipe> {
        self.recipes.values().map(|(recipe, _)| recipe)
    }

    /// These packages, and all that they can need.
    pub fn reachable_from<'a>(
        &'a self,
        roots: impl IntoIterator<Item = &'a PackageName>,
    ) -> BTreeSet<&'a PackageName> {
        let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(name) = pending.pop() {
            if found.insert(name) {
                pending.extend(self[name].possible_needs().map(|need| need.get_ref()));
            }
        }
        found
    }

    pub fn uses(&self, what: Use) -> bool {
        self.iter().any(|recipe| recipe.uses.contains(&what))
    }
}

impl std::ops::Index<&PackageName> for RecipeSet {
    type Output = Recipe;

    /// For a name that the set was made from, or that one of its recipes needs.
    fn index(&self, name: &PackageName) -> &Recipe {
        &self.recipes[name].0
    }
}

impl Catalog {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
            return Err(Error::refused(format!(
                "there is no folder of recipes at {}",
                missing.display()
            ))
            .hint("`--recipes` and BUILDHPC_RECIPES take a folder that holds NAME.toml files"));
        }
        Ok(Self { folders: folders.to_vec(), locked: BTreeMap::new() })
    }

    /// A lock's recipes win over the built-in ones, but not over the user's.
    pub fn with_locked(self, locked: BTreeMap<PackageName, Texts>) -> Self {
        Self { locked, ..self }
    }

    pub fn names(&self) -> BTreeSet<String> {
        let own = self.folders.iter().flat_map(|folder| files::children(folder));
        let all = own.map(|path| files::file_name(&path)).chain(Recipes::iter().map(String::from));
        let all = all.filter(|file| !file.ends_with(added_releases::SUFFIX));
        all.filter_map(|file| Some(file.strip_suffix(".toml")?.to_owned())).collect()
    }

    fn unknown(&self, name: &PackageName, error: Error) -> Error {
        error.hint(text::suggestion(name.as_str(), self.names().iter().map(String::as_str)))
    }

    pub fn load(&self, name: &PackageName) -> Result<Recipe> {
        self.find(name)?.ok_or_else(|| {
            self.unknown(name, Error::refused(format!("there is no recipe for `{name}`")))
        })
    }

    fn find(&self, name: &PackageName) -> Result<Option<Recipe>> {
        let file = format!("{name}.toml");
        let holding = |file: &str| self.folders.iter().find(|folder| folder.join(file).exists());
        let own = holding(&file);
        let locked = self.locked.get(name).filter(|_| own.is_none());
        let mut text = match (own, locked) {
            (Some(folder), _) => TomlFile::read(&folder.join(&file))?,
            (None, Some(locked)) => TomlFile::new(format!("locked {file}"), &locked.text),
            (None, None) => match assets::text::<Recipes>(&file) {
                Some(text) => TomlFile::new(format!("built-in {file}"), &text),
                None => return Ok(None),
            },
        };
        let releases = format!("{name}{}", added_releases::SUFFIX);
        if let Some(folder) = holding(&releases) {
            added_releases::append(&mut text, &TomlFile::read(&folder.join(&releases))?)?;
        }
        let mut recipe = Recipe::parse(text, own.cloned())?;
        if recipe.name() != name {
            let error = recipe
                .error(recipe.name.span(), format!("{file} calls its package `{}`", recipe.name()));
            return Err(
                error.hint("a recipe's file is named after its package: change one of them")
            );
        }
        validate::validate(&recipe)?;
        let text_of = |patch: &Patch| {
            let locked = locked.and_then(|locked| locked.patches.get(patch.file.get_ref()));
            locked.cloned().map_or_else(|| patch_text(&recipe, patch), Ok)
        };
        recipe.patch_texts = recipe.patches.iter().map(text_of).collect::<Result<_>>()?;
        Ok(Some(recipe))
    }

    pub fn load_with_needs<'a>(
        &self,
        roots: impl IntoIterator<Item = &'a PackageName>,
    ) -> Result<RecipeSet> {
        let mut set = RecipeSet::default();
        for root in roots {
            if set.get(root).is_none() {
                self.add(self.load(root)?, &mut Vec::new(), &mut set)?;
            }
        }
        Ok(set)
    }

    fn add(&self, recipe: Recipe, chain: &mut Vec<PackageName>, set: &mut RecipeSet) -> Result<()> {
        chain.push(recipe.name().clone());
        let mut height = 0;
        for need in recipe.possible_needs() {
            let name = need.get_ref();
            let refuse = |message: String| recipe.error(need.span(), message);
            if let Some(start) = chain.iter().position(|link| link == name) {
                let cycle: Vec<&str> =
                    chain[start..].iter().chain([name]).map(PackageName::as_str).collect();
                let error = refuse(format!(
                    "these packages need each other in a cycle: {}",
                    cycle.join(" -> ")
                ));
                return Err(error.hint("remove one of these needs"));
            }
            if chain.len() > LONGEST_CHAIN {
                return Err(refuse(format!(
                    "this chain of needs is more than {LONGEST_CHAIN} long"
                ))
                .hint("shorten it"));
            }
            if set.get(name).is_none() {
                let missing =
                    || self.unknown(name, refuse(format!("there is no recipe for `{name}`")));
                self.add(self.find(name)?.ok_or_else(missing)?, chain, set)?;
            }
            height = height.max(set.height(name) + 1);
        }
        chain.pop();
        set.recipes.insert(recipe.name().clone(), (recipe, height));
        Ok(())
    }
}

fn patch_text(recipe: &Recipe, patch: &Patch) -> Result<String> {
    let file = patch.file.get_ref();
    let refuse = |message: String| recipe.error(patch.file.span(), message);
    if !files::stays_inside(Path::new(file)) {
        return Err(refuse("this path leads out of the recipe's folder".into())
            .hint("keep patches beside the recipe"));
    }
    let mut beside = recipe
        .folder
        .iter()
        .flat_map(|folder| [folder.join(file), folder.join("patches").join(file)]);
    match beside.find(|path| path.is_file()) {
        Some(path) => read_text(&path),
        None => assets::text::<Patches>(file).ok_or_else(|| {
            refuse(format!("there is no patch `{file}`"))
                .hint("the path is taken from the recipe's own folder")
        }),
    }
}
