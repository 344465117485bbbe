//! New outputs.

pub mod staging;
pub mod stream;
