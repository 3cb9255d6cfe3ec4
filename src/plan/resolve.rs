//! Chooses a release, or the site's copy, of every package.
//!
//! PubGrub does the search. Ours is the order in which it tries candidates: what the user named,
//! the site's copy, what a dependant or the toolkit prefers, then the newest.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use pubgrub::{
    Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError, Ranges,
};

use super::own_source::OwnSources;
use super::release::{self, Evaluated};
use super::{Access, External, Inputs, Source, unsolvable};
use crate::base::error::{Error, Result};
use crate::base::types::name::PackageName;
use crate::base::types::range::VersionRange;
use crate::base::types::version::Version;
use crate::base::{bounds, text};
use crate::recipe::Recipe;
use crate::recipe::schema::{Release, Role};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Request,
    Package(PackageName),
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request => f.write_str("the request"),
            Self::Package(name) => name.fmt(f),
        }
    }
}

#[derive(Clone)]
pub(super) enum Candidate<'a> {
    Site(External),
    Release(&'a Release),
}

impl Candidate<'_> {
    pub fn version(&self) -> Version {
        match self {
            Self::Site(copy) => copy.version.clone().unwrap_or_else(|| Version::from_numbers(&[0])),
            Self::Release(release) => release.version.get_ref().clone(),
        }
    }
}

pub(super) enum Choice<'a> {
    Site(External),
    Build(Rc<Evaluated<'a>>),
}

pub(super) struct Resolution<'a> {
    pub choices: BTreeMap<PackageName, Choice<'a>>,
    pub notes: Vec<String>,
    /// Packages whose chosen source cannot be had.
    pub out_of_reach: Vec<PackageName>,
}

type Memo<K, V> = RefCell<BTreeMap<K, V>>;

pub(super) struct Resolver<'a> {
    pub inputs: &'a Inputs<'a>,
    own: &'a OwnSources,
    candidates: Memo<PackageName, Rc<[Candidate<'a>]>>,
    sources: Memo<(PackageName, Version), (Source, Access)>,
    evaluated: Memo<(PackageName, Version), Rc<Evaluated<'a>>>,
    preferred_by_dependant: Memo<PackageName, VersionRange>,
    passed_over: Memo<PackageName, Vec<&'a Release>>,
    steps: Cell<usize>,
}

pub(super) fn resolve<'a>(inputs: &'a Inputs<'a>, own: &'a OwnSources) -> Result<Resolution<'a>> {
    let resolver = Resolver {
        inputs,
        own,
        candidates: Memo::default(),
        sources: Memo::default(),
        evaluated: Memo::default(),
        preferred_by_dependant: Memo::default(),
        passed_over: Memo::default(),
        steps: Cell::default(),
    };
    match pubgrub::resolve(&resolver, Node::Request, Version::from_numbers(&[0])) {
        Ok(solution) => resolver.conclude(solution.iter()),
        Err(PubGrubError::NoSolution(reasons)) => Err(unsolvable::explain(&resolver, &reasons)?),
        Err(
            PubGrubError::ErrorRetrievingDependencies { source, .. }
            | PubGrubError::ErrorChoosingVersion { source, .. }
            | PubGrubError::ErrorInShouldCancel(source),
        ) => Err(source),
    }
}

impl<'a> Resolver<'a> {
    pub fn is_given_by_user(&self, name: &PackageName) -> bool {
        self.inputs.request.external_choices.iter().any(|choice| choice.package == *name)
    }

    /// Every way to get a package, in the order of the recipe's and the user's preference.
    pub fn candidates(&self, name: &PackageName) -> Result<Rc<[Candidate<'a>]>> {
        if let Some(known) = self.candidates.borrow().get(name) {
            return Ok(known.clone());
        }
        let recipe = &self.inputs.recipes[name];
        let copies = self.inputs.provider.externals(recipe)?.into_iter().map(Candidate::Site);
        let releases = self.releases_by_preference(recipe)?.into_iter().map(Candidate::Release);
        let wanted = self.inputs.request.packages.iter().find(|wanted| wanted.name == *name);
        let wants_a_build = wanted
            .is_some_and(|wanted| wanted.version.is_some() || recipe.role == Some(Role::Tool));
        let wants_a_build =
            self.inputs.provider.pin(name).map_or(wants_a_build, |pin| pin.source.is_some());
        let all: Rc<[Candidate]> = match (self.is_given_by_user(name), wants_a_build) {
            (true, _) => copies.collect(),
            _ if self.own.contains_key(name) => releases.collect(),
            (false, true) => releases.chain(copies).collect(),
            (false, false) => copies.chain(releases).collect(),
        };
        self.candidates.borrow_mut().insert(name.clone(), all.clone());
        Ok(all)
    }

    fn releases_by_preference(&self, recipe: &'a Recipe) -> Result<Vec<&'a Release>> {
        let scope = release::machine_scope(self.inputs, recipe);
        let mut preferred = Vec::new();
        for preference in &recipe.preferences {
            if scope.holds(&preference.when)? {
                preferred.push(&preference.version);
            }
        }
        let releases = self.own.get(recipe.name()).map_or(&recipe.releases, |own| &own.releases);
        let mut releases: Vec<&Release> = releases.iter().collect();
        releases.sort_by_key(|release| {
            let version = release.version.get_ref();
            let rank = preferred.iter().position(|range| range.contains(version));
            (rank.unwrap_or(usize::MAX), std::cmp::Reverse(version))
        });
        Ok(releases)
    }

    fn candidate(&self, name: &PackageName, version: &Version) -> Result<Candidate<'a>> {
        let found = self
            .candidates(name)?
            .iter()
            .find(|candidate| candidate.version() == *version)
            .cloned();
        found.ok_or_else(|| Error::refused(format!("{name} has no release {version}")))
    }

    fn source(&self, name: &PackageName, release: &Release) -> (Source, Access) {
        if let Some(own) = self.own.get(name) {
            return (own.source.clone(), Access::Possible);
        }
        let key = (name.clone(), release.version.get_ref().clone());
        let mut sources = self.sources.borrow_mut();
        sources
            .entry(key)
            .or_insert_with(|| release::pin_source(self.inputs, name, release))
            .clone()
    }

    pub fn evaluate(&self, name: &PackageName, release: &'a Release) -> Result<Rc<Evaluated<'a>>> {
        let key = (name.clone(), release.version.get_ref().clone());
        if let Some(known) = self.evaluated.borrow().get(&key) {
            return Ok(known.clone());
        }
        let (source, _) = self.source(name, release);
        let evaluated =
            Rc::new(release::evaluate(self.inputs, &self.inputs.recipes[name], release, source)?);
        self.evaluated.borrow_mut().insert(key, evaluated.clone());
        Ok(evaluated)
    }

    /// The first candidate whose source can be had. If none can, the fetch will say why.
    fn first_within_reach<'c>(
        &self,
        name: &PackageName,
        candidates: &[&'c Candidate<'a>],
    ) -> Option<&'c Candidate<'a>> {
        let mut passed_over = Vec::new();
        for candidate in candidates {
            match candidate {
                Candidate::Release(release)
                    if self.source(name, release).1 == Access::Impossible =>
                {
                    passed_over.push(*release);
                }
                _ => {
                    self.passed_over.borrow_mut().insert(name.clone(), passed_over);
                    return Some(candidate);
                }
            }
        }
        self.passed_over.borrow_mut().remove(name);
        candidates.first().copied()
    }

    /// A copy that does not say its version is taken on the user's word.
    fn constraint(
        &self,
        name: &PackageName,
        range: &VersionRange,
    ) -> Result<(Node, Ranges<Version>)> {
        let unversioned = *range != VersionRange::any()
            && self.is_given_by_user(name)
            && matches!(
                self.candidates(name)?.first(),
                Some(Candidate::Site(External { version: None, .. }))
            );
        Ok((
            Node::Package(name.clone()),
            if unversioned { Ranges::full() } else { range.set().clone() },
        ))
    }

    fn conclude<'s>(
        &self,
        solution: impl Iterator<Item = (&'s Node, &'s Version)>,
    ) -> Result<Resolution<'a>> {
        let mut resolution =
            Resolution { choices: BTreeMap::new(), notes: Vec::new(), out_of_reach: Vec::new() };
        for (node, version) in solution {
            let Node::Package(name) = node else { continue };
            let choice = match self.candidate(name, version)? {
                Candidate::Site(copy) => Choice::Site(copy),
                Candidate::Release(release) => {
                    if self.source(name, release).1 == Access::Impossible {
                        resolution.out_of_reach.push(name.clone());
                    }
                    Choice::Build(self.evaluate(name, release)?)
                }
            };
            resolution.notes.extend(self.note_on_passed_over(name, version)?);
            resolution.choices.insert(name.clone(), choice);
        }
        resolution.notes.sort();
        Ok(resolution)
    }

    fn note_on_passed_over(&self, name: &PackageName, chosen: &Version) -> Result<Option<String>> {
        let mut versions = Vec::new();
        for release in self.passed_over.borrow_mut().remove(name).unwrap_or_default() {
            if self.evaluate(name, release)?.conflict.is_none() {
                versions.push(release.version.get_ref());
            }
        }
        Ok((!versions.is_empty()).then(|| {
            format!(
                "{name} {chosen}: passed over {}, whose source cannot be had",
                text::list(versions)
            )
        }))
    }
}

impl DependencyProvider for Resolver<'_> {
    type P = Node;
    type V = Version;
    type VS = Ranges<Version>;
    type Priority = usize;
    type M = String;
    type Err = Error;

    fn should_cancel(&self) -> Result<()> {
        let limit = bounds::RESOLVER_STEPS + self.inputs.recipes.iter().count();
        if self.steps.replace(self.steps.get() + 1) < limit {
            return Ok(());
        }
        Err(Error::refused(format!(
            "no releases that fit were found in the limit of {limit} steps"
        ))
        .hint("name some versions, as in PKG@VERSION"))
    }

    /// Dependants first, so that their preferences are known when their needs are chosen.
    fn prioritize(&self, node: &Node, _: &Self::VS, _: &PackageResolutionStatistics) -> usize {
        match node {
            Node::Request => usize::MAX,
            Node::Package(name) => self.inputs.recipes.height(name),
        }
    }

    fn choose_version(&self, node: &Node, range: &Self::VS) -> Result<Option<Version>> {
        let Node::Package(name) = node else { return Ok(Some(Version::from_numbers(&[0]))) };
        let all = self.candidates(name)?;
        let mut allowed: Vec<&Candidate> =
            all.iter().filter(|candidate| range.contains(&candidate.version())).collect();
        let site_comes_first = matches!(allowed.first(), Some(Candidate::Site(_)));
        if let Some(preferred) =
            self.preferred_by_dependant.borrow().get(name).filter(|_| !site_comes_first)
        {
            allowed.sort_by_key(|candidate| !preferred.contains(&candidate.version()));
        }
        if let Some(pin) = self.inputs.provider.pin(name).filter(|pin| pin.source.is_some()) {
            allowed.sort_by_key(|candidate| Some(candidate.version()) != pin.version);
        }
        let chosen = if self.inputs.request.network.passes_over_unreachable() {
            self.first_within_reach(name, &allowed)
        } else {
            allowed.first().copied()
        };
        Ok(chosen.map(Candidate::version))
    }

    fn get_dependencies(
        &self,
        node: &Node,
        version: &Version,
    ) -> Result<Dependencies<Node, Self::VS, String>> {
        let mut constraints = Vec::new();
        match node {
            Node::Request => {
                for wanted in &self.inputs.request.packages {
                    let range = wanted.version.clone().unwrap_or_else(VersionRange::any);
                    constraints.push(self.constraint(&wanted.name, &range)?);
                }
            }
            Node::Package(name) => {
                if let Candidate::Release(release) = self.candidate(name, version)? {
                    let evaluated = self.evaluate(name, release)?;
                    if let Some(conflict) = &evaluated.conflict {
                        return Ok(Dependencies::Unavailable(conflict.text.clone()));
                    }
                    for requirement in &evaluated.requirements {
                        let dependency = &requirement.dependency.name;
                        if let Some(preferred) = &requirement.prefer {
                            self.preferred_by_dependant
                                .borrow_mut()
                                .insert(dependency.clone(), preferred.clone());
                        }
                        constraints.push(self.constraint(dependency, &requirement.range)?);
                    }
                }
            }
        }
        Ok(Dependencies::Available(constraints.into_iter().collect()))
    }
}
