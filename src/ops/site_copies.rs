//! Looks for the site's own copies of a package, as its recipe's `[site]` describes them.

use std::path::{Path, PathBuf};

use super::{Context, version_cache};
use crate::base::error::{Error, Result};
use crate::base::version::Version;
use crate::base::{elf, files};
use crate::host::toolkit::Toolkit;
use crate::host::{self, installation};
use crate::plan::SiteCopy;
use crate::recipe::Recipe;
use crate::recipe::schema::{Site, Template};

/// The copy that the user gave with `--use`.
pub fn given(
    context: &Context,
    recipe: &Recipe,
    prefix: &Path,
    toolkit: Option<&Toolkit>,
) -> Result<SiteCopy> {
    let name = recipe.name();
    let refuse =
        |why: String| Error::refused(format!("`--use {name}={}`: {why}", prefix.display()));
    let Some(site) = recipe.site.as_ref().filter(|_| prefix.is_dir()) else {
        let existing = |folders: &[&str]| {
            folders.iter().map(|name| prefix.join(name)).find(|folder| folder.is_dir())
        };
        let copy = SiteCopy {
            prefix: prefix.to_owned(),
            version: None,
            bin: existing(&["bin"]),
            lib: existing(&["lib", "lib64"]),
            cuda: None,
        };
        return if prefix.is_dir() {
            Ok(copy)
        } else {
            Err(refuse("there is no such folder".into())
                .hint("give the folder that holds its include and lib"))
        };
    };
    let copy = at(context, recipe, site, prefix)?.ok_or_else(|| {
        let wanted = [("include", &site.header), ("lib", &site.library), ("bin", &site.program)];
        let wanted = wanted
            .into_iter()
            .filter_map(|(folder, file)| Some(format!("{folder}/{}", file.as_ref()?)));
        refuse(format!("{name} is not there")).hint(format!(
            "give the folder that holds {}",
            wanted.collect::<Vec<_>>().join(" and ")
        ))
    })?;
    match misfit(&copy, toolkit) {
        Some(why) => {
            Err(refuse(why).hint("give a copy made for this toolkit, or leave `--use` out"))
        }
        None => Ok(copy),
    }
}

/// The first copy that fits the toolkit: from the shell's variables, the toolkit, then the system.
pub fn find(
    context: &Context,
    recipe: &Recipe,
    toolkit: Option<&Toolkit>,
) -> Result<Option<SiteCopy>> {
    let Some(site) = &recipe.site else { return Ok(None) };
    let mut prefixes: Vec<PathBuf> =
        site.variables.iter().flat_map(|variable| host::folders_in(variable)).collect();
    if site.cuda.is_some() {
        prefixes.extend(toolkit.map(|toolkit| toolkit.root.clone()));
    }
    prefixes.extend(
        site.folders.iter().flat_map(|pattern| context.host.matching(pattern).into_iter().rev()),
    );
    match &site.program {
        Some(program) => {
            let programs = installation::programs_named(&context.host, program);
            prefixes.extend(
                programs.iter().filter_map(|program| Some(program.parent()?.parent()?.to_owned())),
            );
        }
        None => prefixes.extend(installation::library_prefixes(&context.host)),
    }
    // A cache's or a store's own copy on PATH is not the site's.
    prefixes.retain(|prefix| {
        !prefix.starts_with(context.store.root())
            || toolkit.is_some_and(|toolkit| toolkit.root == *prefix)
    });
    prefixes.dedup();
    for prefix in prefixes {
        let Some(copy) = at(context, recipe, site, &prefix)? else { continue };
        match misfit(&copy, toolkit) {
            Some(why) => context.observer.note(format!(
                "the {} in {} is not used: {why}",
                recipe.name(),
                prefix.display()
            )),
            None => return Ok(Some(copy)),
        }
    }
    Ok(None)
}

/// Within one major version, CUDA's libraries mix.
fn misfit(copy: &SiteCopy, toolkit: Option<&Toolkit>) -> Option<String> {
    let built_for = copy.cuda.as_ref()?;
    match toolkit {
        Some(toolkit) if toolkit.version.major() == built_for.major() => None,
        Some(toolkit) => {
            Some(format!("it was built for CUDA {built_for}, not {}", toolkit.version.series()))
        }
        None => Some(format!("it was built for CUDA {built_for}, and this plan has no toolkit")),
    }
}

fn at(context: &Context, recipe: &Recipe, site: &Site, prefix: &Path) -> Result<Option<SiteCopy>> {
    let header = site.header.as_ref().map(|header| prefix.join("include").join(header));
    let program = site.program.as_ref().map(|program| prefix.join("bin").join(program));
    let mut names = site.library.iter().chain(&site.library_aliases);
    let library = names.find_map(|library| installation::library_in(prefix, library));
    if header.iter().chain(&program).any(|file| !file.is_file())
        || library.is_some() != site.library.is_some()
    {
        return Ok(None);
    }
    let version = if site.version.is_empty() {
        library.as_deref().and_then(version_in_file_name)
    } else {
        let from_program =
            || version_cache::version_text(program.as_ref()?, &context.folders.cache);
        let text = header.as_deref().and_then(host::read_trimmed).or_else(from_program);
        // A program that cannot say its version is broken.
        let Some(text) = text else { return Ok(None) };
        version_by(recipe, &site.version, text.as_bytes())?
    };
    let strings = library.as_deref().filter(|_| site.cuda.is_some()).and_then(elf::constants);
    Ok(Some(SiteCopy {
        prefix: prefix.to_owned(),
        version,
        bin: program.and_then(|program| Some(program.parent()?.to_owned())),
        lib: library.and_then(|library| Some(library.parent()?.to_owned())),
        cuda: version_by(recipe, site.cuda.as_slice(), &strings.unwrap_or_default())?,
    }))
}

/// `1.14.44.0`, where libibverbs.so leads to libibverbs.so.1.14.44.0.
fn version_in_file_name(library: &Path) -> Option<Version> {
    files::file_name(&library.canonicalize().ok()?).split_once(".so.")?.1.parse().ok()
}

fn version_by(recipe: &Recipe, patterns: &[Template], text: &[u8]) -> Result<Option<Version>> {
    let mut parts = Vec::new();
    for place in patterns {
        let found =
            recipe.pattern(place, place.get_ref())?.captures(text).and_then(|groups| groups.get(1));
        let Some(part) = found else { return Ok(None) };
        parts.push(String::from_utf8_lossy(part.as_bytes()));
    }
    Ok(parts.join(".").parse().ok())
}
