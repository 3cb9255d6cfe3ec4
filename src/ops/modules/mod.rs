//! Modules, both ways: the site's as input to a build, and ours as its output.

mod entering;
pub mod horovod;
mod refreshing;

pub use entering::{enter, enter_or_warn, enter_those_of, may_start_again, variables};
pub use refreshing::{explain_defaults, refresh, refresh_after_rollback, refresh_without, update};
