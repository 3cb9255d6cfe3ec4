//! Holds the binary to what release 0.1.0 stored, accepted and printed. Additions are welcome.
//!
//! A failure here means that a user of that release would be broken: mend the code, never the
//! fixtures. See tests/fixtures/release-0.1.0/README.md.

mod commands;
mod fixture;
mod json;
mod keys;
// A hash covers the CPU's kind, so on another kind these plans name other builds.
#[cfg(target_arch = "x86_64")]
mod planning;
mod store;
#[allow(dead_code, reason = "tests/cli uses the rest")]
#[path = "../cli/support/mod.rs"]
mod support;
