//! Loads the embedded signatures. `docs/troubleshooting.md` describes their format.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::Regex;
use serde::Deserialize;

use super::line_kinds::LineKinds;
use super::pattern::{Pattern, SHORTEST_ANCHOR};

#[derive(rust_embed::Embed)]
#[folder = "data/signatures/"]
struct Files;

/// An index into [`Catalog::patterns`].
pub type PatternId = usize;

/// How much a signature explains; the best comes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rank {
    /// Brings about other recognised errors, even ones printed before it.
    Root,
    #[default]
    Cause,
    /// A class of error, such as any missing header. Yields to a cause on the same line.
    Class,
    /// Follows from many causes, so it is reported only when nothing else is.
    Symptom,
}

/// `P` is a pattern's text as written, and its id once loaded.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature<P = PatternId> {
    pub id: String,
    #[serde(default)]
    pub rank: Rank,
    /// One of these marks the error itself.
    pub any: Vec<P>,
    /// One pattern of each list must also match, anywhere in the log.
    #[serde(default = "Vec::new")]
    pub with: Vec<Vec<P>>,
    /// None of these may match anywhere in the log.
    #[serde(default = "Vec::new")]
    pub unless: Vec<P>,
    pub cause: String,
    pub fix: String,
    pub source: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    sets: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    signature: Vec<Signature<String>>,
}

/// A line that changes what the errors around it mean.
#[derive(Clone, Copy)]
pub enum Marker {
    /// `config.log` starts a test, which may fail without harm.
    ProbeStarted,
    /// configure gave up, so the errors of its last test count.
    ProbeFatal,
    /// configure ended well.
    ProbesPassed,
    /// make carried on after the command just before.
    ErrorIgnored,
}

const MARKERS: [(&str, Marker); 4] = [
    (r"^configure:\d+: checking ", Marker::ProbeStarted),
    (r"^configure:\d+: error: ", Marker::ProbeFatal),
    (r"^configure: exit 0", Marker::ProbesPassed),
    (r"Error \d+ \(ignored\)", Marker::ErrorIgnored),
];

pub struct Catalog {
    pub signatures: Vec<Signature>,
    /// The markers' patterns come first.
    pub patterns: Vec<Pattern>,
    /// Finds the anchors of all patterns in one pass.
    anchors: AhoCorasick,
    /// The pattern that each anchor belongs to.
    owners: Vec<PatternId>,
    harmless: Regex,
}

impl Catalog {
    pub fn built_in() -> io::Result<&'static Self> {
        static CATALOG: LazyLock<Result<Catalog, String>> = LazyLock::new(Catalog::load);
        CATALOG
            .as_ref()
            .map_err(|why| io::Error::other(format!("the built-in signatures are invalid: {why}")))
    }

    pub fn marker(pattern: PatternId) -> Option<Marker> {
        MARKERS.get(pattern).map(|&(_, marker)| marker)
    }

    /// The patterns that have an anchor in a squeezed, lower-case line. One may come several times.
    pub fn candidates(&self, line: &[u8]) -> impl Iterator<Item = PatternId> {
        self.anchors
            .find_overlapping_iter(line)
            .map(|found| self.owners[found.pattern().as_usize()])
    }

    /// Whether byte `at` of a canonical line is in a part that can quote an error in a healthy log.
    pub fn is_harmless(&self, text: &str, at: usize) -> bool {
        self.harmless.find(text.as_bytes()).is_some_and(|part| part.start() < at)
    }

    fn load() -> Result<Self, String> {
        let mut names: Vec<_> = Files::iter().filter(|name| name.ends_with(".toml")).collect();
        names.sort();
        let mut table = PatternTable::default();
        for (text, _) in MARKERS {
            table.patterns.push(Pattern::new(text)?);
        }
        let mut written = Vec::new();
        for name in names {
            let data = Files::get(&name).ok_or_else(|| format!("{name} is absent"))?.data;
            let file: File = toml::from_slice(&data).map_err(|why| format!("{name}: {why}"))?;
            table.sets.extend(file.sets);
            written.extend(file.signature);
        }
        let signatures = written
            .into_iter()
            .map(|signature| table.resolve(signature))
            .collect::<Result<_, _>>()?;
        let (mut texts, mut owners) = (Vec::new(), Vec::new());
        for (id, pattern) in table.patterns.iter().enumerate() {
            texts.extend(pattern.anchors());
            owners.resize(texts.len(), id);
        }
        if let Some(text) = texts.iter().find(|text| text.len() < SHORTEST_ANCHOR) {
            return Err(format!("the plain text `{text}` of a pattern is too short"));
        }
        // A DFA takes 30 ms to build, and then searches more than twice as fast as the default.
        let anchors = AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).build(&texts);
        let anchors = anchors.map_err(|error| error.to_string())?;
        let harmless = LineKinds::load()?.harmless;
        Ok(Self { signatures, patterns: table.patterns, anchors, owners, harmless })
    }
}

/// Gives each distinct pattern one id, so that it is matched once however many use it.
#[derive(Default)]
struct PatternTable {
    sets: BTreeMap<String, Vec<String>>,
    ids: HashMap<String, PatternId>,
    patterns: Vec<Pattern>,
}

impl PatternTable {
    fn resolve(&mut self, written: Signature<String>) -> Result<Signature, String> {
        if written.source != "run" && !written.source.starts_with("https://") {
            return Err(format!("the source of `{}` is neither a URL nor \"run\"", written.id));
        }
        Ok(Signature {
            any: self.ids_of(&written.any)?,
            with: written.with.iter().map(|list| self.ids_of(list)).collect::<Result<_, _>>()?,
            unless: self.ids_of(&written.unless)?,
            id: written.id,
            rank: written.rank,
            cause: written.cause,
            fix: written.fix,
            source: written.source,
        })
    }

    fn ids_of(&mut self, list: &[String]) -> Result<Vec<PatternId>, String> {
        let mut ids = Vec::new();
        for entry in list {
            let texts = match entry.strip_prefix('@') {
                Some(name) => {
                    self.sets.get(name).ok_or_else(|| format!("no set is named `{name}`"))?.clone()
                }
                None => vec![entry.clone()],
            };
            for text in texts {
                ids.push(self.id_of(&text)?);
            }
        }
        Ok(ids)
    }

    fn id_of(&mut self, text: &str) -> Result<PatternId, String> {
        if let Some(&id) = self.ids.get(text) {
            return Ok(id);
        }
        let id = self.patterns.len();
        self.patterns.push(Pattern::new(text)?);
        self.ids.insert(text.to_owned(), id);
        Ok(id)
    }
}
