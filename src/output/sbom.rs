//! Installs as a CycloneDX bill of materials. It has no date or serial number, so it diffs well.

use std::collections::BTreeMap;

use cyclonedx_bom::external_models::uri::Purl;
use cyclonedx_bom::models::bom::{Bom, SpecVersion};
use cyclonedx_bom::models::component::{Classification, Component, Components};
use cyclonedx_bom::models::dependency::{Dependencies, Dependency};
use cyclonedx_bom::models::hash::{Hash, HashAlgorithm, HashValue, Hashes};
use cyclonedx_bom::models::metadata::Metadata;
use cyclonedx_bom::models::property::{Properties, Property};
use cyclonedx_bom::models::tool::Tools;

use crate::base::error::{Error, Result};
use crate::base::types::version::Version;
use crate::store::Installed;

fn component(
    name: &str,
    version: Option<&Version>,
    reference: &str,
    facts: &[(String, String)],
) -> Component {
    let version = version.map(ToString::to_string);
    let mut component = Component::new(Classification::Library, name, "", Some(reference.into()));
    component.purl = version.as_ref().and_then(|version| Purl::new("generic", name, version).ok());
    component.version = version.as_deref().map(Into::into);
    let property =
        |(name, value): &(String, String)| Property::new(format!("buildhpc:{name}"), value);
    component.properties = Some(Properties(facts.iter().map(property).collect()));
    component
}

/// `entries` hold all that they need.
pub fn cyclonedx(entries: &[Installed]) -> Result<String> {
    let mut components = BTreeMap::new();
    let mut graph = Vec::new();
    for Installed { manifest, prefix, .. } in entries {
        let mut dependencies: Vec<String> = manifest
            .dependencies
            .iter()
            .filter_map(|dependency| Some(dependency.entry.as_ref()?.to_string()))
            .collect();
        let sites = manifest.dependencies.iter().filter(|dependency| dependency.entry.is_none());
        let sites = sites.map(|dependency| {
            (dependency.name.as_str(), dependency.version.as_ref(), &dependency.prefix)
        });
        let cuda = manifest.cuda.iter().map(|cuda| ("cuda", Some(&cuda.version), &cuda.root));
        let rocm = manifest.rocm.iter().map(|rocm| &rocm.toolkit);
        let rocm = rocm.map(|toolkit| ("rocm", Some(&toolkit.version), &toolkit.root));
        for (name, version, prefix) in sites.chain(cuda).chain(rocm) {
            let reference = format!("site:{name}:{}", prefix.display());
            let facts =
                [("prefix".into(), prefix.display().to_string()), ("site".into(), "true".into())];
            components.insert(reference.clone(), component(name, version, &reference, &facts));
            dependencies.push(reference);
        }
        let mut facts = vec![
            ("prefix".into(), prefix.display().to_string()),
            ("hash".into(), manifest.hash.to_string()),
            ("compiler".into(), manifest.compiler.to_string()),
        ];
        facts.extend(
            manifest
                .options
                .iter()
                .map(|(name, value)| (format!("option:{name}"), value.to_string())),
        );
        let reference = manifest.entry.to_string();
        let mut ours =
            component(manifest.name.as_str(), Some(&manifest.version), &reference, &facts);
        ours.hashes = Some(Hashes(vec![Hash {
            alg: HashAlgorithm::SHA_256,
            content: HashValue(manifest.source.to_string()),
        }]));
        components.insert(reference.clone(), ours);
        graph.push(Dependency {
            dependency_ref: reference,
            dependencies: dependencies,
            provides: Vec::new(),
        });
    }
    let us =
        Component::new(Classification::Application, "buildhpc", env!("CARGO_PKG_VERSION"), None);
    let tools = Tools::Object { services: None, components: Some(Components(vec![us])) };
    let bom = Bom {
        serial_number: None,
        metadata: Some(Metadata { tools: Some(tools), ..Metadata::default() }),
        components: Some(Components(components.into_values().collect())),
        dependencies: Some(Dependencies(graph)),
        ..Bom::default()
    };
    let mut text = Vec::new();
    bom.output_as_json(&mut text, SpecVersion::V1_5)
        .map_err(|error| Error::failed(error.to_string()))?;
    Ok(String::from_utf8_lossy(&text).into_owned() + "\n")
}
