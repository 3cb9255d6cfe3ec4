//! Modulefiles.
