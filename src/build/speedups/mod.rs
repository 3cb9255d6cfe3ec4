//! Ways to build faster than a package's own commands do. Each gives the same files.

pub mod configure_overlap;
pub mod parallel_automake;
