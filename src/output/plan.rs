//! A plan, as a table and as JSON.

use serde_json::{Value, json};

use super::style::{DOUBTFUL, STRONG, columns, header, paint};
use crate::base::text;
use crate::host::compiler::Fortran;
use crate::plan::{Package, Plan};

pub fn text(plan: &Plan) -> String {
    let compiler = &plan.toolchain.compiler;
    let mut toolchain =
        vec![vec!["compiler".into(), format!("{compiler} ({})", compiler.cc.display())]];
    toolchain.extend(plan.toolchain.cuda.iter().map(|cuda| {
        let targets = text::list(cuda.targets.iter().map(|target| format!("sm_{target}")));
        vec![
            "CUDA".into(),
            format!("{} ({}) for {targets}", cuda.toolkit.version, cuda.toolkit.root.display()),
        ]
    }));
    toolchain.extend(plan.toolchain.rocm.iter().map(|rocm| {
        let (toolkit, targets) = (&rocm.toolkit, text::list(&rocm.targets));
        vec![
            "ROCm".into(),
            format!("{} ({}) for {targets}", toolkit.version, toolkit.root.display()),
        ]
    }));
    toolchain
        .extend(fortran(plan).map(|fortran| {
            vec!["Fortran".into(), format!("{fortran} ({})", fortran.fc.display())]
        }));
    let mut rows = vec![header(&["package", "version", "hash", "status", "source"])];
    for package in plan.packages.iter().filter(|package| package.needed) {
        let version = package.version.as_ref().map_or_else(|| "-".into(), ToString::to_string);
        let (hash, status, source) = match package.build() {
            Some(build) => (
                package.hash.short(),
                match (package.installed, package.cached) {
                    (true, _) => "installed",
                    (false, true) => "cached",
                    (false, false) => "to build",
                },
                text::list(build.source.copies.first()),
            ),
            None => ("-".into(), "the site's", package.prefix.display().to_string()),
        };
        rows.push(vec![package.name.to_string(), version, hash, status.into(), source]);
        if !package.options.is_empty() {
            let options: Vec<String> =
                package.options.iter().map(|(name, value)| format!("{name}={value}")).collect();
            rows.push([vec![String::new(); 4], vec![options.join(" ")]].concat());
        }
    }
    format!("{}\n{}", columns(&toolchain), columns(&rows))
}

fn fortran(plan: &Plan) -> Option<&Fortran> {
    let mut builds = plan.packages.iter().filter_map(Package::build);
    plan.toolchain.fortran.as_ref().filter(|_| builds.any(|build| build.uses_fortran))
}

/// What the user should know of a plan, for standard error.
pub fn remarks(plan: &Plan) -> String {
    let notes = plan.notes.iter().map(|note| format!("{}: {note}\n", paint(STRONG, "note")));
    let warnings =
        plan.warnings.iter().map(|warning| format!("{}: {warning}\n", paint(DOUBTFUL, "warning")));
    let blockers = plan.blockers.iter().map(|blocker| {
        format!("{}: this cannot be built here: {blocker}\n", paint(DOUBTFUL, "warning"))
    });
    notes.chain(warnings).chain(blockers).collect()
}

pub fn json(plan: &Plan) -> Value {
    let cuda = plan.toolchain.cuda.as_ref();
    let compiler = &plan.toolchain.compiler;
    json!({
        "compiler": { "family": compiler.family, "version": compiler.version, "cc": compiler.cc },
        "cuda": cuda.map(|cuda| json!({ "version": cuda.toolkit.version, "root": cuda.toolkit.root, "targets": cuda.targets })),
        "rocm": plan.toolchain.rocm.as_ref().map(|rocm| json!({ "version": rocm.toolkit.version, "root": rocm.toolkit.root, "targets": rocm.targets })),
        "fortran": fortran(plan),
        "packages": plan.packages.iter().filter(|package| package.needed).map(package_json).collect::<Vec<_>>(),
        "notes": plan.notes,
        "warnings": plan.warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "obstacles": plan.blockers.iter().map(ToString::to_string).collect::<Vec<_>>(),
    })
}

fn package_json(package: &Package) -> Value {
    let build = package.build();
    json!({
        "name": package.name,
        "version": package.version.as_ref().map_or_else(|| "unknown".into(), ToString::to_string),
        "hash": package.hash.short(),
        "installed": package.installed,
        "cached": package.cached,
        "site": build.is_none(),
        "prefix": package.prefix,
        "options": package.options,
        "needs": package.dependencies.iter().map(|dependency| &dependency.name).collect::<Vec<_>>(),
        "source": build.map(|build| &build.source),
        "patches": build.map(|build| build.patches.iter().map(|patch| &patch.name).collect::<Vec<_>>()),
        "build_env": build.map(|build| &build.procedure.build_env),
        "steps": build.map(|build| &build.procedure.steps),
    })
}
