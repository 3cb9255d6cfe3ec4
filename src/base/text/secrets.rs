//! Keeps the passwords and tokens in URLs out of all that is shown or stored.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use url::Url;

/// The user and password, even with a `/` that should have been escaped; or a value in the query
/// that is named like a secret. What stays is in one of the two groups.
const PATTERN: &str = r#"(://)(?:[^/\s"]*@|[^\s/:@"\[]*:\d*[^\d\s/"?#'`,)][^\s"@]*@)|([?&][\w.-]*(?i:token|key|sig|secret|pass|auth|credential|jwt)[\w.-]*=)[^&\s"']*"#;

fn replace(text: &str, stand_in: impl Fn(&str) -> String) -> String {
    static CREDENTIAL: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PATTERN).ok());
    let replacement = |found: &Captures| {
        let kept = found.get(1).or(found.get(2)).map_or("", |kept| kept.as_str());
        format!("{kept}{}", stand_in(&found[0][kept.len()..]))
    };
    let clean = |line: &str| match line.contains("://").then(|| CREDENTIAL.as_ref()).flatten() {
        Some(credential) => credential.replace_all(line, &replacement).into_owned(),
        None => line.to_owned(),
    };
    text.split_inclusive('\n').map(clean).collect()
}

pub fn removed_from(text: &str) -> String {
    replace(text, |_| String::new())
}

/// With stars in their place, so that every offset in the text still holds.
pub fn masked_in(text: &str) -> String {
    replace(text, |secret| match secret.strip_suffix('@') {
        Some(secret) => "*".repeat(secret.len()) + "@",
        None => "*".repeat(secret.len()),
    })
}

/// With no query at all, as any part of it may be a token.
pub fn public_part(url: &Url) -> Url {
    let mut shown = url.clone();
    let _ = (shown.set_username(""), shown.set_password(None));
    shown.set_query(None);
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secrets_go() {
        for (text, clean) in [
            ("https://me:pw@host/a", "https://host/a"),
            ("'https://me:pw/d#é@host/a'", "'https://host/a'"),
            ("https://me:p@w@host/@scope/a", "https://host/@scope/a"),
            ("https://token@host/a?x=1&api_key=pw", "https://host/a?x=1&api_key="),
            ("http://host:8080/a@b", "http://host:8080/a@b"),
            ("http://[::1]:8080/a@b", "http://[::1]:8080/a@b"),
            ("file:///home/me@site/a", "file:///home/me@site/a"),
        ] {
            assert_eq!(removed_from(text), clean);
            assert!(masked_in(text).len() == text.len() && !masked_in(text).contains("pw"));
        }
    }
}
