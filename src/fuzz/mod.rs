//! Each parser of ours as a target for libFuzzer; `scripts/fuzz` runs them.
//!
//! Whatever a target is given, it must not panic, hang or write outside its directory. Inputs that
//! once did are kept in `tests/fuzz/TARGET`, with the seeds, and `cargo test` runs them again.

mod archives;
mod texts;

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::base::error::Result;

type Target = fn(&[u8]);

const TARGETS: [(&str, Target); 13] = [
    ("words", texts::words),
    ("hosts", texts::hosts),
    ("project", texts::project),
    ("recipe", texts::recipe),
    ("lock", texts::lock),
    ("log", texts::log),
    ("report", texts::report),
    ("launch", texts::launch),
    ("matrix", texts::matrix),
    ("patch", archives::patch),
    ("archive", archives::source),
    ("cache", archives::cache),
    ("binary", archives::binary),
];

#[cfg(feature = "fuzzing")]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("FUZZ_TARGET names a target").1(input)
});

/// The input as a file of that name, in a directory of its own.
fn as_file(name: &str, input: &[u8]) -> (TempDir, PathBuf) {
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join(name);
    std::fs::write(&file, input).unwrap();
    (dir, file)
}

/// Also renders an error, since that must not panic either.
fn shown<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert!(!crate::output::error::render(error).is_empty())).ok()
}

fn names_in(dir: &Path) -> Vec<String> {
    let children = crate::base::fs::files::children(dir);
    children.iter().map(|path| crate::base::fs::files::file_name(path)).collect()
}

#[test]
fn every_seed_and_finding_passes() {
    for (name, target) in TARGETS {
        let inputs = crate::base::fs::files::children(&Path::new("tests/fuzz").join(name));
        assert!(!inputs.is_empty(), "{name} has no seed");
        for input in inputs {
            eprintln!("{}", input.display());
            target(&std::fs::read(input).unwrap());
        }
    }
}
