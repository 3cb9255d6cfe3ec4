//! Picks the few lines of a failed step's log that a person should read first.

use std::collections::VecDeque;
use std::io::{self, Read};

use regex::bytes::Regex;

use super::lines::for_each_line;
use super::text::{shown, without_prefix};

const MOST_LINES: usize = 15;

/// What a compiler, linker, configure script or MPI library prints when it gives up.
const ERROR: &str = concat!(
    r"(?-u)(?:^|[:)] )(?:fatal |catastrophic |internal compiler )?(?:error|Error|ERROR)(?: #[\w-]+)?: ",
    r"|Fatal Error: |CMake Error|(?:nvcc|ptxas|nvlink) (?:fatal|error) ",
    r"|undefined reference to|multiple definition of|ld(?:\.\w+)?: cannot ",
    r"|error while loading shared|symbol lookup error|No space left on device|Disk quota exceeded",
    r"|UCX +ERROR|NCCL WARN|Caught signal|Process received signal|Hunk #\d+ FAILED",
);
/// make only names the command that failed; the reason is above this line.
const MAKE_FAILED: &str = r"(?-u)make(?:\[\d+\])?: \*\*\* ";
/// The step went on, so the error before this line was not what ended it.
const CARRIED_ON: &str = r"(?-u)Error \d+ \(ignored\)|^(?:configure:\d+: )?checking ";

/// The first real error of `log` with a little context, or else its last lines.
pub fn excerpt(log: impl Read) -> io::Result<Vec<String>> {
    let compile = |pattern| Regex::new(pattern).map_err(io::Error::other);
    let (error, make_failed, carried_on) =
        (compile(ERROR)?, compile(MAKE_FAILED)?, compile(CARRIED_ON)?);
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
