//! Modules, both ways: the site's as input to a build, and ours as its output.

mod entering;
mod refreshing;

pub use entering::{enter, enter_those_of, variables};
pub use refreshing::refresh;
