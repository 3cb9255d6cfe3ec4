//! Modules, both ways: the site's as input to a build, and ours as its output.

use super::Context;
use crate::base::error::Result;
use crate::config::Request;

/// Puts this run under the site's modules that the request names or implies.
pub fn enter(_context: &Context, _request: &Request) -> Result<()> {
    Ok(())
}

/// Makes the store's modulefiles match its entries and their proofs.
pub fn refresh(_context: &Context) {}
