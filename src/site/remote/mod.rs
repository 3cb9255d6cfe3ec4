//! Reaching other hosts.
