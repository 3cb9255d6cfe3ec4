//! The real binary, run on tiny real packages, made-up machines and loopback servers.

mod automake;
mod builtin_recipes;
mod doctor;
mod fetching;
mod installing;
mod machines;
mod proofs;
mod recipes;
mod resolving;
mod store;
mod support;
