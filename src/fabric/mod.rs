//! The libraries that move data between ranks, and how to tell which way the data went.

pub mod gpudirect;
pub mod path;
