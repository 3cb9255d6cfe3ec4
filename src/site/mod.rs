//! Using an install on a site: its shell environment, and launching ranks with it.

pub mod launcher;
pub mod modulefile;
pub mod remote;
pub mod runtime;
pub mod scheduler;
pub mod script;
pub mod shell;
