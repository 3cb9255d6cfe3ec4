//! `compat`.
