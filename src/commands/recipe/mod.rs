//! `recipe new` and `recipe lint`: help for those who write recipes.

pub mod command;
pub mod draft;
pub mod lint;
pub mod naming;
