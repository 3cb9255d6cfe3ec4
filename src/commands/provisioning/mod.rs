//! The commands that plan, fill and keep a store.

mod building;
mod caching;
mod each_stack;
mod exporting;
mod flags;
mod keeping;

pub use building::Building;
pub use keeping::Keeping;
