//! Job scripts and the schedulers' commands.
