//! Checked values that every layer shares: versions, ranges, checksums and package names.

pub mod digest;
pub mod name;
pub mod range;
pub mod version;
