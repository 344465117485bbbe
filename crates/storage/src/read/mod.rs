//! Inputs.

pub mod file;
pub mod folder;
pub mod packing;
pub mod reader;
pub mod zip;
