//! `compat`'s tables: the compilers, drivers, GPUs and releases that work with each CUDA toolkit.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::Serialize;

use super::style::{STRONG, paint, table};
use crate::base::text;
use crate::base::types::name::PackageName;
use crate::base::types::version::Version;

const GPUS: [(u32, &str); 8] = [
    (37, "K80"),
    (60, "P100"),
    (70, "V100"),
    (75, "T4"),
    (80, "A100"),
    (89, "L40"),
    (90, "H100"),
    (100, "B200"),
];

#[derive(Serialize)]
pub struct Compatibility {
    pub toolkits: Vec<ToolkitFit>,
    pub site: Vec<SiteRow>,
}

#[derive(Serialize)]
pub struct ToolkitFit {
    pub cuda: Version,
    pub oldest_driver: Version,
    pub oldest_gcc: Option<u64>,
    pub newest_gcc: u64,
    pub newest_clang: u64,
    pub targets: Vec<u32>,
    pub packages: Vec<PackageFit>,
}

#[derive(Serialize)]
pub struct PackageFit {
    pub name: PackageName,
    /// The release that `install` would choose.
    pub default: Option<Version>,
    /// Oldest first.
    pub releases: Vec<ReleaseFit>,
}

#[derive(Serialize)]
pub struct ReleaseFit {
    pub version: Version,
    pub fits: bool,
    pub newest_gcc: Option<u64>,
    /// Why the release does not fit at all, or does not fit with a gcc newer than `newest_gcc`.
    pub reason: Option<String>,
}

/// One line of a site's matrix.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SiteRow {
    pub cuda: Version,
    pub library: String,
    pub version: Version,
    /// Whether the pair works on each kind of node; `None` where the site does not say.
    pub nodes: BTreeMap<String, Option<bool>>,
    pub notes: BTreeMap<String, String>,
}

struct Span<'a>(&'a Version, &'a Version);

impl Display for Span<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(first, last) if first == last => first.fmt(f),
            Self(first, last) => write!(f, "{first} to {last}"),
        }
    }
}

/// Joins neighbours that have the same value.
fn spans<'a, T: PartialEq>(items: impl Iterator<Item = (&'a Version, T)>) -> Vec<(Span<'a>, T)> {
    let mut spans: Vec<(Span, T)> = Vec::new();
    for (version, value) in items {
        match spans.last_mut() {
            Some((span, known)) if *known == value => span.1 = version,
            _ => spans.push((Span(version, version), value)),
        }
    }
    spans
}

/// The versions that are marked true, as in `1.9 to 1.11, 1.13`.
fn version_ranges<'a>(items: impl Iterator<Item = (&'a Version, bool)>) -> String {
    let held = text::list(spans(items).iter().filter(|(_, holds)| *holds).map(|(span, _)| span));
    if held.is_empty() { "none".into() } else { held }
}

impl Compatibility {
    /// With a single toolkit, the text also says why a release does not fit.
    pub fn text(&self) -> String {
        let cudas: BTreeSet<&Version> = self.site.iter().map(|row| &row.cuda).collect();
        let releases = match &self.toolkits[..] {
            [only] => releases_with_reasons(only),
            _ => self.releases_in_brief(),
        };
        let site = if cudas.len() == 1 { self.site_in_full() } else { self.site_in_brief(&cudas) };
        let site = site.map(|table| format!("{}\n{table}", paint(STRONG, "The site's matrix")));
        let tables = [self.limits(), releases, site];
        tables.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }

    fn limits(&self) -> Option<String> {
        let row = |toolkit: &ToolkitFit| {
            let targets = &toolkit.targets;
            let named = GPUS.iter().filter(|(target, _)| targets.contains(target));
            let ends = targets.first().zip(targets.last());
            vec![
                toolkit.cuda.to_string(),
                format!("{} or later", toolkit.oldest_driver),
                match toolkit.oldest_gcc {
                    Some(oldest) => format!("{oldest} to {}", toolkit.newest_gcc),
                    None => format!("up to {}", toolkit.newest_gcc),
                },
                format!("up to {}", toolkit.newest_clang),
                ends.map(|(first, last)| format!("sm_{first} to sm_{last}")).unwrap_or_default(),
                text::list(named.map(|(_, name)| name)),
            ]
        };
        table(&["CUDA", "driver", "gcc", "clang", "targets", "GPUs"], self.toolkits.iter().map(row))
    }

    fn releases_in_brief(&self) -> Option<String> {
        let mut rows = Vec::new();
        for (index, package) in self.toolkits.first()?.packages.iter().enumerate() {
            let cells = self.toolkits.iter().map(|toolkit| {
                let PackageFit { releases, default, .. } = &toolkit.packages[index];
                let fitting = releases.iter().map(|release| (&release.version, release.fits));
                (&toolkit.cuda, (version_ranges(fitting), default))
            });
            let mut name = package.name.to_string();
            for (cudas, (releases, default)) in spans(cells) {
                let default = default.as_ref().map_or_else(|| "-".into(), Version::to_string);
                rows.push(vec![std::mem::take(&mut name), cudas.to_string(), default, releases]);
            }
        }
        table(&["package", "CUDA", "default", "releases that fit"], rows)
    }

    fn kinds_of_node(&self) -> Vec<&str> {
        let kinds = self.site.iter().flat_map(|row| row.nodes.keys()).map(String::as_str);
        BTreeSet::from_iter(kinds).into_iter().collect()
    }

    fn site_in_full(&self) -> Option<String> {
        let kinds = self.kinds_of_node();
        let row = |row: &SiteRow| {
            let answers = kinds.iter().map(|kind| match row.nodes.get(*kind) {
                Some(Some(true)) => "yes".into(),
                Some(Some(false)) => "no".into(),
                _ => "-".into(),
            });
            let notes = text::list(row.notes.iter().map(|(name, note)| format!("{name}: {note}")));
            let start = [row.cuda.to_string(), row.library.clone(), row.version.to_string()];
            start.into_iter().chain(answers).chain([notes]).collect()
        };
        let titles = [&["CUDA", "library", "version"], &kinds[..], &["notes"]].concat();
        table(&titles, self.site.iter().map(row))
    }

    fn site_in_brief(&self, cudas: &BTreeSet<&Version>) -> Option<String> {
        let kinds = self.kinds_of_node();
        let mut by_release: BTreeMap<_, BTreeMap<&Version, &SiteRow>> = BTreeMap::new();
        for row in &self.site {
            by_release.entry((&row.library, &row.version)).or_default().insert(&row.cuda, row);
        }
        let rows = by_release.iter().map(|((library, version), rows)| {
            let works = |kind: &str, cuda: &Version| {
                rows.get(cuda).is_some_and(|row| row.nodes.get(kind) == Some(&Some(true)))
            };
            let cell =
                |kind: &&str| version_ranges(cudas.iter().map(|cuda| (*cuda, works(kind, cuda))));
            [library.to_string(), version.to_string()]
                .into_iter()
                .chain(kinds.iter().map(cell))
                .collect()
        });
        let titles: Vec<String> = kinds.iter().map(|kind| format!("CUDA on {kind}")).collect();
        let titles = ["library", "version"].into_iter().chain(titles.iter().map(String::as_str));
        table(&Vec::from_iter(titles), rows)
    }
}

fn releases_with_reasons(toolkit: &ToolkitFit) -> Option<String> {
    let mut rows = Vec::new();
    for package in &toolkit.packages {
        let verdicts = package.releases.iter().map(|release| {
            let fits = match (release.newest_gcc, &release.reason) {
                (Some(_), None) => "yes".into(),
                (Some(gcc), Some(_)) => format!("up to gcc {gcc}"),
                (None, _) => "no".into(),
            };
            let mut remarks = Vec::from_iter(release.reason.as_deref());
            if package.default.as_ref() == Some(&release.version) {
                remarks.insert(0, "the default");
            }
            (&release.version, [fits, remarks.join("; ")])
        });
        let mut name = package.name.to_string();
        for (releases, [fits, remarks]) in spans(verdicts) {
            rows.push(vec![std::mem::take(&mut name), releases.to_string(), fits, remarks]);
        }
    }
    table(&["package", "releases", "fit", "remarks"], rows)
}
