//! Jobs and proofs on many nodes.
