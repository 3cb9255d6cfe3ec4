//! Turns a stream of any bytes into printable lines of bounded length.

use std::io::{self, BufRead, BufReader, Read};

/// A longer line is handed on in pieces, so that an endless one needs no more memory.
const PIECE: usize = 16 * 1024;
/// Pieces overlap, so that a message on a boundary is whole in one of them.
const OVERLAP: usize = 1024;
const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

/// Calls `visit` with each line that is not blank. Terminal escapes, control characters
/// other than tab, and invalid UTF-8 are dropped; a carriage return ends a line.
pub fn for_each_line(log: impl Read, mut visit: impl FnMut(&str)) -> io::Result<()> {
    let mut log = BufReader::with_capacity(256 * 1024, log);
    let mut raw = Vec::new();
    let mut cleaned = Vec::new();
    let mut visit_unless_blank = |line: &str| {
        let line = line.trim_ascii_end();
        if !line.is_empty() {
            visit(line);
        }
    };
    while log.by_ref().take(PIECE as u64).read_until(b'\n', &mut raw)? > 0 {
        let line = raw.trim_ascii_end();
        if is_printable_ascii(line) {
            visit_unless_blank(str::from_utf8(line).unwrap_or_default());
        } else {
            for part in line.split(|&byte| byte == b'\r') {
                clean(part, &mut cleaned);
                visit_unless_blank(str::from_utf8(&cleaned).unwrap_or_default());
            }
        }
        if raw.len() >= PIECE && !raw.ends_with(b"\n") {
            raw.drain(..raw.len() - OVERLAP);
        } else {
            raw.clear();
        }
    }
    Ok(())
}

fn is_printable(byte: u8) -> bool {
    (b' '..=b'~').contains(&byte)
}

fn is_printable_ascii(line: &[u8]) -> bool {
    // No early exit, which lets the compiler vectorise the loop.
    line.iter().fold(true, |all, &byte| all & is_printable(byte))
}

/// Leaves valid UTF-8 in `cleaned`.
fn clean(mut rest: &[u8], cleaned: &mut Vec<u8>) {
    cleaned.clear();
    while let Some((&byte, tail)) = rest.split_first() {
        rest = match byte {
            b' '..=b'~' | b'\t' => {
                let run = 1 + tail.iter().take_while(|&&byte| is_printable(byte)).count();
                cleaned.extend_from_slice(&rest[..run]);
                &rest[run..]
            }
            ESCAPE => after_escape(tail),
            0xc2..=0xf4 => match leading_char(rest) {
                Some(found) => {
                    let (bytes, tail) = rest.split_at(found.len_utf8());
                    if found == '\u{a0}' {
                        cleaned.push(b' ');
                    } else if !is_invisible(found) {
                        cleaned.extend_from_slice(bytes);
                    }
                    tail
                }
                None => tail,
            },
            _ => tail,
        };
    }
}

fn leading_char(bytes: &[u8]) -> Option<char> {
    let width = bytes.first()?.leading_ones() as usize;
    str::from_utf8(bytes.get(..width)?).ok()?.chars().next()
}

/// Controls, direction overrides, the byte-order mark, and the trace of a lossy decoder.
fn is_invisible(found: char) -> bool {
    found.is_control()
        || matches!(found, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffd}')
}

/// Skips one escape sequence. Unlike a terminal, it never runs past the end of the line,
/// so a sequence that was cut short cannot hide the errors after it.
fn after_escape(sequence: &[u8]) -> &[u8] {
    let (body, end) = match sequence {
        [b'[', body @ ..] => (body, body.iter().position(|byte| *byte >= b'@')),
        // A title or one of GCC's hyperlinks.
        [b']', body @ ..] => {
            let end = body.iter().position(|&byte| byte == BELL || byte == ESCAPE);
            return end.map_or(body, |end| &body[end..]);
        }
        body => (body, body.iter().position(|byte| *byte >= b'0')),
    };
    end.map_or(&[], |end| &body[end + 1..])
}
