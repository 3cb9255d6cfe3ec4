//! The one way that an error is shown.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::style::{BAD, STRONG, paint};
use crate::base::error::{Error, Location, Problem};

pub fn render(error: &Error) -> String {
    error.problems.iter().map(problem).collect()
}

fn problem(problem: &Problem) -> String {
    let mut text = match &problem.location {
        Some(location) => with_snippet(&problem.message, location),
        None => format!("{}: {}", paint(BAD, "error"), paint(STRONG, &problem.message)),
    };
    text.extend(problem.details.iter().map(|line| format!("\n  {line}")));
    text.extend(problem.hints.iter().map(|hint| format!("\n  {}: {hint}", paint(STRONG, "hint"))));
    text + "\n"
}

fn with_snippet(message: &str, Location { path, text, span }: &Location) -> String {
    let start = text.floor_char_boundary(span.start);
    let first_line_end = text[start..].find('\n').map_or(text.len(), |length| start + length);
    let span = start..text.floor_char_boundary(span.end.clamp(start, first_line_end));
    let snippet = Snippet::source(text.as_str())
        .path(path.as_str())
        .annotation(AnnotationKind::Primary.span(span));
    Renderer::styled()
        .render(&[Group::with_title(Level::ERROR.primary_title(message)).element(snippet)])
}
