//! The nodes of a proof.
