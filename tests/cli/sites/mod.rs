//! Worked sites, on made-up machines.

mod schedulers;
