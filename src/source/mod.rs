//! Gets sources, checks them, and turns them into patched trees.
//!
//! A download is known by its digest alone. Nothing reaches the cache, and so nothing is
//! unpacked, until its bytes have that digest.

mod debian;
mod fetch;
mod http;
pub mod mirror;
mod patch;
mod unpack;

pub use fetch::Fetcher;
pub use patch::apply_patch;
pub use unpack::Unpacker;
