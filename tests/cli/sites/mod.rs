//! Worked sites, on made-up machines.
