//! Using an install on a site: its shell environment, and launching ranks with it.

pub mod modulefile;
pub mod runtime;
pub mod shell;
