//! The forms of one line: as patterns see it, and as the user does.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// About five terminal rows: enough for any message, too little for a whole link command.
const SHOWN_BYTES: usize = 400;

/// What launchers, schedulers and CI systems put before a program's own output.
const PREFIXES: &[&str] = &[
    // mpirun --tag-output and --timestamp-output
    r"\[[\w@.,:-]+\](?:\[[\w@.,:-]+\])*<std(?:out|err|diag)>:",
    r"\[?[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d \d{4}\]?",
    // srun --label, Hydra, torchrun
    r"\d+:(?: |$)",
    r"\[(?:rank|default)? ?\d+(?:,\d+)?\]:?",
    // Dates and times
    r"\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?:?",
    r"\[?(?:[A-Z][a-z]{2} +\d+ )?\d\d:\d\d:\d\d(?:[.,]\d+)?\]?:?",
    r"\[ *\d+\.\d+\]",
    // NCCL's host:pid:tid [device]
    r"[\w.-]+:\d+:\d+ \[\d+\]",
    // docker build, and Spack's error context
    r"#\d+ \d+\.\d+(?: |$)",
    r">> \d+ ",
];

/// Starts a part of a line that can quote an error in a healthy log.
const CHATTER: &[&str] = &[
    // These report each thing that was tried and done without.
    r"NCCL INFO |UCX (?:INFO|DIAG|DEBUG|TRACE) ",
    // A compiler's remarks, and the source lines that it shows.
    r":\d+: (?:warning|note): |^\d+ \| ",
    // configure looks for optional programs by running them.
    r"configure: (?:line )?\d+: \S+: (?:(?:command )?not found|No such file)",
];

static PREFIX: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&format!("(?-u)^(?: *(?:{}))+", PREFIXES.join("|"))).ok());

/// Whether byte `at` of a [`canonical`] line is inside such a part. A pattern that is
/// meant for one has to match its start too.
pub fn is_chatter(text: &str, at: usize) -> bool {
    static START: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&format!("(?-u){}", CHATTER.join("|"))).ok());
    let start = START.as_ref().and_then(|regex| regex.find(text.as_bytes()));
    start.is_some_and(|start| start.start() < at)
}

/// `line` without its rank and time prefixes. Indentation after them is kept.
pub fn without_prefix(line: &str) -> &str {
    let prefix = PREFIX.as_ref().and_then(|regex| regex.find(line.as_bytes()));
    match prefix.and_then(|prefix| line.get(prefix.end()..)) {
        Some(rest) => rest.strip_prefix(' ').unwrap_or(rest),
        None => line,
    }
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
