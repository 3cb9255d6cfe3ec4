//! Recipes: parsed with spans, so that any later complaint can point at its line.

mod catalog;
mod option;
pub mod schema;
mod template;
mod validate;

pub use catalog::{Catalog, RecipeSet};
pub use option::OptionValue;
pub use template::Scope;

use std::ops::{Deref, Range};
use std::path::PathBuf;

use crate::base::error::{Error, Location, Result};
use crate::base::text;
use schema::Document;

/// A recipe and the file that it came from.
#[derive(Debug)]
pub struct Recipe {
    document: Document,
    path: String,
    text: String,
    /// Where a user's recipe keeps its patches. `None` for a built-in recipe.
    folder: Option<PathBuf>,
    /// The text of each of `document.patches`.
    pub patch_texts: Vec<String>,
}

impl Deref for Recipe {
    type Target = Document;

    fn deref(&self) -> &Document {
        &self.document
    }
}

impl Recipe {
    fn parse(path: String, text: &str, folder: Option<PathBuf>) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        match toml::from_str(&text) {
            Ok(document) => Ok(Self { document, path, text, folder, patch_texts: Vec::new() }),
            Err(error) => {
                let location = Location { path, text, span: error.span().unwrap_or_default() };
                Err(syntax_error(error.message()).at(location))
            }
        }
    }

    /// A refusal that points into this recipe.
    pub fn error(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        Error::refused(message).at(Location {
            path: self.path.clone(),
            text: self.text.clone(),
            span,
        })
    }
}

/// Serde names the choices after a wrong key or value. They make a better hint than message.
fn syntax_error(message: &str) -> Error {
    let manual = "docs/recipes.md describes the format";
    match message.split_once(", expected ") {
        Some((problem, choices)) if problem.starts_with("unknown ") => {
            let word = problem.split('`').nth(1).unwrap_or_default();
            let hint = text::suggestion(word, choices.split('`').skip(1).step_by(2));
            Error::refused(problem.replace("field", "key").replace("variant", "value")).hint(hint)
        }
        Some((problem, "a string"))
            if problem.contains("floating point") || problem.contains("integer") =>
        {
            Error::refused("this must be text, not a number")
                .hint("put it in quotes: as a number, 1.10 would read as 1.1")
        }
        _ => Error::refused(message.trim().replace("missing field", "missing key")).hint(manual),
    }
}
