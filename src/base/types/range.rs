//! Version ranges: `>=1.9`, `>=1.11, <=1.18`, `4.0.7 | 4.1`.
//!
//! A version in a range stands for its whole family, so `<=1.14` includes 1.14.1 and `10.2`
//! matches 10.2.89 and nothing outside 10.2.

use std::fmt;
use std::str::FromStr;

use pubgrub::Ranges;

use super::version::Version;
use crate::base::bounds;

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
        if text.len() > bounds::RANGE_BYTES {
            return Err(format!("this range is over the limit of {} bytes", bounds::RANGE_BYTES));
        }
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

crate::base::serde_as_text!(VersionRange);

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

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

    fn numbers() -> impl Strategy<Value = Vec<u64>> {
        prop::collection::vec(0u64..3, 1..4)
    }

    /// Only as many numbers count as the bound has.
    fn meets(version: &[u64], operator: &str, bound: &[u64]) -> bool {
        let order = version[..version.len().min(bound.len())].cmp(bound);
        match operator {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "!=" => order.is_ne(),
            _ => order.is_eq(),
        }
    }

    proptest! {
        #![proptest_config(crate::base::seeded())]

        #[test]
        fn a_range_holds_what_its_comparisons_say(
            version in numbers(),
            alternatives in prop::collection::vec(prop::collection::vec(("[<>=]?=?|!=", numbers()), 1..3), 1..3),
        ) {
            let term = |(operator, bound): &(String, Vec<u64>)| format!("{operator}{}", Version::from_numbers(bound));
            let texts = alternatives.iter().map(|terms| terms.iter().map(term).collect::<Vec<_>>().join(", "));
            let range: VersionRange = texts.collect::<Vec<_>>().join(" | ").parse().unwrap();
            let holds = alternatives.iter().any(|terms| terms.iter().all(|(operator, bound)| meets(&version, operator, bound)));
            prop_assert_eq!(range.contains(&Version::from_numbers(&version)), holds);
            prop_assert_eq!(range.to_string().parse(), Ok(range));
        }
    }
}
