//! Inputs.

pub mod file;
pub mod folder;
pub mod lease;
pub mod packing;
pub mod reader;
pub mod zip;
