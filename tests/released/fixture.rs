//! Puts what the release made into a test's own site.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::{Site, have};

pub const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/release-0.1.0");
/// Where the release ran.
const ORIGINAL_SITE: &str = "/srv/site";
const LMOD: &str = "/usr/share/lmod/lmod/libexec/lmod";

/// The released store's entries.
pub const APP_1: &str = "app-1.0-138d612247d3";
pub const APP_2: &str = "app-2.0-a31387666a75";
pub const APP_3: &str = "app-3.0-adba30434511";
pub const APP_3_FAST: &str = "app-3.0-48ae7ce47688";
pub const BASE_1: &str = "base-1.0-7baab028fd8b";
pub const BASE_2: &str = "base-2.0-d7631f7fb632";
pub const MPI: &str = "mpi-1.0-1d5600ee0dcf";
pub const FAILED_MPI: &str = "mpi-2.0-ca014de28161";
pub const SOLO_1: &str = "solo-1.0-87b864bfbfe9";
pub const SOLO_2: &str = "solo-2.0-e60deda270d6";
pub const TOOL: &str = "tool-1.0-c4acf78c1ecc";
pub const ENTRIES: [&str; 11] =
    [APP_1, APP_2, APP_3, APP_3_FAST, BASE_1, BASE_2, MPI, FAILED_MPI, SOLO_1, SOLO_2, TOOL];

pub fn read(name: &str) -> String {
    let path = format!("{RELEASE}/{name}");
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The rows of a tab-separated file, without its comments. Never empty.
pub fn table<const COLUMNS: usize>(name: &str) -> Vec<[String; COLUMNS]> {
    let row = |line: &str| {
        let mut cells = line.split('\t');
        std::array::from_fn(|_| cells.next().unwrap_or_default().to_owned())
    };
    let rows: Vec<_> = read(name).lines().filter(|line| !line.starts_with('#')).map(row).collect();
    assert!(!rows.is_empty(), "{name} is empty");
    rows
}

pub fn strings(list: &Value) -> BTreeSet<String> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap().to_owned()).collect()
}

pub fn set_of(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(ToString::to_string).collect()
}

pub fn have_lmod() -> bool {
    have(&[LMOD])
}

pub fn have_open_mpi() -> bool {
    have(&["mpicc.openmpi", "mpirun.openmpi"])
}

impl Site {
    /// The release's made-up machine and its recipes, with no store yet.
    pub fn of_release() -> Self {
        let mut site = Self::new();
        site.copy_in("machine");
        site.copy_in("recipes");
        site.set("PATH", site.expand("$SITE/machine/usr/bin:/usr/bin:/bin"));
        site
    }

    pub fn copy_in(&self, name: &str) {
        self.shell(&format!("cp -R '{RELEASE}/{name}' .; chmod -R u+w {name}"));
    }

    /// A fixture's text, as if the release had run in this site.
    pub fn released_text(&self, name: &str) -> String {
        read(name).replace(ORIGINAL_SITE, &self.expand("$SITE"))
    }

    /// An entry works only at the path that it was built for. So that path is replaced in every
    /// file, and the digests of the files that held it are replaced in the entries' records.
    pub fn with_released_store() -> Self {
        let site = Self::of_release();
        let listing = table::<6>("store.tsv");
        let digest = |text: &str| hex::encode(Sha256::digest(text));
        let (mut texts, mut digests) = (BTreeMap::new(), BTreeMap::new());
        for [kind, _, _, size, name, target] in &listing {
            let (name, path) = (format!("store/{name}"), site.path("store").join(name));
            match kind.as_str() {
                "d" => fs::create_dir_all(path.components().as_path()).unwrap(),
                "l" => symlink(target, path).unwrap(),
                // It holds only filling, which is kept out of git.
                _ if path.ends_with(".reserve") => {
                    fs::write(path, vec![1; size.parse().unwrap()]).unwrap();
                }
                _ => {
                    let text = site.released_text(&name);
                    digests.insert(digest(&read(&name)), digest(&text));
                    texts.insert(path, text);
                }
            }
        }
        for (path, mut text) in texts {
            if path.ends_with(".buildhpc/files.json") {
                text = digests.iter().fold(text, |text, (old, new)| text.replace(old, new));
            }
            fs::write(path, text).unwrap();
        }
        for [_, mode, time, _, name, _] in listing.iter().filter(|[kind, ..]| kind != "l") {
            let file = File::open(site.path("store").join(name)).unwrap();
            let mode = u32::from_str_radix(mode, 8).unwrap();
            file.set_permissions(PermissionsExt::from_mode(mode)).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs_f64(time.parse().unwrap())).unwrap();
        }
        site
    }

    pub fn entry(&self, entry: &str) -> String {
        self.expand(&format!("$SITE/store/{entry}"))
    }

    /// The entries that `list` shows.
    pub fn entries(&self) -> BTreeSet<String> {
        let listed = self.run("list --json").code(0).json();
        let packages = listed["packages"].as_array().unwrap();
        packages.iter().map(|package| package["entry"].as_str().unwrap().to_owned()).collect()
    }

    /// Each file's bytes and each link's target below a folder. Never empty.
    pub fn contents(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let bytes = |path: &Path| match path.read_link() {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs::read(path).unwrap(),
        };
        let contents: BTreeMap<_, _> = walkdir::WalkDir::new(self.path(folder))
            .into_iter()
            .map(Result::unwrap)
            .filter(|found| !found.file_type().is_dir())
            .map(|found| (found.path().display().to_string(), bytes(found.path())))
            .collect();
        assert!(!contents.is_empty(), "{folder} is empty");
        contents
    }

    /// Asserts the entry that `module load` gives for each name, in both trees; "" is none.
    #[track_caller]
    pub fn assert_modules(&self, expected: &[(&str, &str)]) {
        if !have_lmod() {
            return;
        }
        for language in ["lua", "tcl"] {
            let load = |(module, _): &(&str, &str)| {
                let variable = module.split('/').next().unwrap().to_uppercase() + "_ROOT";
                format!(
                    "(eval \"$({LMOD} sh load {module})\" || true; echo {module} ${{{variable}##*/}})\n"
                )
            };
            let found = self.shell(&format!(
                "export LMOD_CMD={LMOD} LMOD_IGNORE_CACHE=1 MODULEPATH=$SITE/store/modules/{language}\n{}",
                expected.iter().map(load).collect::<String>()
            ));
            let found: Vec<_> =
                found.lines().map(|line| line.split_once(' ').unwrap_or((line, ""))).collect();
            assert_eq!(found, expected, "in modules/{language}");
        }
    }
}
