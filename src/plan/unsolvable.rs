//! Puts into words why no set of releases fits, with a way out.

use pubgrub::{DerivationTree, External, Ranges};

use super::resolve::{Candidate, Node, Resolver};
use crate::base::error::{Error, Result};
use crate::base::name::PackageName;
use crate::base::range::VersionRange;
use crate::base::text;
use crate::base::version::Version;

type Reasons = DerivationTree<Node, Ranges<Version>, String>;

/// One fact that stands in the way. Releases that share it are named together.
struct Fact {
    package: Option<PackageName>,
    versions: Vec<Version>,
    statement: String,
    /// A fact such as "a needs b" matters, but is not the cause.
    is_cause: bool,
}

#[derive(Default)]
struct Account {
    facts: Vec<Fact>,
    hints: Vec<String>,
}

impl Account {
    fn add(&mut self, release: Option<(&PackageName, Version)>, statement: String, is_cause: bool) {
        let (package, version) = release.map(|(name, version)| (name.clone(), version)).unzip();
        match self
            .facts
            .iter_mut()
            .find(|fact| fact.package == package && fact.statement == statement)
        {
            Some(fact) => fact.versions.extend(version),
            None => self.facts.push(Fact {
                package,
                versions: version.into_iter().collect(),
                statement,
                is_cause,
            }),
        }
    }

    fn hint(&mut self, hint: Option<String>) {
        self.hints.extend(hint.filter(|hint| !self.hints.contains(hint)));
    }
}

impl Fact {
    fn sentence(mut self) -> String {
        self.versions.sort();
        self.versions.dedup();
        match (&self.package, &self.versions[..]) {
            (None, _) => self.statement,
            (Some(name), [first, _, _, .., last]) => {
                format!("{name} {first} to {last} {}", self.statement)
            }
            (Some(name), versions) => format!("{name} {} {}", text::list(versions), self.statement),
        }
    }
}

pub(super) fn explain(resolver: &Resolver, reasons: &Reasons) -> Result<Error> {
    let mut account = Account::default();
    let mut pending = vec![reasons];
    let mut seen = std::collections::HashSet::new();
    while let Some(reason) = pending.pop() {
        match reason {
            DerivationTree::Derived(derived)
                if derived.shared_id.is_none_or(|id| seen.insert(id)) =>
            {
                pending.extend([&*derived.cause1, &*derived.cause2]);
            }
            DerivationTree::External(External::Custom(Node::Package(name), range, _)) => {
                conflicts(resolver, name, range, &mut account)?;
            }
            DerivationTree::External(External::FromDependencyOf(
                dependant,
                range,
                Node::Package(need),
                _,
            )) => {
                requirements(resolver, dependant, range, need, &mut account)?;
            }
            _ => {}
        }
    }
    if account.hints.is_empty() {
        account.hints.push(
            "name other versions, or leave them open; `buildhpc info PKG` lists the releases"
                .into(),
        );
    }
    let has_cause = account.facts.iter().any(|fact| fact.is_cause);
    let (headline, details): (Vec<Fact>, Vec<Fact>) =
        account.facts.into_iter().partition(|fact| fact.is_cause || !has_cause);
    let headline: Vec<String> = headline.into_iter().map(Fact::sentence).collect();
    let error = Error::refused(headline.join(if has_cause { "; " } else { ", but " }));
    Ok(account
        .hints
        .into_iter()
        .fold(error.details(details.into_iter().map(Fact::sentence)), Error::hint))
}

fn conflicts(
    resolver: &Resolver,
    name: &PackageName,
    range: &Ranges<Version>,
    account: &mut Account,
) -> Result<()> {
    for candidate in
        resolver.candidates(name)?.iter().filter(|candidate| range.contains(&candidate.version()))
    {
        if let Candidate::Release(release) = candidate
            && let Some(conflict) = &resolver.settle(name, release)?.conflict
        {
            account.add(
                Some((name, candidate.version())),
                format!("cannot be used: {}", conflict.text),
                true,
            );
            account.hint(conflict.fix.clone());
        }
    }
    Ok(())
}

fn requirements(
    resolver: &Resolver,
    dependant: &Node,
    range: &Ranges<Version>,
    need: &PackageName,
    account: &mut Account,
) -> Result<()> {
    let Node::Package(name) = dependant else {
        for wanted in resolver.inputs.request.packages.iter().filter(|wanted| wanted.name == *need)
        {
            let exists = any_exists(resolver, need, wanted.version.as_ref(), account)?;
            if exists && wanted.version.is_some() {
                account.add(None, format!("{wanted} was asked for"), false);
            }
        }
        return Ok(());
    };
    for candidate in
        resolver.candidates(name)?.iter().filter(|candidate| range.contains(&candidate.version()))
    {
        let Candidate::Release(release) = candidate else { continue };
        let settled = resolver.settle(name, release)?;
        for requirement in
            settled.requirements.iter().filter(|requirement| requirement.need.name == *need)
        {
            let versions = Some(&requirement.range).filter(|range| **range != VersionRange::any());
            let mut statement = versions
                .map_or_else(|| format!("needs {need}"), |range| format!("needs {need} {range}"));
            if let Some(reason) = &requirement.reason {
                statement = format!("{statement} ({reason})");
            }
            account.add(Some((name, candidate.version())), statement, false);
            any_exists(resolver, need, versions, account)?;
            account.hint(
                requirement
                    .option
                    .as_ref()
                    .map(|option| format!("to do without, add `--set {name}.{option}=off`")),
            );
        }
    }
    Ok(())
}

/// Whether anything at all is in the range. If not, that is the cause.
fn any_exists(
    resolver: &Resolver,
    name: &PackageName,
    range: Option<&VersionRange>,
    account: &mut Account,
) -> Result<bool> {
    let candidates = resolver.candidates(name)?;
    let mut versions: Vec<Version> = candidates.iter().map(Candidate::version).collect();
    if versions.iter().any(|version| range.is_none_or(|range| range.contains(version))) {
        return Ok(true);
    }
    versions.sort();
    match range.filter(|_| !versions.is_empty()) {
        Some(range) if resolver.is_given_by_user(name) => {
            account.add(
                None,
                format!("the {name} given with `--use` is {}, not {range}", text::list(versions)),
                true,
            );
            account.hint(Some("give another copy, or leave `--use` out to have it built".into()));
        }
        Some(range) => {
            account.add(None, format!("{name} has no release {range}"), true);
            account.hint(Some(format!("choose from: {}", text::list(versions))));
        }
        None => {
            account.add(
                None,
                format!("{name} was not found on this machine, and buildhpc cannot build it"),
                true,
            );
            account.hint(
                resolver.inputs.recipes[name].site.as_ref().and_then(|site| site.hint.clone()),
            );
            account.hint(Some(format!("if it is in an unusual place, add `--use {name}=PREFIX`")));
        }
    }
    Ok(false)
}
