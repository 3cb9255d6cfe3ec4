//! Installs as the externals of a Spack `packages.yaml`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::error::{Error, Result};
use crate::base::types::name::PackageName;
use crate::recipe::OptionValue;
use crate::store::{Installed, Manifest};

const SPELLINGS: &str = include_str!("../../data/spack.toml");

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Spelling {
    name: Option<String>,
    cuda: bool,
    options: BTreeMap<String, [String; 2]>,
}

/// Each of Spack's packages, with the spec and prefix of each external.
pub struct Externals(BTreeMap<String, Vec<[String; 2]>>);

fn variants<'a>(manifest: &Manifest, spelling: &'a Spelling) -> Vec<&'a str> {
    let cuda = spelling.cuda.then_some(if manifest.cuda.is_some() { "+cuda" } else { "~cuda" });
    // Each of Spack's packages that has a `cuda` variant and can be built for ROCm has a `rocm` one.
    let rocm = (spelling.cuda && manifest.rocm.is_some()).then_some("+rocm");
    let options = spelling.options.iter().filter_map(|(option, [on, off])| {
        match manifest.options.get(option)? {
            OptionValue::Switch(switch) => Some(if *switch { on.as_str() } else { off.as_str() }),
            OptionValue::Text(_) => None,
        }
    });
    cuda.into_iter().chain(rocm).chain(options).filter(|word| !word.is_empty()).collect()
}

impl Externals {
    pub fn of(entries: &[Installed]) -> Result<Self> {
        let spellings: BTreeMap<PackageName, Spelling> =
            toml::from_str(SPELLINGS).map_err(|error| Error::failed(error.to_string()))?;
        let mut externals: BTreeMap<String, Vec<[String; 2]>> = BTreeMap::new();
        for Installed { manifest, prefix, .. } in entries {
            let spelling = spellings.get(&manifest.name).cloned().unwrap_or_default();
            let name = spelling.name.clone().unwrap_or_else(|| manifest.name.to_string());
            let spec =
                format!("{name}@{} {}", manifest.version, variants(manifest, &spelling).join(" "));
            externals
                .entry(name)
                .or_default()
                .push([spec.trim_end().into(), prefix.display().to_string()]);
        }
        Ok(Self(externals))
    }

    /// Every text is quoted as JSON, which YAML reads alike.
    pub fn yaml(&self) -> String {
        let external = |[spec, prefix]: &[String; 2]| {
            format!("    - spec: {}\n      prefix: {}\n", json!(spec), json!(prefix))
        };
        let package = |(name, externals): (&String, &Vec<_>)| {
            format!(
                "  {}:\n    externals:\n{}",
                json!(name),
                externals.iter().map(external).collect::<String>()
            )
        };
        format!("packages:\n{}", self.0.iter().map(package).collect::<String>())
    }

    pub fn json(&self) -> Value {
        let external = |[spec, prefix]: &[String; 2]| json!({ "spec": spec, "prefix": prefix });
        let packages = self.0.iter().map(|(name, all)| {
            (name.clone(), json!({ "externals": all.iter().map(external).collect::<Vec<_>>() }))
        });
        json!({ "packages": Value::Object(packages.collect()) })
    }
}
