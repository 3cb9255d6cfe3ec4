//! The forms of one line: as patterns see it, and as the user does.

use crate::base::text::log_lines::{self, Content};

/// About five terminal rows: enough for any message, too little for a whole link command.
const SHOWN_BYTES: usize = 400;

pub fn without_prefix(line: &str) -> &str {
    log_lines::without_prefixes(line, Content::Messages)
}

/// Writes `line` to `squeezed` with each run of blanks as one space. Every byte of a log
/// passes through here, hence no branches.
pub fn squeeze(line: &str, squeezed: &mut Vec<u8>) {
    squeezed.resize(line.len(), 0);
    let mut length = 0;
    let mut after_blank = true;
    for byte in line.bytes() {
        let blank = byte <= b' ';
        squeezed[length] = byte.max(b' ');
        length += usize::from(!(blank & after_blank));
        after_blank = blank;
    }
    squeezed.truncate(length);
}

/// What patterns are matched against: no prefix, single spaces, and `"` for every kind
/// of quote, since those vary with the compiler and the locale.
pub fn canonical(line: &str) -> String {
    let mut bytes = Vec::new();
    squeeze(without_prefix(line), &mut bytes);
    for byte in &mut bytes {
        *byte = if matches!(byte, b'\'' | b'`') { b'"' } else { *byte };
    }
    let text = String::from_utf8(bytes).unwrap_or_default();
    if text.is_ascii() { text } else { text.replace(['‘', '’', '“', '”'], "\"") }
}

/// `line` for the user. A long one is cut to the part around byte `focus`.
pub fn shown(line: &str, focus: usize) -> String {
    let latest_start = line.len().saturating_sub(SHOWN_BYTES);
    let start = line.floor_char_boundary(focus.saturating_sub(SHOWN_BYTES / 4).min(latest_start));
    let end = line.ceil_char_boundary(start + SHOWN_BYTES);
    let ellipsis = |cut: bool| if cut { "..." } else { "" };
    let part = line[start..end].replace('\t', " ");
    format!("{}{part}{}", ellipsis(start > 0), ellipsis(end < line.len()))
}
