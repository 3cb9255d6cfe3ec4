//! Gets sources, checks them, and turns them into patched trees.
//!
//! A download is known by its digest alone. Nothing reaches the cache, and so nothing is
//! unpacked, until its bytes have that digest.

mod debian;
mod fetch;
mod http;
mod hunks;
pub mod mirror;
mod mismatch;
mod pack;
mod patch;
mod remote;
mod unpack;

pub use fetch::{Fetcher, download_path};
pub use mismatch::check_is_not_a_page;
pub use pack::pack;
pub use patch::{apply_patch, patch_text};
pub use remote::Remote;
pub use unpack::{BoundedTar, Budget, Unpacker, check_is_archive};
