//! The checks that `doctor`, `verify` and the node inventory share.

pub mod finding;
