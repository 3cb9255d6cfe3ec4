//! The text that names a build. It is hashed, and kept, so that "why was this rebuilt" is a diff.
//!
//! Any change to what is written here renames every entry, and must raise `FORMAT`. A new line
//! need not, if it is written only for builds that could not be made before.

use std::path::Path;

use super::release::Evaluated;
use super::{External, Package, Patch, Procedure, Toolchain};
use crate::base::types::digest::Digest;
use crate::base::types::name::PackageName;
use crate::host::installation::is_system_dir;
use crate::recipe::schema::Role;

const FORMAT: u32 = 1;

pub(super) fn of_external(name: &PackageName, role: Option<Role>, external: &External) -> String {
    let mut lines = vec![format!("format {FORMAT}"), format!("site {name}")];
    if let Some(version) = &external.version {
        lines.push(format!("version {version}"));
    }
    if let Some(cuda) = &external.cuda {
        lines.push(format!("cuda {cuda}"));
    }
    for (feature, has) in &external.features {
        lines.push(format!("feature {feature} {has}"));
    }
    // Its path ends up in what is built, unless it is a build tool or in a system directory.
    if role != Some(Role::Tool) && !external.lib.as_deref().is_some_and(is_system_dir) {
        lines.push(format!("prefix {}", json(&external.prefix)));
    }
    lines.join("\n") + "\n"
}

pub(super) struct Ingredients<'a> {
    pub name: &'a PackageName,
    pub evaluated: &'a Evaluated<'a>,
    pub toolchain: &'a Toolchain,
    pub uses_cuda: bool,
    pub uses_rocm: bool,
    pub uses_fortran: bool,
    pub dependencies: &'a [&'a Package],
    pub patches: &'a [Patch],
    /// Rendered with placeholders for every prefix.
    pub procedure: &'a Procedure,
    pub store: &'a Path,
}

pub(super) fn of_build(ingredients: &Ingredients) -> String {
    let Ingredients { name, evaluated, toolchain, procedure, .. } = ingredients;
    let Toolchain { platform, compiler, cuda, .. } = toolchain;
    let mut lines = vec![
        format!("format {FORMAT}"),
        format!("package {name} {}", evaluated.release.version.get_ref()),
        format!("source {} {}", evaluated.source.sha256, json(&evaluated.source.inner)),
        format!("platform {} {}", platform.arch, platform.libc),
        format!("compiler {compiler}"),
    ];
    let toolkit = cuda.as_ref().filter(|_| ingredients.uses_cuda).map(|cuda| &cuda.toolkit);
    if let Some(toolkit) = toolkit {
        // The toolkit's path counts, as it is in the RPATH.
        lines.push(format!("cuda {} {}", toolkit.version, json(&toolkit.root)));
    }
    if ingredients.uses_rocm
        && let Some(rocm) = &toolchain.rocm
    {
        lines.push(format!("rocm {} {}", rocm.toolkit.version, json(&rocm.toolkit.root)));
    }
    let fortran = toolchain.fortran.as_ref().filter(|_| ingredients.uses_fortran);
    if let Some(fortran) = fortran {
        lines.push(format!("fortran {fortran}"));
    }
    for module in toolchain.modules.without_toolkit() {
        lines.push(format!("module {module}"));
    }
    for dir in toolchain.runtime_dirs(fortran) {
        lines.push(format!("runtime {}", json(&dir)));
    }
    for (option, value) in &evaluated.options {
        lines.push(format!("option {option} {}", json(value)));
    }
    for dependency in ingredients.dependencies {
        lines.push(format!("need {dependency} {}", dependency.hash));
    }
    for patch in ingredients.patches {
        lines.push(format!("patch {}", Digest::of(&patch.text)));
    }
    for (name, value) in &procedure.build_env {
        lines.push(format!("build-env {name} {}", json(value)));
    }
    for step in &procedure.steps {
        lines.push(format!("{} {}", step.phase.name(), json(&step.argv)));
    }
    for check in &procedure.checks {
        lines.push(format!("check {}", json(&(&check.run, &check.expect, &check.reject))));
    }
    for file in &procedure.gpu_code {
        lines.push(format!("gpu-code {}", json(file)));
    }
    for (name, value) in &procedure.run_env {
        lines.push(format!("env {name} {}", json(value)));
    }
    let text = lines.join("\n") + "\n";
    // A toolkit that was fetched into the store must not tie the hash to the store's path.
    if let Some(toolkit) = toolkit
        && let Ok(in_store) = toolkit.root.strip_prefix(ingredients.store)
    {
        return text
            .replace(&*toolkit.root.to_string_lossy(), &format!("<store>/{}", in_store.display()));
    }
    text
}

/// Quoted, so that no value can pass for two.
fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
