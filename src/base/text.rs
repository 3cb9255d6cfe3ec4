//! Wording shared by messages: lists, spelling suggestions and command lines.

use std::fmt::Display;

/// `a, b, c`
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A hint for a word that is not one of `known`: the likely spelling, else the choices.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let closest = known
        .iter()
        .map(|candidate| (strsim::damerau_levenshtein(word, candidate), candidate))
        .filter(|(distance, _)| *distance <= word.len().div_ceil(3))
        .min();
    match closest {
        Some((_, candidate)) => format!("did you mean `{candidate}`?"),
        None if known.is_empty() => "there is none to choose from".into(),
        None => format!("choose from: {}", list(known)),
    }
}

/// One word as a POSIX shell must be given it.
pub fn quote(word: &str) -> String {
    let word = word.replace('\0', "");
    shlex::try_quote(&word).map(String::from).unwrap_or_default()
}

/// A command as it could be pasted into a POSIX shell.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    words.into_iter().map(|word| quote(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// The last `count` lines that say something, without control characters.
pub fn last_lines(text: &str, count: usize) -> Vec<String> {
    let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(count);
    let printable = |line: &str| line.chars().filter(|c| !c.is_control()).take(300).collect();
    let mut lines: Vec<String> = lines.map(printable).collect();
    lines.reverse();
    lines
}

/// Without the name and password of any URL in it, and the parts of its query that are named like secrets.
pub fn without_credentials(text: &str) -> String {
    const PATTERN: &str = r#"(://)[^/\s"]*@|([?&][\w.-]*(?i:token|key|sig|secret|pass|auth|credential)[\w.-]*=)[^&\s"']*"#;
    static CREDENTIAL: std::sync::LazyLock<Option<regex::Regex>> =
        std::sync::LazyLock::new(|| regex::Regex::new(PATTERN).ok());
    let clean = |line: &str| match CREDENTIAL.as_ref().filter(|_| line.contains("://")) {
        Some(credential) => credential.replace_all(line, "$1$2").into_owned(),
        None => line.to_owned(),
    };
    text.split_inclusive('\n').map(clean).collect()
}

/// The first group of the first match of one of our own patterns.
pub fn capture<'a>(pattern: &str, text: &'a str) -> Option<&'a str> {
    Some(regex::Regex::new(pattern).ok()?.captures(text)?.get(1)?.as_str())
}
