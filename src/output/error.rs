//! The one way that an error is shown.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::style::{BAD, STRONG, fit_to_show, paint};
use crate::base::error::{Error, Location, Problem};
use crate::base::text::secrets;

/// More would only push the first off the screen.
const MOST_PROBLEMS: usize = 20;

pub fn render(error: &Error) -> String {
    let shown: String = error.problems.iter().take(MOST_PROBLEMS).map(problem).collect();
    match error.problems.len().saturating_sub(MOST_PROBLEMS) {
        0 => shown,
        more => format!("{shown}and {more} more\n"),
    }
}

fn problem(problem: &Problem) -> String {
    let message = fit_to_show(&problem.message);
    let mut text = match &problem.location {
        Some(location) => with_snippet(&message, location),
        None => format!("{}: {}", paint(BAD, "error"), paint(STRONG, &message)),
    };
    text.extend(problem.details.iter().map(|line| format!("\n  {}", fit_to_show(line))));
    let hint = |hint: &String| format!("\n  {}: {}", paint(STRONG, "hint"), fit_to_show(hint));
    text.extend(problem.hints.iter().map(hint));
    text + "\n"
}

fn with_snippet(message: &str, Location { path, text, span }: &Location) -> String {
    let text = secrets::masked_in(text);
    let start = text.floor_char_boundary(span.start);
    let first_line_end = text[start..].find('\n').map_or(text.len(), |length| start + length);
    let span = start..text.floor_char_boundary(span.end.clamp(start, first_line_end));
    let snippet = Snippet::source(text.as_str())
        .path(path.as_str())
        .annotation(AnnotationKind::Primary.span(span));
    Renderer::styled()
        .render(&[Group::with_title(Level::ERROR.primary_title(message)).element(snippet)])
}
