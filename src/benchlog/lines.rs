//! Recovers a benchmark's own lines from a log that launchers and libraries also wrote to.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::log_lines::{self, Content};
use crate::base::text::regex;

/// Stands for a cell that another message ran into, where the two cannot be told apart.
pub const UNREADABLE: &str = "?";

/// mpirun's `--tag-output` and `--timestamp-output` mark each write, even inside a line.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"[A-Z][a-z]{2} [A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d \d{4}";
    regex(&format!(r"(?:{time})?(?:\[[^\[\]]*\])*<std(?:out|err)>:"))
});

/// The start of a library's message. In NCCL's, `host` also takes the cell that it ran into.
static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?:\[\d{4}-[^\]]*\] )?(?<host>[^\s\[\]]*):\d+:\d+ \[\d+\] .*?[NR]CCL [A-Z]{4}",
        r"|\[\d+\.\d+\] +\[[^\]]*\] .*? UCX +[A-Z]{4}|[NR]CCL version ",
    ))
});

/// Finds a host's name in the places where no other output can have run into it.
static HOST: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^([\w.-]+):\d+:\d+ \[\d+\] |Pid +\d+ on +([\w.-]+) device"));

static CRASH: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"Segmentation fault|Caught signal \d+|exited on signal \d+|MPI_ABORT was invoked",
        r"|exited with non-zero status|BAD TERMINATION|CANCELLED AT|Exited with exit code [1-9]",
    ))
});

/// The lines that are not blank, without colour, prefixes or the messages of NCCL and UCX.
pub fn own_output(text: &str) -> Vec<String> {
    let (mut lines, mut hosts) = (Vec::new(), BTreeSet::new());
    for line in text.split(['\n', '\r']).map(without_prefix) {
        let host = HOST.captures(&line).and_then(|found| found.get(1).or(found.get(2)));
        hosts.extend(host.map(|host| host.as_str().to_owned()));
        // Most of a debug log is whole lines of messages, which need not be held.
        if !line.is_empty() && MESSAGE.find(&line).is_none_or(|found| found.start() > 0) {
            lines.push(line);
        }
    }
    let own = lines.into_iter().map(|line| without_message(&line, &hosts));
    own.filter(|line| !line.is_empty()).collect()
}

fn without_prefix(line: &str) -> String {
    let printable = log_lines::printable(line).replace('\t', " ");
    log_lines::without_prefixes(&TAG.replace_all(&printable, ""), Content::Tables).trim().to_owned()
}

fn without_message(line: &str, hosts: &BTreeSet<String>) -> String {
    let Some(found) = MESSAGE.captures(line) else { return line.to_owned() };
    let before = &line[..found.get_match().start()];
    let cell = match found.name("host") {
        Some(word) if !before.is_empty() && word.start() == before.len() => {
            let word = word.as_str();
            let mut starts = word.char_indices().map(|(at, _)| at);
            starts.find(|&at| hosts.contains(&word[at..])).map_or(UNREADABLE, |at| &word[..at])
        }
        _ => "",
    };
    format!("{before}{cell}").trim().to_owned()
}

/// Whether the launcher or the shell says that the program died.
pub fn reports_crash(line: &str) -> bool {
    CRASH.is_match(line)
}

/// `line`, shortened and tidied to be quoted in a message.
pub fn quoted(line: &str) -> String {
    let words: Vec<&str> = line.trim_start_matches(['#', '.', ' ']).split_whitespace().collect();
    words.join(" ").chars().take(200).collect()
}

pub fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().filter(|value: &f64| value.is_finite())
}

/// The note for rows that were seen but could not be read.
pub fn unread_note(count: usize) -> Option<String> {
    (count > 0).then(|| format!("rows that are incomplete or do not fit the columns: {count}"))
}
