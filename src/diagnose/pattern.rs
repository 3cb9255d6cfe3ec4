//! A regular expression that is compiled only once a log shows its literal text.
//!
//! Compiling every signature would cost more than reading most logs.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::anchors::SHORTEST_ANCHOR;
use super::literals::{self, Choice};

/// Marks a pattern that is matched against neighbouring lines joined by spaces.
const WRAPPED: &str = "(?s)";

pub struct Pattern {
    pub text: String,
    required: Vec<Choice>,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            required: literals::required(text),
            compiled: OnceLock::new(),
        }
    }

    pub fn is_wrapped(&self) -> bool {
        self.text.starts_with(WRAPPED)
    }

    /// `None` if it does not compile, which the tests rule out for built-in patterns.
    pub fn regex(&self) -> Option<&Regex> {
        let compile =
            || RegexBuilder::new(&self.text).unicode(false).case_insensitive(true).build().ok();
        self.compiled.get_or_init(compile).as_ref()
    }

    /// Lower-case texts of which one occurs, within one line, wherever the pattern matches.
    pub fn anchors(&self) -> Vec<String> {
        let best = self.required.first().cloned().unwrap_or_default();
        if self.is_wrapped() {
            best.iter().flat_map(|literal| halves(literal)).collect()
        } else {
            best
        }
    }

    /// Whether a squeezed, lower-case line that holds an anchor also holds the other required texts.
    pub fn may_match(&self, line: &str) -> bool {
        self.is_wrapped()
            || (self.required.iter().skip(1))
                .all(|choice| choice.iter().any(|text| line.contains(text.as_str())))
    }
}

/// A line break may fall inside a wrapped literal, but leaves one half whole. Short halves
/// would be in every line, so a short literal has to stay on one.
fn halves(literal: &str) -> Vec<String> {
    (literal.match_indices(' '))
        .map(|(at, _)| [&literal[..at], &literal[at + 1..]])
        .filter(|halves| halves.iter().all(|half| half.len() > SHORTEST_ANCHOR))
        .min_by_key(|[first, second]| first.len().abs_diff(second.len()))
        .map_or_else(|| vec![literal.to_owned()], |halves| halves.map(str::to_owned).into())
}
