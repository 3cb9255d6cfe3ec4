pub use crate::launch::facts::*; // SHIM
