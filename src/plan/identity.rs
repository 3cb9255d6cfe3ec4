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

pub(super) fn of_external(name: &PackageName, role: Option<Role>, copy: &External) -> String {
    let mut lines = vec![format!("format {FORMAT}"), format!("site {name}")];
    lines.extend(copy.version.iter().map(|version| format!("version {version}")));
    lines.extend(copy.cuda.iter().map(|cuda| format!("cuda {cuda}")));
    lines.extend(copy.features.iter().map(|(feature, has)| format!("feature {feature} {has}")));
    // Its path reaches the result, unless it only runs during the build or is found unaided.
    if role != Some(Role::Tool) && !copy.lib.as_deref().is_some_and(is_system_dir) {
        lines.push(format!("prefix {}", json(&copy.prefix)));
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
    // Its path counts, as it is in the RPATH.
    lines
        .extend(toolkit.map(|toolkit| format!("cuda {} {}", toolkit.version, json(&toolkit.root))));
    let rocm = toolchain.rocm.as_ref().filter(|_| ingredients.uses_rocm).map(|rocm| &rocm.toolkit);
    lines.extend(rocm.map(|rocm| format!("rocm {} {}", rocm.version, json(&rocm.root))));
    let fortran = toolchain.fortran.as_ref().filter(|_| ingredients.uses_fortran);
    lines.extend(fortran.map(|fortran| format!("fortran {fortran}")));
    lines.extend(toolchain.modules.without_toolkit().map(|module| format!("module {module}")));
    let runtime = toolchain.runtime_dirs(ingredients.uses_fortran);
    lines.extend(runtime.iter().map(|dir| format!("runtime {}", json(dir))));
    lines.extend(
        evaluated.options.iter().map(|(option, value)| format!("option {option} {}", json(value))),
    );
    lines.extend(
        ingredients
            .dependencies
            .iter()
            .map(|dependency| format!("need {dependency} {}", dependency.hash)),
    );
    lines.extend(
        ingredients.patches.iter().map(|patch| format!("patch {}", Digest::of(&patch.text))),
    );
    lines.extend(
        procedure.build_env.iter().map(|(name, value)| format!("build-env {name} {}", json(value))),
    );
    lines.extend(
        procedure.steps.iter().map(|step| format!("{} {}", step.phase.name(), json(&step.words))),
    );
    lines.extend(
        procedure
            .checks
            .iter()
            .map(|check| format!("check {}", json(&(&check.run, &check.expect, &check.reject)))),
    );
    lines.extend(procedure.gpu_code.iter().map(|file| format!("gpu-code {}", json(file))));
    lines.extend(
        procedure.run_env.iter().map(|(name, value)| format!("env {name} {}", json(value))),
    );
    let text = lines.join("\n") + "\n";
    match toolkit.and_then(|toolkit| {
        Some((&toolkit.root, toolkit.root.strip_prefix(ingredients.store).ok()?))
    }) {
        Some((root, in_store)) => {
            text.replace(&*root.to_string_lossy(), &format!("<store>/{}", in_store.display()))
        }
        None => text,
    }
}

/// Quoted, so that no value can pass for two.
fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
