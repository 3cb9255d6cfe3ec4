//! Limits on the size of each input. All are far above real use; docs/faults.md lists them.

pub const RECIPE_BYTES: u64 = 1 << 20;
/// `buildhpc.toml`, a lock, a patch, a key, a site's matrix.
pub const TEXT_FILE_BYTES: u64 = 16 << 20;
/// PBS lists each host once for every core.
pub const HOST_FILE_BYTES: u64 = 64 << 20;
/// A manifest, an entry's list of files, a proof, an index.
pub const RECORD_BYTES: u64 = 256 << 20;
pub const BENCHMARK_LOG_BYTES: u64 = 1 << 30;
/// Downloaded, or unpacked.
pub const ARCHIVE_BYTES: u64 = 16 << 30;
pub const ARCHIVE_MEMBERS: u64 = 500_000;
pub const ARCHIVE_DEPTH: usize = 100;

pub const HOSTS: u64 = 100_000;
pub const RANGE_BYTES: usize = 1024;
/// It bounds the depth of every walk over the graph.
pub const DEPENDENCY_DEPTH: usize = 1000;
/// Besides one for each recipe. Each dead end makes the later steps slower.
pub const RESOLVER_STEPS: usize = 500;

/// Templates, conditions and words of commands; and options and dependencies.
pub const RECIPE_TEMPLATES: usize = 2000;
pub const RECIPE_NAMES: usize = 200;
/// Names, values and signs between a template's braces.
pub const TEMPLATE_TOKENS: usize = 300;
pub const TEMPLATE_DEPTH: usize = 8;
pub const TEMPLATE_STEPS: u64 = 10_000;
pub const FILTER_BYTES: usize = 8 << 10;
pub const TEMPLATE_OUTPUT_BYTES: usize = 64 << 10;
