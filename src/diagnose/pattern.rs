//! A regular expression that is compiled only once a log shows its literal text.
//!
//! Compiling every signature would cost more than reading most logs.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

/// Marks a pattern that is matched against neighbouring lines joined by spaces.
const WRAPPED: &str = "(?s)";
const SHORTEST_HALF: usize = 7;

pub struct Pattern {
    pub text: String,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            compiled: OnceLock::new(),
        }
    }

    pub fn is_wrapped(&self) -> bool {
        self.text.starts_with(WRAPPED)
    }

    /// `None` if it does not compile, which the tests rule out for built-in patterns.
    pub fn regex(&self) -> Option<&Regex> {
        let compile = || {
            RegexBuilder::new(&self.text)
                .unicode(false)
                .case_insensitive(true)
                .build()
                .ok()
        };
        self.compiled.get_or_init(compile).as_ref()
    }

    /// Texts of which one occurs, within one line, wherever the pattern matches.
    pub fn anchors(&self) -> Vec<String> {
        let literal = longest_literal(&self.text);
        // A line break may fall inside a wrapped literal, but leaves one half whole. Short
        // halves would be in every line, so a short literal has to stay on one.
        let halves = (literal.match_indices(' '))
            .map(|(at, _)| [&literal[..at], &literal[at + 1..]])
            .filter(|halves| {
                self.is_wrapped() && halves.iter().all(|half| half.len() >= SHORTEST_HALF)
            })
            .min_by_key(|[first, second]| first.len().abs_diff(second.len()));
        match halves {
            Some(halves) => halves.map(str::to_owned).into(),
            None => vec![literal],
        }
    }
}

/// The longest run of plain text outside any group, or nothing if the pattern has an
/// alternative at its top level. Quotes end a run, as a log may spell them otherwise.
fn longest_literal(pattern: &str) -> String {
    let mut runs = Vec::new();
    let mut run = String::new();
    let mut depth = 0_usize;
    let mut chars = pattern.chars();
    while let Some(found) = chars.next() {
        let literal = match found {
            '\\' => chars.next().filter(char::is_ascii_punctuation),
            '(' => {
                depth += 1;
                None
            }
            ')' => {
                depth = depth.saturating_sub(1);
                None
            }
            '[' => {
                while let Some(member) = chars.next().filter(|&member| member != ']') {
                    if member == '\\' {
                        chars.next();
                    }
                }
                None
            }
            '?' | '*' | '{' => {
                run.pop();
                if found == '{' {
                    chars.find(|&bound| bound == '}');
                }
                None
            }
            '|' if depth == 0 => return String::new(),
            '.' | '+' | '^' | '$' | '"' => None,
            plain => Some(plain),
        };
        match literal {
            Some(literal) if depth == 0 => run.push(literal),
            _ => runs.push(std::mem::take(&mut run)),
        }
    }
    runs.push(run);
    let longest = runs
        .iter()
        .map(|run| run.trim())
        .max_by_key(|run| run.len());
    longest.unwrap_or_default().to_owned()
}
