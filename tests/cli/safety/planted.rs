//! Plants foreign files and links all over a store, runs commands at random, and finds each unchanged.
//!
//! PLANT_SEED draws other histories, and PLANT_ROUNDS that many times as many.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use sha2::{Digest, Sha256};

use crate::provisioning::two_releases;
use crate::support::Site;

const HISTORIES: u64 = 6;
const STEPS: usize = 30;
/// Names that buildhpc uses itself, or nearly.
const NAMES: [&str; 22] = [
    "notes.txt",
    "demo",
    "dep",
    "default",
    "test",
    "1",
    "2",
    "7",
    "1.0",
    "2.0",
    "2.0.lua",
    ".version",
    ".previous",
    "thesis-202612261200",
    "demo-1.0-0123456789ab",
    "20261226.json",
    ".lease-notes",
    ".staging-mine",
    "set-aside",
    "toolkits",
    "bin",
    "tcl",
];
const COMMANDS: [&str; 22] = [
    "install demo@1.0",
    "install demo@2.0",
    "install demo@2.0 --set demo.cuda=on --relocatable",
    "install demo@1.0 --stack test",
    "install demo@2.0 --stack test --cache cache --trust key.pub",
    "install dep --permissions 770",
    "install dep --permissions 755",
    "install demo --permissions 700 --ld-library-path",
    "remove demo --all",
    "remove demo@1.0",
    "remove dep demo --all",
    "gc",
    "gc --old",
    "rollback",
    "rollback --stack test",
    "default-stack test",
    "default-stack default",
    "withdraw demo@1.0",
    "withdraw --undo demo",
    "verify",
    "check --repair",
    "cache push cache --key key",
];

#[derive(Debug, PartialEq)]
struct State {
    mode: u32,
    group: u32,
    contents: Vec<u8>,
}

fn state_of(path: &Path) -> Option<State> {
    let data = path.symlink_metadata().ok()?;
    let contents = match data.file_type() {
        kind if kind.is_symlink() => {
            fs::read_link(path).unwrap().into_os_string().into_encoded_bytes()
        }
        kind if kind.is_file() => fs::read(path).unwrap(),
        _ => Vec::new(),
    };
    Some(State { mode: data.mode(), group: data.gid(), contents })
}

struct History {
    site: Site,
    random: TestRng,
    planted: Vec<(PathBuf, State)>,
    /// So that a failure can be read.
    story: Vec<String>,
}

impl History {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.random.next_u32() as usize % items.len()].clone()
    }

    fn walk(&self, below: &str) -> impl Iterator<Item = walkdir::DirEntry> {
        walkdir::WalkDir::new(self.site.path(below)).sort_by_file_name().into_iter().flatten()
    }

    fn plant(&mut self) {
        let dirs: Vec<PathBuf> = self
            .walk("store")
            .filter(|entry| entry.file_type().is_dir())
            .map(|entry| entry.into_path())
            .collect();
        let mut path = self.pick(&dirs).join(self.pick(&NAMES));
        if path.symlink_metadata().is_ok() {
            return;
        }
        let kind =
            self.pick(&["file", "file in a directory", "link", "link", "copy of a modulefile"]);
        if kind == "file in a directory" {
            fs::create_dir(&path).unwrap();
            path.push("own");
        }
        let module = self.walk("store/modules/tcl/dep").find(|entry| entry.file_name() == "1.0");
        match (kind, module) {
            ("link", _) => {
                let targets =
                    ["outside", "outside/file", "nowhere"].map(|name| self.site.path(name));
                symlink(self.pick(&targets), &path).unwrap();
            }
            ("copy of a modulefile", Some(module))
                if module.file_type().is_file() && !path.ends_with("dep/1.0") =>
            {
                fs::copy(module.path(), &path).unwrap();
            }
            _ => {
                fs::write(&path, format!("precious {}", self.planted.len())).unwrap();
                let mode = self.pick(&[0o600, 0o644, 0o400, 0o755]);
                fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
            }
        }
        self.story.push(format!("plant a {kind} at {}", path.display()));
        self.planted.push((path.clone(), state_of(&path).unwrap()));
    }

    /// Says whether the command succeeded.
    fn run_a_command(&mut self) -> bool {
        let command = self.pick(&COMMANDS);
        let output = self.site.command(command).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        self.story.push(format!("{command}: {}\n{said}", output.status));
        assert!(matches!(output.status.code(), Some(0..=2)), "{}", self.story.join("\n"));
        for index in 0..self.planted.len() {
            let (path, state) = &self.planted[index];
            if state_of(path).as_ref() == Some(state) {
                continue;
            }
            // A repair or a new build needs the entry's directory, and says where its other files went.
            let is_it = |found: &walkdir::DirEntry| {
                found.file_name() == path.file_name().unwrap()
                    && state_of(found.path()).as_ref() == Some(state)
            };
            let moved =
                self.walk("store").filter(is_it).map(|found| found.into_path()).find(|found| {
                    let places = said.split_whitespace().filter(|word| word.starts_with('/'));
                    said.contains("now in")
                        && places.into_iter().any(|place| found.starts_with(place))
                });
            self.planted[index].0 =
                moved.unwrap_or_else(|| panic!("{}\n{path:?} was changed", self.story.join("\n")));
        }
        output.status.success()
    }
}

#[test]
fn foreign_files_and_links_survive_any_commands() {
    let setting = |name| std::env::var(name).map_or(1, |text| text.parse::<u64>().unwrap());
    let (mut successes, histories) = (0, HISTORIES * setting("PLANT_ROUNDS"));
    for number in 0..histories {
        let site = two_releases();
        site.shell(
            "mkdir -m 700 outside; echo precious > outside/file; chmod 600 outside/file; $BUILDHPC cache keygen key
             $BUILDHPC install demo@1.0; $BUILDHPC install demo@2.0; $BUILDHPC cache push cache --key key",
        );
        let outside = site.snapshot("outside");
        let seed = Sha256::digest(format!("{} {number}", setting("PLANT_SEED")));
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
        let mut history = History { site, random, planted: Vec::new(), story: Vec::new() };
        for _ in 0..STEPS {
            history.plant();
            history.plant();
            successes += u64::from(history.run_a_command());
        }
        assert_eq!(history.site.snapshot("outside"), outside, "{}", history.story.join("\n"));
    }
    // Commands that were all refused would show nothing.
    assert!(successes * 2 > histories * STEPS as u64, "only {successes} commands succeeded");
}
