//! The vocabulary that every other layer shares. Nothing here knows a package or a command.

pub mod assets;
pub mod bounds;
pub mod elf;
pub mod error;
pub mod event;
pub mod fs;
pub mod parallel;
pub mod process;
pub mod text;
pub mod types;

/// Property tests draw the same cases on every run, unless PROPTEST_RNG_SEED names another seed.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    let config = Config { failure_persistence: None, ..Config::default() };
    match config.rng_seed {
        RngSeed::Random => Config { rng_seed: RngSeed::Fixed(1_024_000), ..config },
        RngSeed::Fixed(_) => config,
    }
}

/// Reads and writes a type as the text that its `FromStr` and `Display` use.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;
