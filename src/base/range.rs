//! Version ranges: `>=1.9`, `>=1.11, <=1.18`, `4.0.7 | 4.1`.
//!
//! A version in a range stands for its whole family, so `<=1.14` includes 1.14.1 and `10.2`
//! matches 10.2.89 and nothing outside 10.2.

use std::fmt;
use std::str::FromStr;

use pubgrub::Ranges;

use super::version::Version;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VersionRange {
    text: String,
    set: Ranges<Version>,
}

impl VersionRange {
    pub fn any() -> Self {
        Self { text: "*".into(), set: Ranges::full() }
    }

    pub fn family_of(version: &Version) -> Self {
        let (floor, ceiling) = version.family();
        Self { text: version.to_string(), set: Ranges::between(floor, ceiling) }
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.set.contains(version)
    }

    pub fn set(&self) -> &Ranges<Version> {
        &self.set
    }
}

fn comparison(text: &str) -> Result<Ranges<Version>, String> {
    if text == "*" {
        return Ok(Ranges::full());
    }
    let (operator, version) = text.split_at(text.find(|c| !"<>=!".contains(c)).unwrap_or(0));
    let (floor, ceiling) = version.parse::<Version>()?.family();
    match operator {
        "" | "=" | "==" => Ok(Ranges::between(floor, ceiling)),
        "!=" => Ok(Ranges::between(floor, ceiling).complement()),
        ">=" => Ok(Ranges::higher_than(floor)),
        ">" => Ok(Ranges::higher_than(ceiling)),
        "<=" => Ok(Ranges::strictly_lower_than(ceiling)),
        "<" => Ok(Ranges::strictly_lower_than(floor)),
        _ => Err(format!("`{operator}` is not a comparison")),
    }
}

impl FromStr for VersionRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut set = Ranges::empty();
        for alternative in text.split('|') {
            let mut allowed = Ranges::full();
            for term in alternative.split(',') {
                let term = comparison(term.trim()).map_err(|_| {
                    format!("`{text}` is not a version or range; write one like 1.13 or >=1.9,<2")
                })?;
                allowed = allowed.intersection(&term);
            }
            set = set.union(&allowed);
        }
        Ok(Self { text: text.trim().to_owned(), set })
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

super::serde_as_text!(VersionRange);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_stands_for_its_family() {
        for (range, version, inside) in [
            ("10.2", "10.2.89", true),
            ("12.1", "12.10", false),
            ("2.8.4", "2.8.4-1", true),
            ("<=1.14", "1.14.1", true),
            (">1.14", "1.14.1", false),
            ("<13", "13.0.88", false),
            (">=1.11, <=1.18", "1.19.0", false),
            ("4.0.7 | 4.1", "4.1.8", true),
            ("!=1.2", "1.2.3", false),
        ] {
            let parsed: VersionRange = range.parse().unwrap();
            assert_eq!(parsed.contains(&version.parse().unwrap()), inside, "{version} in {range}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", ">=", "=>1", "1,,2", "~1.2"] {
            assert!(text.parse::<VersionRange>().is_err(), "{text}");
        }
    }
}
