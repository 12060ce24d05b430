//! The operations on records, and on the views and extensions that are built on them.

pub mod approve;
pub mod export;
pub mod hooks;
pub mod list;
pub(super) mod problems;
pub mod read;
pub mod sql;
mod tables;
pub mod write;
