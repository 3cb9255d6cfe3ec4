//! Each directory of `src/` imports only from those before it, as docs/architecture.md says.

use std::path::Path;

use regex::Regex;

/// The directories, in the order in which `lib.rs` declares them.
fn layers() -> Vec<String> {
    let lib = std::fs::read_to_string("src/lib.rs").unwrap();
    Regex::new(r"(?m)^mod (\w+);")
        .unwrap()
        .captures_iter(&lib)
        .map(|found| found[1].to_owned())
        .collect()
}

/// The top-level modules that a file names. `depth` is how many `super`s lead to the crate's root.
fn imports(source: &str, depth: usize) -> Vec<String> {
    let root = format!(r"(?:\bcrate::|(?:super::){{{depth}}})");
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = Regex::new(r"(?m)^\s*//.*").unwrap().replace_all(code, "");
    let paths = Regex::new(&format!(r"{root}(\w+|\{{[^;]*)")).unwrap();
    let first_words = Regex::new(r"(?:^\{?|,)\s*(\w+)").unwrap();
    let heads = |list: &str| {
        first_words.captures_iter(list).map(|found| found[1].to_owned()).collect::<Vec<_>>()
    };
    paths.captures_iter(&code).flat_map(|found| heads(&found[1])).collect()
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let source = "use crate::plan::Plan;\nuse crate::{build, output::log};\n// crate::verify\nlet a = super::super::store::X;";
    assert_eq!(imports(source, 2), ["plan", "build", "output", "store"]);
}

#[test]
fn no_directory_imports_from_a_later_one() {
    let (layers, mut upward) = (layers(), Vec::new());
    assert!(layers.first().unwrap() == "base" && layers.contains(&"commands".into()), "{layers:?}");
    for (index, layer) in layers.iter().enumerate() {
        for file in
            walkdir::WalkDir::new(Path::new("src").join(layer)).into_iter().map(Result::unwrap)
        {
            if file.file_type().is_dir() {
                continue;
            }
            let depth = file.depth() + usize::from(file.file_name() != "mod.rs");
            let imported = imports(&std::fs::read_to_string(file.path()).unwrap(), depth);
            for later in imported.iter().filter(|name| layers[index + 1..].contains(name)) {
                upward.push(format!("{} imports {later}", file.path().display()));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn the_manual_lists_the_directories_in_that_order() {
    let manual = std::fs::read_to_string("docs/architecture.md").unwrap();
    let rows = Regex::new(r"(?m)^\| `(\w+)/` \|").unwrap();
    assert_eq!(Vec::from_iter(rows.captures_iter(&manual).map(|row| row[1].to_owned())), layers());
}
