//! What a recipe's commands see of its needs and compilers: their paths, or placeholders to hash.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::release::Settled;
use super::{Inputs, Package, Toolchain};
use crate::base::name::PackageName;
use crate::base::version::Version;
use crate::host::compiler::{Compiler, Fortran};
use crate::host::installation::is_system_folder;
use crate::recipe::{OptionValue, Recipe, Scope};

/// Stands for the Fortran compiler, which counts in a hash only where a command names it.
pub(super) const FC: &str = "<fc>";

/// What a recipe sees as `needs.NAME`.
#[derive(Serialize)]
struct NeedView<'a> {
    version: &'a Option<Version>,
    prefix: PathBuf,
    lib: PathBuf,
    /// The prefix, or `true` for a library that the compiler finds unaided. Given `/usr`, some
    /// configure scripts look only in `/usr/lib`.
    place: OptionValue,
    site: bool,
    options: &'a BTreeMap<String, OptionValue>,
}

pub(super) fn scope_with_needs<'a>(
    recipe: &Recipe,
    settled: &Settled<'a>,
    needed: &[&Package],
    as_placeholders: bool,
) -> Scope<'a> {
    let view = |need: &PackageName| {
        let package = needed.iter().find(|package| package.name == *need)?;
        let (prefix, lib): (PathBuf, PathBuf) = if as_placeholders {
            (format!("<{need}>").into(), format!("<{need} lib>").into())
        } else {
            (package.prefix.clone(), package.lib().unwrap_or_else(|| package.prefix.join("lib")))
        };
        let place = match is_system_folder(&lib) {
            true => OptionValue::Switch(true),
            false => OptionValue::Text(prefix.display().to_string()),
        };
        Some(NeedView {
            version: &package.version,
            prefix,
            lib,
            place,
            site: package.build().is_none(),
            options: &package.options,
        })
    };
    let views =
        recipe.possible_needs().map(|need| (need.get_ref().to_string(), view(need.get_ref())));
    let mut scope = settled.scope.clone();
    scope.set_table("needs", &views.collect());
    scope
}

/// A compiler counts by its version, not by its path.
pub(super) fn with_nameless_compilers<'a>(inputs: &Inputs, mut scope: Scope<'a>) -> Scope<'a> {
    let Toolchain { compiler, fortran, .. } = inputs.toolchain;
    scope.set(
        "compiler",
        Compiler { cc: "<cc>".into(), cxx: Some("<cxx>".into()), ..compiler.clone() },
    );
    scope.set("fortran", fortran.clone().map(|fortran| Fortran { fc: FC.into(), ..fortran }));
    scope
}
