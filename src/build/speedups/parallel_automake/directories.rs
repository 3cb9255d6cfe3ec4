//! Reads what `flat.mk` reported of each directory, and works out which must wait for which.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::base::fs::files;

const REPORT: &str = ".buildhpc-folder";

pub(super) struct Dir {
    pub path: PathBuf,
    pub is_automake: bool,
    pub objects: usize,
    /// The time to compile it, in rough tenths of a second.
    pub compile_weight: usize,
    /// What its libtool adds to a C compilation, if that is all it does.
    pub pic_flags: Option<String>,
    /// The earlier directories that must be finished first.
    pub after: Vec<usize>,
    has_fortran: bool,
    products: Vec<PathBuf>,
    inputs: Vec<PathBuf>,
}

impl Dir {
    /// The time to link it, in the same unit.
    pub fn link_weight(&self) -> usize {
        if self.products.is_empty() { 0 } else { 2 + self.inputs.len() }
    }
}

/// The directories in the order in which plain make would finish them.
pub(super) fn read(tree: &Path) -> Option<Vec<Dir>> {
    let mut reader = Reader::default();
    reader.visit(tree)?;
    let mut dirs = reader.dirs;
    let mut makers: HashMap<PathBuf, usize> = HashMap::new();
    for index in 0..dirs.len() {
        let dir = &dirs[index];
        let is_related = |earlier: &usize| {
            let other = &dirs[*earlier];
            // Nothing is known of a hand-written makefile, so it keeps its place in the order.
            !dir.is_automake
                || !other.is_automake
                // No makefile says which directory's Fortran modules it uses.
                || (dir.has_fortran && other.has_fortran)
                || other.path.starts_with(&dir.path)
                || dir.path.starts_with(&other.path)
        };
        let mut after: BTreeSet<usize> = (0..index).filter(is_related).collect();
        after.extend(
            dir.inputs
                .iter()
                .filter_map(|input| makers.get(input).or_else(|| makers.get(input.parent()?))),
        );
        makers
            .extend(dir.products.iter().chain([&dir.path]).map(|product| (product.clone(), index)));
        dirs[index].after = after.into_iter().collect();
    }
    Some(dirs)
}

#[derive(Default)]
struct Reader {
    dirs: Vec<Dir>,
    seen: BTreeSet<PathBuf>,
    /// By the directory of each libtool script; a bundled library has its own.
    pic_flags: BTreeMap<PathBuf, Option<String>>,
}

impl Reader {
    fn visit(&mut self, path: &Path) -> Option<()> {
        if !self.seen.insert(path.to_owned()) {
            return Some(());
        }
        let report = std::fs::read_to_string(path.join(REPORT)).ok()?;
        let words = |key: &str| {
            report
                .lines()
                .find_map(|line| line.strip_prefix(key))
                .unwrap_or_default()
                .split_whitespace()
        };
        let paths = |key: &str| {
            words(key).map(|word| files::normalize(&path.join(word))).collect::<Vec<_>>()
        };
        let top = paths("top:").pop().unwrap_or_default();
        let objects: usize = words("objects:").next()?.parse().ok()?;
        let mut own = Some(Dir {
            path: path.to_owned(),
            is_automake: words("automake:").next().is_some(),
            objects,
            compile_weight: objects / 2
                + paths("sources:").iter().map(|file| source_weight(file)).max().unwrap_or(0),
            pic_flags: self
                .pic_flags
                .entry(top)
                .or_insert_with_key(|top| pic_flags(&top.join("libtool")))
                .clone(),
            after: Vec::new(),
            has_fortran: words("fortran:").next().is_some(),
            products: paths("products:"),
            inputs: paths("inputs:"),
        });
        // A directory is built where `.` stands in SUBDIRS, else last.
        for child in paths("subdirs:") {
            if child == path { self.dirs.extend(own.take()) } else { self.visit(&child)? }
        }
        self.dirs.extend(own);
        Some(())
    }
}

/// A directory's files compile at once, so it takes as long as its slowest, which should start early.
fn source_weight(file: &Path) -> usize {
    let kilobytes =
        usize::try_from(file.metadata().map_or(0, |data| data.len()) >> 10).unwrap_or(0);
    if file.extension().is_some_and(|extension| extension == "c") {
        kilobytes
    } else {
        8 * kilobytes
    }
}

/// Only for a libtool that compiles each C file once, for a shared library, in the usual way.
fn pic_flags(libtool: &Path) -> Option<String> {
    let script = String::from_utf8_lossy(&std::fs::read(libtool).ok()?).into_owned();
    let (settings, _) = script.split_once("# ### END LIBTOOL CONFIG")?;
    let setting = |name: &str| {
        let value = settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))?;
        Some(value.trim_matches('"').trim())
    };
    let usual = [
        ("build_libtool_libs", "yes"),
        ("build_old_libs", "no"),
        ("compiler_c_o", "yes"),
        ("objdir", ".libs"),
        ("need_locks", "no"),
    ];
    let is_usual = usual.iter().all(|(name, value)| setting(name) == Some(value))
        && setting("pic_mode") != Some("no");
    setting("pic_flag").filter(|flags| is_usual && *flags == "-fPIC -DPIC").map(str::to_owned)
}
