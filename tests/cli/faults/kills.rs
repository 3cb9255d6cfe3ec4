//! `kill -9` at 200 moments, drawn by a seed from all the calls that change a file or start a child.
//!
//! KILL_SEED draws others, and KILL_ROUNDS that many times as many.

use std::ops::Range;
use std::os::unix::process::ExitStatusExt;

use sha2::{Digest, Sha256};

use crate::support::server::Server;
use crate::support::{Ran, Site};

const STATE: &str = "store home buildhpc.lock";
const UPGRADE: &str = "install demo@2.0 dep@2.0";
/// Writes straight to the prefix, which is the harder case.
const NO_DESTDIR: &str = "include settings.mk\nNAME: main.c\n\t$(CC) main.c -o $@\n\
                          install:\n\tmkdir -p $(prefix)/bin\n\tcp NAME $(prefix)/bin\n";

struct Trials {
    site: Site,
    _server: Server,
    arguments: String,
}

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(1, |text| text.parse().unwrap())
}

impl Trials {
    /// `other`, and demo 1.0 on dep 1.0, are installed and locked before `set_up` runs.
    fn new(set_up: &str, arguments: &str) -> Self {
        let site = Site::new();
        let server = Server::of_folder(site.path("sources"));
        let releases = |name: &str| {
            let package = |version| match name {
                "dep" => site.package(name, version).file("Makefile", NO_DESTDIR),
                _ => site.package(name, version),
            };
            ["1.0", "2.0"].map(|version| package(version).release_at(&server.url)).concat()
        };
        site.recipe("dep", "", &releases("dep"), "");
        site.recipe(
            "demo",
            "",
            &releases("demo"),
            "[[needs]]\npackage = \"dep\"\n[[check]]\nrun = [\"{{ prefix }}/bin/demo\"]",
        );
        site.package("other", "1.0").publish("");
        site.write("buildhpc.toml", "packages = [\"demo@1.0\", \"dep@1.0\", \"other\"]");
        site.shell(&format!("$BUILDHPC install\n{set_up}\nmkdir saved; cp -a {STATE} saved"));
        let arguments = arguments.replace("$SERVER", &server.url);
        Self { site, _server: server, arguments }
    }

    fn restore(&self) {
        self.site.shell(&format!("rm -rf {STATE}; cp -a saved/* ."));
    }

    fn entries(&self) -> Vec<String> {
        let listed = self.site.run("list --json").code(0).never_says("warning").json();
        let entries = listed["packages"].as_array().unwrap().iter();
        entries.map(|package| package["entry"].as_str().unwrap().to_owned()).collect()
    }

    fn fingerprint(&self, entries: &[String]) -> String {
        let facts = "-printf '%p %m %s %T@\\n' -type f -exec sha256sum {} +";
        self.site.shell(&format!("cd store; find {} {facts} | sort", entries.join(" ")))
    }

    /// All that a user sees once `gc` has run.
    fn outcome(&self) -> String {
        self.site.shell(
            "$BUILDHPC gc > /dev/null; $BUILDHPC check; cat buildhpc.lock; cd store; ls -A . proofs
             readlink -e current/*; find modules -type f ! -name '.tmp*' | sort",
        )
    }

    /// Kills the command `count` times, between the first line that it says `from` in and the first with `until`.
    fn run(&self, count: u64, from: &str, until: Option<&str>) {
        let site = &self.site;
        let lock = || site.has("buildhpc.lock").then(|| site.read("buildhpc.lock"));
        let (before, old_lock) = (self.entries(), lock());
        let mut traced = site.with_mishap(site.command(&self.arguments), "MISHAP_TRACE", "trace");
        Ran::from(traced.output().unwrap()).code(0);
        let (after, new_lock) = (self.entries(), lock());
        let outcome = self.outcome();
        let kept: Vec<String> =
            before.iter().filter(|entry| after.contains(entry)).cloned().collect();
        self.restore();
        let untouched = self.fingerprint(&kept);

        let trace = site.read("trace");
        let call = |words| trace.lines().position(|line| line.contains(words)).unwrap() as u64;
        let calls = call(from)..until.map_or(trace.lines().count() as u64, call);
        let mut moments = self.moments(calls.clone());
        for _ in 0..count * setting("KILL_ROUNDS") {
            // Threads make the number of calls vary a little, so a late moment may never come.
            let moment =
                moments.by_ref().take(50).find(|moment| self.is_killed_at(*moment)).unwrap();
            eprintln!("`{}` was killed at call {moment}, of {calls:?}", self.arguments);
            assert_eq!(self.fingerprint(&kept), untouched);
            assert!([&old_lock, &new_lock].contains(&&lock()));
            let left = self.entries();
            self.assert_whole(&left);
            let is_to_do =
                |word: &&str| !word.contains("-1.0-") || left.iter().any(|entry| entry == word);
            let again: Vec<&str> = self.arguments.split(' ').filter(is_to_do).collect();
            if again != ["remove"] {
                site.run(&again.join(" ")).code(0);
            }
            assert_eq!(self.outcome(), outcome);
        }
    }

    fn moments(&self, calls: Range<u64>) -> impl Iterator<Item = u64> {
        let seed = format!("{} {}", setting("KILL_SEED"), &self.arguments[..2]);
        (0..).map(move |draw| {
            let digest = Sha256::digest(format!("{seed} {draw}"));
            1 + calls.start
                + u64::from_le_bytes(digest[..8].try_into().unwrap()) % (calls.end - calls.start)
        })
    }

    fn is_killed_at(&self, moment: u64) -> bool {
        self.restore();
        let mut doomed =
            self.site.with_mishap(self.site.command(&self.arguments), "MISHAP_KILL_AT", moment);
        doomed.output().unwrap().status.signal() == Some(9)
    }

    /// Every install, download and modulefile that can be seen is whole.
    fn assert_whole(&self, entries: &[String]) {
        let named_by_modules = self.site.shell(
            "$BUILDHPC check >&2; $BUILDHPC exec other -- other >&2; $BUILDHPC exec demo -- demo >&2
             for file in home/.cache/buildhpc/downloads/sha256/*; do
                 case $file in *.part) ;; *) echo \"${file##*/}  $file\" | sha256sum -c >&2 ;; esac
             done
             grep -rhoE --exclude '.tmp*' '[a-z]+-[12].0-[0-9a-f]{12}' store/modules | sort -u",
        );
        for entry in named_by_modules.lines() {
            assert!(entries.iter().any(|whole| whole == entry), "a module leads to {entry}");
        }
    }
}

#[test]
#[ignore = "scripts/test runs it"]
fn while_fetching() {
    Trials::new("", UPGRADE).run(25, "", Some(": unpack"));
}

#[test]
#[ignore = "scripts/test runs it"]
fn while_building() {
    Trials::new("", UPGRADE).run(35, ": unpack", Some("demo: install"));
}

#[test]
#[ignore = "scripts/test runs it"]
fn while_publishing() {
    Trials::new("", UPGRADE).run(40, "demo: install", None);
}

#[test]
#[ignore = "scripts/test runs it"]
fn while_installing_from_a_cache() {
    let push = format!(
        "$BUILDHPC {UPGRADE} --store built; $BUILDHPC cache keygen key
         $BUILDHPC cache push sources/cache --key key --store built; rm -r built"
    );
    Trials::new(&push, &format!("{UPGRADE} --cache-only --cache $SERVER/cache --trust key.pub"))
        .run(35, "", None);
}

#[test]
#[ignore = "scripts/test runs it"]
fn while_locking() {
    Trials::new("sed -i s/1.0/2.0/g buildhpc.toml", "lock").run(15, "", None);
}

#[test]
#[ignore = "scripts/test runs it"]
fn while_removing() {
    let mut trials = Trials::new(&format!("$BUILDHPC {UPGRADE}; $BUILDHPC rollback"), "remove");
    let old = trials
        .entries()
        .into_iter()
        .filter(|entry| entry.starts_with('d') && entry.contains("-1.0-"));
    trials.arguments += &old.map(|entry| format!(" {entry}")).collect::<String>();
    trials.run(25, "", None);
}

#[test]
#[ignore = "scripts/test runs it"]
fn while_collecting() {
    let garbage = format!(
        "$BUILDHPC {UPGRADE}; $BUILDHPC install other --set other.extra-args=x
         mkdir -p store/.staging-half-1.0-0123456789ab-x/bin store/half-1.0-0123456789ab/bin"
    );
    Trials::new(&garbage, "gc --old").run(25, "", None);
}
