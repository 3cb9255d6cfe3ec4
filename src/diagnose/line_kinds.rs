//! Loads `data/line-kinds.toml`: how to tell errors, and harmless lines, without knowing the cause.

use regex::bytes::Regex;
use serde::{Deserialize, Deserializer};

/// The data file describes each field.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct LineKinds {
    #[serde(deserialize_with = "any_of")]
    pub harmless: Regex,
    #[serde(deserialize_with = "any_of")]
    pub error: Regex,
    #[serde(deserialize_with = "any_of")]
    pub make_failed: Regex,
    #[serde(deserialize_with = "any_of")]
    pub carried_on: Regex,
}

impl LineKinds {
    pub fn load() -> Result<Self, String> {
        toml::from_str(include_str!("../../data/line-kinds.toml")).map_err(|why| why.to_string())
    }
}

fn any_of<'de, D: Deserializer<'de>>(list: D) -> Result<Regex, D::Error> {
    let patterns = Vec::<String>::deserialize(list)?;
    Regex::new(&format!("(?-u){}", patterns.join("|"))).map_err(serde::de::Error::custom)
}
