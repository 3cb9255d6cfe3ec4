//! `recipe new` and `recipe lint`.
