//! Installs as a CycloneDX 1.5 bill of materials. It has no date or serial number, so it diffs well.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

use crate::base::error::Result;
use crate::base::types::version::Version;
use crate::store::Installed;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bom {
    bom_format: &'static str,
    spec_version: &'static str,
    version: u32,
    metadata: Metadata,
    components: Vec<Component>,
    dependencies: Vec<Dependencies>,
}

#[derive(Serialize)]
struct Metadata {
    tools: Tools,
}

#[derive(Serialize)]
struct Tools {
    components: [Component; 1],
}

#[derive(Default, Serialize)]
struct Component {
    r#type: &'static str,
    #[serde(rename = "bom-ref", skip_serializing_if = "String::is_empty")]
    reference: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hashes: Vec<Hash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    purl: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    properties: Vec<Property>,
}

#[derive(Serialize)]
struct Hash {
    alg: &'static str,
    content: String,
}

#[derive(Serialize)]
struct Property {
    name: String,
    value: String,
}

#[derive(Serialize)]
struct Dependencies {
    r#ref: String,
    #[serde(rename = "dependsOn", skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
}

/// CycloneDX allows no tab or line break in a value.
fn property(name: &str, value: impl Display) -> Property {
    let value = value.to_string().replace("\r\n", " ").replace(['\r', '\n', '\t'], " ");
    Property { name: format!("buildhpc:{name}"), value }
}

fn library(reference: String, name: &str, version: Option<&Version>, prefix: &Path) -> Component {
    Component {
        r#type: "library",
        reference,
        name: name.into(),
        version: version.map(Version::to_string),
        hashes: Vec::new(),
        // Names and versions hold no character that a package URL has to escape.
        purl: version.map(|version| format!("pkg:generic/{name}@{version}")),
        properties: vec![property("prefix", prefix.display())],
    }
}

fn built(Installed { manifest, prefix, .. }: &Installed) -> Component {
    let (reference, name) = (manifest.entry.to_string(), manifest.name.as_str());
    let mut component = library(reference, name, Some(&manifest.version), prefix);
    component.hashes.push(Hash { alg: "SHA-256", content: manifest.source.to_string() });
    component.properties.push(property("hash", manifest.hash));
    component.properties.push(property("compiler", &manifest.compiler));
    for (option, value) in &manifest.options {
        component.properties.push(property(&format!("option:{option}"), value));
    }
    component
}

fn external(name: &str, version: Option<&Version>, prefix: &Path) -> Component {
    let mut component = library(format!("site:{name}:{}", prefix.display()), name, version, prefix);
    component.properties.push(property("site", true));
    component
}

/// `entries` must include the dependencies of each of them.
pub fn cyclonedx(entries: &[Installed]) -> Result<String> {
    let mut components = BTreeMap::new();
    let mut graph = Vec::new();
    for installed in entries {
        let manifest = &installed.manifest;
        let (mut depends_on, mut externals) = (Vec::new(), Vec::new());
        for it in &manifest.dependencies {
            match &it.entry {
                Some(entry) => depends_on.push(entry.to_string()),
                None => externals.push(external(it.name.as_str(), it.version.as_ref(), &it.prefix)),
            }
        }
        if let Some(cuda) = &manifest.cuda {
            externals.push(external("cuda", Some(&cuda.version), &cuda.root));
        }
        if let Some(rocm) = &manifest.rocm {
            externals.push(external("rocm", Some(&rocm.toolkit.version), &rocm.toolkit.root));
        }
        depends_on.extend(externals.iter().map(|external| external.reference.clone()));
        graph.push(Dependencies { r#ref: manifest.entry.to_string(), depends_on });
        for component in externals.into_iter().chain([built(installed)]) {
            components.insert(component.reference.clone(), component);
        }
    }
    let buildhpc = Component {
        r#type: "application",
        name: "buildhpc".into(),
        version: Some(env!("CARGO_PKG_VERSION").into()),
        ..Component::default()
    };
    let bom = Bom {
        bom_format: "CycloneDX",
        spec_version: "1.5",
        version: 1,
        metadata: Metadata { tools: Tools { components: [buildhpc] } },
        components: components.into_values().collect(),
        dependencies: graph,
    };
    Ok(serde_json::to_string_pretty(&bom).map_err(std::io::Error::from)? + "\n")
}
