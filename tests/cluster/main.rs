//! The real stack on real sshd, Slurm and Grid Engine, in namespaces that each test makes and ends.
//!
//! They need root, apt, and in `REAL_STORE` a store that holds Open MPI 5, which they never change:
//! `REAL_STORE=DIR cargo test --test cluster -- --ignored`

mod hosts;
mod rig;
mod sge;
mod slurm;
#[allow(dead_code)]
#[path = "../cli/support/mod.rs"]
mod support;
