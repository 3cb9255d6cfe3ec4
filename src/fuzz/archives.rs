//! The targets that read archives and binaries, or write files.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{as_file, names_in, shown};
use crate::base::elf;
use crate::base::fs::files;
use crate::build::checks::gpu_code;
use crate::plan::Patch;
use crate::source::{self, Unpacker};
use crate::store::cache::Archive;

/// No mutation of a tar header would get past its checksum.
fn with_checksums(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    for block in bytes.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    bytes
}

/// `dir` held only `input`.
fn assert_confined(dir: &Path) {
    assert!(names_in(dir).iter().all(|name| name == "input" || name == "tree"));
    for entry in walkdir::WalkDir::new(dir).into_iter().flatten() {
        let data = entry.path().symlink_metadata().unwrap();
        let mode = data.permissions().mode();
        assert!(mode & 0o6000 == 0 && (!data.is_dir() || mode & 0o700 == 0o700), "{entry:?}");
    }
    files::remove_tree(dir).unwrap();
}

pub fn source(input: &[u8]) {
    let (dir, file) = as_file("input", &with_checksums(input));
    let inner = (input.len() % 2 == 1).then_some("inner");
    shown(Unpacker::new(dir.path()).unpack(&file, inner, &dir.path().join("tree")));
    assert_confined(dir.path());
}

pub fn cache(input: &[u8]) {
    let (dir, file) = as_file("input", &zstd::encode_all(&with_checksums(input)[..], 1).unwrap());
    if let Some(archive) = shown(Archive::open(file)) {
        shown(archive.unpack(&dir.path().join("tree"), "/a/store".as_ref()));
    }
    assert_confined(dir.path());
}

pub fn patch(input: &[u8]) {
    let (dir, file) = as_file("input", b"one\n");
    let tree = dir.path().join("tree");
    std::fs::create_dir(&tree).unwrap();
    std::fs::write(tree.join("file"), "one\ntwo\nthree\n").unwrap();
    std::os::unix::fs::symlink("..", tree.join("door")).unwrap();
    let patch = Patch { name: "patch".into(), text: String::from_utf8_lossy(input).into() };
    shown(source::apply_patch(&patch, &tree));
    assert_eq!(std::fs::read(file).unwrap(), b"one\n");
    assert_confined(dir.path());
}

pub fn binary(input: &[u8]) {
    let (_dir, file) = as_file("binary", input);
    let _ = (elf::linkage(&file), elf::constants(&file), elf::build_id_range(&file));
    gpu_code::held_in(&file);
}
