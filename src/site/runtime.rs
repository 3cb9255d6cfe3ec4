//! Run-time settings.
