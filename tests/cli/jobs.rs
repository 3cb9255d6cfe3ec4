//! Job scripts and host lists.
