//! Colour and columns. Every view must read as well without the colour.

use anstyle::{AnsiColor, Style};

use crate::base::text::secrets;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Removes passwords and escapes control characters, since a message may quote a URL, a server's
/// reply or a file's name.
pub fn fit_to_show(message: &str) -> String {
    let shown = |c: char| {
        if c.is_control() && !"\n\t".contains(c) {
            c.escape_default().to_string()
        } else {
            c.into()
        }
    };
    secrets::removed_from(message).chars().map(shown).collect()
}

fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(|part| part.chars().count()).sum()
}

/// Lines up cells in columns. The last column is not padded, and on a terminal it is wrapped.
pub fn columns(rows: &[Vec<String>]) -> String {
    let size = rustix::termios::tcgetwinsize(std::io::stdout());
    let room = size.ok().map(|size| usize::from(size.ws_col)).filter(|room| *room > 0);
    let mut widths: Vec<usize> = Vec::new();
    for row in rows {
        widths.resize(widths.len().max(row.len()), 0);
        for (widest, cell) in widths.iter_mut().zip(row.iter().take(row.len().saturating_sub(1))) {
            *widest = width(cell).max(*widest);
        }
    }
    let line = |row: &Vec<String>| {
        let Some((last, others)) = row.split_last() else { return "\n".into() };
        let cells = others.iter().zip(&widths).map(|(cell, widest)| {
            format!("{cell}{}  ", " ".repeat(widest.saturating_sub(width(cell))))
        });
        wrapped(cells.collect(), last, room.unwrap_or(usize::MAX)).trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// `text` after `start`, broken between words so that it stays in its column, if that has room.
fn wrapped(start: String, text: &str, room: usize) -> String {
    const NARROWEST_COLUMN: usize = 30;
    let (mut used, mut lines) = (width(&start), start);
    let indent = if room.saturating_sub(used) >= NARROWEST_COLUMN { used } else { 4 };
    for word in text.split_inclusive(' ') {
        if used > indent && used + width(word.trim_end()) > room {
            lines = format!("{}\n{}", lines.trim_end(), " ".repeat(indent));
            used = indent;
        }
        lines.push_str(word);
        used += width(word);
    }
    lines
}

pub fn header(titles: &[&str]) -> Vec<String> {
    titles.iter().map(|title| paint(STRONG, title)).collect()
}

/// Columns under a header, or nothing if there are no rows.
pub fn table(titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Option<String> {
    let mut lines = vec![header(titles)];
    lines.extend(rows);
    (lines.len() > 1).then(|| columns(&lines))
}
