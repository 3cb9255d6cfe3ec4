//! `NAME.releases.toml`: releases that a user adds to a recipe without copying it.
//!
//! They are appended to the recipe's text, so that a lock carries both as one.

use serde::Deserialize;

use super::MANUAL;
use super::schema::Release;
use crate::base::error::Result;
use crate::base::text::toml_file::TomlFile;

pub const SUFFIX: &str = ".releases.toml";
const SEAM: &str = "\n# The site's own releases follow.\n";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Added {
    #[serde(rename = "release")]
    _releases: Vec<Release>,
}

/// Replaces those that `recipe` was given before.
pub(super) fn append(recipe: &mut TomlFile, added: &TomlFile) -> Result<()> {
    added.parse::<Added>(MANUAL)?;
    let own = recipe.text.split(SEAM).next().unwrap_or_default();
    recipe.text = format!("{own}{SEAM}{}", added.text).into();
    Ok(())
}

/// Where the added text starts.
pub(super) fn start(recipe: &TomlFile) -> Option<usize> {
    recipe.text.find(SEAM).map(|seam| seam + SEAM.len())
}

/// The user's release wins, so that their file still works once the recipe gains that version.
pub(super) fn drop_replaced(releases: &mut Vec<Release>, start: usize) {
    let is_added = |release: &Release| release.version.span().start >= start;
    let added: Vec<_> = releases
        .iter()
        .filter(|release| is_added(release))
        .map(|r| r.version.get_ref().clone())
        .collect();
    releases.retain(|release| is_added(release) || !added.contains(release.version.get_ref()));
}
