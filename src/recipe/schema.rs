//! A recipe as it is written. `docs/recipes.md` describes every key.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use toml::Spanned;
use url::Url;

use super::option::OptionValue;
use crate::base::digest::Digest;
use crate::base::name::PackageName;
use crate::base::range::VersionRange;
use crate::base::version::Version;

/// Text with `{{ ... }}` in it.
pub type Template = Spanned<String>;
/// An expression that is true or false. An absent one is true.
pub type Condition = Option<Spanned<String>>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub name: Spanned<PackageName>,
    pub summary: String,
    pub role: Option<Role>,
    #[serde(default)]
    pub uses: Vec<Use>,
    #[serde(default, rename = "release")]
    pub releases: Vec<Release>,
    #[serde(default, rename = "prefer")]
    pub preferences: Vec<Preference>,
    #[serde(default)]
    pub options: BTreeMap<Spanned<String>, OptionRule>,
    #[serde(default)]
    pub needs: Vec<Need>,
    #[serde(default, rename = "conflict")]
    pub conflicts: Vec<Caveat>,
    #[serde(default, rename = "obstacle")]
    pub obstacles: Vec<Caveat>,
    #[serde(default, rename = "warning")]
    pub warnings: Vec<Caveat>,
    #[serde(default, rename = "patch")]
    pub patches: Vec<Patch>,
    #[serde(default, rename = "prepare")]
    pub preparations: Vec<Preparation>,
    pub build: Option<Build>,
    #[serde(default, rename = "check")]
    pub checks: Vec<Check>,
    #[serde(default)]
    pub env: BTreeMap<Spanned<String>, Template>,
    pub site: Option<Site>,
}

/// What a package is for, which decides how it is proved.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Mpi,
    Nccl,
    NcclTests,
    /// Only runs while other packages are built.
    Tool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Use {
    #[serde(rename = "cuda")]
    Cuda,
    #[serde(rename = "c++")]
    Cxx,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub version: Spanned<Version>,
    #[serde(default)]
    pub tested: Tested,
    /// Whether the speed-ups that take a release's makefiles on trust were shown to be safe.
    #[serde(default)]
    pub shortcuts: bool,
    #[serde(default, rename = "source")]
    pub sources: Vec<Source>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tested {
    #[default]
    No,
    Built,
    Gpu,
}

impl fmt::Display for Tested {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::No => "not built yet",
            Self::Built => "built",
            Self::Gpu => "built and run on a GPU",
        })
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub url: Option<Spanned<Url>>,
    pub debian: Option<DebianSource>,
    pub sha256: Spanned<Digest>,
    /// The folder or archive, inside the download, that holds this package.
    pub inner: Option<Spanned<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DebianSource {
    pub package: String,
    pub suite: String,
    #[serde(default = "main_component")]
    pub component: String,
    pub file: String,
}

fn main_component() -> String {
    "main".into()
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preference {
    pub when: Condition,
    pub version: VersionRange,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OptionRule {
    pub summary: String,
    pub default: Spanned<OptionValue>,
    /// What `auto` comes to.
    pub auto: Condition,
    /// A package that is needed when the switch is on.
    pub needs: Option<Spanned<PackageName>>,
    #[serde(default)]
    pub choices: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Need {
    pub package: Spanned<PackageName>,
    pub version: Option<VersionRange>,
    pub prefer: Option<VersionRange>,
    pub when: Condition,
    pub reason: Option<String>,
    #[serde(default)]
    pub build_only: bool,
    /// The line of `configure` before which this need is never looked at.
    pub first_used: Option<String>,
}

/// A conflict, an obstacle or a warning.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caveat {
    pub when: Condition,
    pub reason: Template,
    pub fix: Option<Template>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    pub file: Spanned<String>,
    pub when: Condition,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preparation {
    pub run: Spanned<Vec<Template>>,
    pub when: Condition,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Build {
    pub system: System,
    #[serde(default)]
    pub args: Vec<Template>,
    #[serde(default)]
    pub extra: Vec<ExtraArgs>,
    #[serde(default)]
    pub make_args: Vec<Template>,
    /// Replaces `make install`.
    pub install: Option<Spanned<Vec<Template>>>,
    #[serde(default)]
    pub env: BTreeMap<Spanned<String>, Template>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum System {
    Autotools,
    Make,
    Cmake,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExtraArgs {
    pub when: Condition,
    pub args: Vec<Template>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The feature that a pass shows.
    pub shows: Option<String>,
    pub when: Condition,
    pub run: Spanned<Vec<Template>>,
    pub expect: Option<Template>,
    pub reject: Option<Template>,
}

/// How to recognise the site's own copy.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Site {
    pub header: Option<String>,
    pub library: Option<String>,
    pub program: Option<String>,
    /// Variables that name its prefix.
    #[serde(default)]
    pub variables: Vec<String>,
    /// Patterns for other prefixes.
    #[serde(default)]
    pub folders: Vec<String>,
    /// Patterns over the header, or the program's `--version`; their groups are joined by dots.
    #[serde(default)]
    pub version: Vec<Spanned<String>>,
    /// A pattern over the library's strings, giving the CUDA that it was built for.
    pub cuda: Option<Spanned<String>>,
    /// How to get it, when it is missing.
    pub hint: Option<String>,
}

impl Document {
    pub fn name(&self) -> &PackageName {
        self.name.get_ref()
    }

    /// Every package that some release or option can need.
    pub fn possible_needs(&self) -> impl Iterator<Item = &Spanned<PackageName>> {
        let of_options = self.options.values().filter_map(|rule| rule.needs.as_ref());
        self.needs.iter().map(|need| &need.package).chain(of_options)
    }

    /// In the order written, as one `auto` may look at those before it.
    pub fn options_in_order(&self) -> Vec<(&str, &OptionRule)> {
        let mut options: Vec<_> = self.options.iter().collect();
        options.sort_by_key(|(name, _)| name.span().start);
        options.into_iter().map(|(name, rule)| (name.get_ref().as_str(), rule)).collect()
    }
}
