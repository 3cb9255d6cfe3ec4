//! Asks one node what it has: its facts, the hashes of the stack's files as it reads them, and
//! whether a kernel runs on each of its GPUs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::probe_bundle::ProbeBundle;
use super::{Condition, Finding};
use crate::base::error::Result;
use crate::base::fs::files;
use crate::base::process::{Captured, ExitStatus};
use crate::base::text;
use crate::base::types::digest::Digest;
use crate::diagnose;
use crate::host::host_name::HostName;
use crate::launch::Remote;
use crate::verify::expected::LAST;
use crate::verify::results::Failure;
use crate::verify::{Blame, Subject, facts, kernel};

const FACTS: &str = include_str!("../../../data/node-facts.sh");
const USABLE_GPUS: &str = "usable GPUs";
/// Of another's MPI, the libraries that are compared. Its directory may hold a whole system's.
const MPI_LIBRARIES: [&str; 5] = ["libmpi*", "libopen-*", "libpmix*", "libprrte*", "libuc[mpst]"];

/// The files that running ranks read, and the hashes that they should have.
pub(super) struct Reference {
    pub hashes: BTreeMap<PathBuf, Digest>,
    /// Whether those were recorded by the install, and not only taken on this host just now.
    pub is_recorded: bool,
}

impl Reference {
    pub fn of(subject: &Subject, libmpi: Option<&Path>) -> Result<Self> {
        let mut hashes = BTreeMap::new();
        for entry in &subject.entries {
            for (name, digest) in entry.recorded_contents()?.digests() {
                let is_read =
                    ["bin/", "sbin/", "libexec/", "etc/"].iter().any(|dir| name.starts_with(dir));
                if is_read || name.contains(".so") {
                    let path = entry.prefix.join(name);
                    // Settings files are there to be edited, so this host's are what counts.
                    let edited =
                        name.starts_with("etc/").then(|| Digest::of_file(&path).ok()).flatten();
                    hashes.insert(path, edited.unwrap_or(digest));
                }
            }
        }
        let is_ours = |library: &&Path| {
            subject.entries.iter().any(|entry| library.starts_with(&entry.prefix))
        };
        let theirs = libmpi.filter(|library| !is_ours(library)).and_then(Path::parent);
        let libraries = theirs.iter().flat_map(|dir| {
            MPI_LIBRARIES.iter().flat_map(|name| files::matching(dir, &format!("{name}.so*")))
        });
        for library in libraries.filter_map(|library| library.canonicalize().ok()) {
            hashes.insert(library.clone(), Digest::of_file(&library)?);
        }
        Ok(Self { hashes, is_recorded: theirs.is_none() })
    }
}

#[derive(Default)]
pub(super) struct Inventory {
    /// As its ranks will report it.
    pub own_name: String,
    pub facts: BTreeMap<String, String>,
    /// The files whose hash is not the reference's. One that cannot be read has none.
    pub odd_files: BTreeMap<PathBuf, Option<Digest>>,
    pub gpus: usize,
    pub gpu_failure: Option<Failure>,
    /// Whether it holds a copy of the kit that is ours to remove.
    pub has_copy: bool,
}

pub(super) struct NodeProbe<'a> {
    remote: &'a Remote,
    bundle: &'a ProbeBundle,
    reference: &'a Reference,
    script: String,
    delivery: OnceLock<Result<String>>,
}

impl<'a> NodeProbe<'a> {
    pub fn new(remote: &'a Remote, bundle: &'a ProbeBundle, reference: &'a Reference) -> Self {
        let paths: Vec<_> = reference.hashes.keys().map(|path| path.to_string_lossy()).collect();
        let hashing: String = paths
            .chunks(200)
            .map(|some| format!("sha256sum {} 2>/dev/null\n", text::command_line(some)))
            .collect();
        let script =
            format!("{hashing}{} || echo 'BUILDHPC kit absent=1'\n{FACTS}", bundle.is_there());
        Self { remote, bundle, reference, script, delivery: OnceLock::new() }
    }

    pub fn take(&self, node: &HostName) -> Result<Result<Inventory, Finding>> {
        let mut output = self.remote.run(node, &self.script)?;
        // An sshd, such as a jump host's, drops some of many connections that start at once.
        for pause in [1, 2, 4].map(std::time::Duration::from_secs) {
            if output.text.contains("_exchange_identification") {
                crate::base::process::interrupt::sleep(pause)?;
                output = self.remote.run(node, &self.script)?;
            }
        }
        let mut facts: BTreeMap<String, String> = facts::of_kind(&output.text, "node")
            .filter_map(|fact| {
                Some((fact.word("fact")?.into(), text::last_lines(fact.text, 1).concat()))
            })
            .collect();
        let Some(own_name) = facts.remove("host") else {
            return Ok(Err((Condition::Down, silence(&output))));
        };
        let has_copy = facts::of_kind(&output.text, "kit").next().is_some();
        if has_copy {
            let script = self
                .delivery
                .get_or_init(|| self.bundle.delivery())
                .as_ref()
                .map_err(Clone::clone)?;
            let output = self.remote.run(node, script)?;
            if !output.status.succeeded() {
                let failure = Failure::new(
                    Blame::Node,
                    format!(
                        "it neither sees nor can make {}: {}",
                        self.bundle.dir().display(),
                        last_line(&output)
                    ),
                    "set XDG_STATE_HOME to a directory that every node can write to",
                );
                return Ok(Err((Condition::Different, failure)));
            }
        }
        let odd_files = self.odd_files(&output.text);
        let mut inventory =
            Inventory { own_name, facts, odd_files, has_copy, ..Inventory::default() };
        if let Some(probes) = &self.bundle.for_gpus {
            let words =
                ["/bin/sh".as_ref(), self.bundle.rank_script.as_path(), probes.alone.as_path()];
            let script = format!("{} {LAST}", text::command_line(words.map(Path::to_string_lossy)));
            match kernel::grade(&self.remote.run(node, &script)?, "a kernel") {
                Ok(count) => inventory.gpus = count,
                Err(failure) => inventory.gpu_failure = Some(failure),
            }
            inventory.facts.insert(USABLE_GPUS.into(), inventory.gpus.to_string());
        }
        Ok(Ok(inventory))
    }

    fn odd_files(&self, output: &str) -> BTreeMap<PathBuf, Option<Digest>> {
        let hash = |line: &str| {
            let (digest, path) = line.trim_end_matches('\r').split_once("  ")?;
            // sha256sum marks a line on which it has escaped the path.
            let unescaped = || {
                path.split("\\\\")
                    .map(|part| part.replace("\\n", "\n"))
                    .collect::<Vec<_>>()
                    .join("\\")
            };
            let path = if digest.starts_with('\\') { unescaped() } else { path.into() };
            Some((PathBuf::from(path), digest.trim_start_matches('\\').parse().ok()?))
        };
        let seen: BTreeMap<PathBuf, Digest> = output.lines().filter_map(hash).collect();
        let odd = self.reference.hashes.iter().filter(|(path, due)| seen.get(*path) != Some(due));
        odd.map(|(path, _)| (path.clone(), seen.get(path).copied())).collect()
    }
}

fn last_line(output: &Captured) -> String {
    match output.status {
        ExitStatus::TimedOut(limit) => format!("no answer in {} s", limit.as_secs()),
        ending => text::last_lines(&output.text, 1)
            .pop()
            .unwrap_or_else(|| format!("the command {ending}")),
    }
}

/// Why a node did not answer.
pub(super) fn silence(output: &Captured) -> Failure {
    let known = diagnose::diagnose(output.text.as_bytes()).unwrap_or_default().into_iter().next();
    let fix = known.map(|known| known.fix);
    Failure::new(
        Blame::Node,
        last_line(output),
        fix.unwrap_or_else(|| {
            "check that it is up, and that you can log in to it without a password".into()
        }),
    )
}
