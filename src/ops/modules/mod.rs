//! Modules, both ways: the site's as input to a build, and ours as its output.

mod entering;
pub mod horovod;
mod refreshing;

pub use entering::{enter, enter_those_of, variables};
pub use refreshing::{refresh, refresh_without};
