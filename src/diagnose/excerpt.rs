//! Picks the few lines of a failed step's log that a person should read first.

use std::collections::VecDeque;
use std::io::{self, Read};

use super::line_kinds::LineKinds;
use super::text::{shown, without_prefix};
use crate::base::text::log_lines::for_each_line;

const MOST_LINES: usize = 15;

/// The first real error of `log` with a little context, or else its last lines.
pub fn excerpt(log: impl Read) -> io::Result<Vec<String>> {
    let LineKinds { error, make_failed, carried_on, .. } =
        LineKinds::load().map_err(io::Error::other)?;
    let mut tail = VecDeque::<String>::new();
    let mut chosen = Vec::new();
    let mut fatal = false;
    for_each_line(log, |line| {
        if fatal {
            return;
        }
        let line = without_prefix(line);
        if line.is_empty() {
            return;
        }
        let bytes = line.as_bytes();
        fatal = make_failed.is_match(bytes);
        if chosen.is_empty() {
            let found = error.find(bytes);
            if found.is_some() || fatal {
                let context = if fatal { 8 } else { 3 };
                chosen.extend(tail.iter().skip(tail.len().saturating_sub(context)).cloned());
                chosen.push(shown(line, found.map_or(0, |found| found.start())));
            }
        } else if carried_on.is_match(bytes) {
            chosen.clear();
        } else if chosen.len() < MOST_LINES {
            chosen.push(shown(line, 0));
        }
        if tail.len() == MOST_LINES {
            tail.pop_front();
        }
        tail.push_back(shown(line, 0));
    })?;
    Ok(if chosen.is_empty() { tail.into() } else { chosen })
}
