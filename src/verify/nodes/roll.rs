//! SHIM: use `inventory::Inventory::collect`.

pub(super) use super::inventory::Inventory as Roll;
