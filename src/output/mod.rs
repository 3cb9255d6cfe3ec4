//! Views of events, plans, proofs and errors. They work out nothing that a command depends on.

pub mod catalog;
pub mod check;
pub mod compat;
pub mod doctor;
pub mod error;
pub mod html;
pub mod junit;
pub mod log;
pub mod nodes;
pub mod plan;
pub mod plan_script;
pub mod progress;
pub mod proof;
pub mod report;
pub mod sbom;
mod screen;
pub mod spack;
pub mod style;
pub mod timings;

pub fn with_schema(mut fields: serde_json::Value) -> serde_json::Value {
    if let Some(fields) = fields.as_object_mut() {
        fields.insert("schema".into(), 1.into());
    }
    fields
}

/// One of the documents that `--json` prints.
pub fn json_document(fields: serde_json::Value) -> String {
    format!("{:#}\n", with_schema(fields))
}
