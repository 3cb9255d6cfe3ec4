//! Each layout of table, whole and damaged.
