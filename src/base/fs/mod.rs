//! Files: atomic writes, leases on shared file systems, and outputs that lose nothing.

pub mod files;
pub mod lease;
pub mod output_file;
pub mod temporary;
