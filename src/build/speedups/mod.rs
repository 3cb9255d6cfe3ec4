//! Ways to build faster than a package's own commands do. Each gives the same files.
//!
//! A release's `shortcuts` key, `Build::speedups` here, allows those that rely on its makefiles.

pub mod compiler_cache;
pub mod configure_overlap;
pub mod parallel_automake;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Speedups {
    On,
    Off,
}
