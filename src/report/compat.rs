//! The table of what goes with what.
