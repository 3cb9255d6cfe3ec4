//! Using an install on a site: its shell environment, and launching ranks with it.

pub mod launcher;
pub mod shell;
